"""A promoted model against the old one, whatever that is and whatever is edited meanwhile."""

import shutil

import numpy as np
import pytest
import yaml
from scipy.special import expit

from driftloop.config import load_monitor
from driftloop.pipeline.context import open_context
from driftloop.pipeline.steps.review import review
from driftloop.pipeline.user_code import UserCodeError
from driftloop.tracking.client import mlflow as mlflow_library
from driftloop.tracking.saved_model import ModelFolder
from tests.pipeline.retraining.support import AUTO, champion, record_promotion
from tests.support import Views, between, evaluate_until, logs, write

pytestmark = pytest.mark.usefixtures("mlflow")


def save_generic_model(folder):
    """The right model, as a PythonModel that returns probabilities and takes `heat` and 32-bit floats."""

    class Model(mlflow_library.pyfunc.PythonModel):
        def predict(self, context, model_input, params=None):
            return expit(1.5 * model_input["a"] + 1.5 * model_input["b"] + 0 * model_input["heat"]).to_numpy()

    signature = mlflow_library.models.infer_signature(logs(1, 5)[["a", "b", "heat"]].astype(np.float32))
    mlflow_library.pyfunc.save_model(folder, python_model=Model(), signature=signature, pip_requirements=[])


def promoted(folder, frame):
    """A monitor whose version 2 replaced the generic version 1 on day 30."""
    path = write(folder, frame, retrain=AUTO)
    save_generic_model(folder / "old")
    with open_context(load_monitor(path)) as context:
        for key in ("first", "second"):
            version = context.registry.register_saved(ModelFolder(folder / "old"), "demo", key)
        context.registry.set_alias(version)
    evaluate_until(path, 30, read=False)
    record_promotion(path, asked_on=29, promoted_on=30)
    return path


def serving_badly(frame, since):
    frame.loc[between(frame, since), "score"] = 1 - frame["score"]
    return frame.assign(prediction=(frame["score"] >= 0.5).astype(int))


def review_on(path, until):
    evaluate_until(path, until, read=False)
    with open_context(load_monitor(path)) as context:
        review(context)
        return context.store.retrains.latest()


def edit(path, **settings):
    path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | settings))


def test_a_generic_champion_comes_back_although_its_features_are_no_longer_watched(tmp_path):
    path = promoted(tmp_path, serving_badly(logs(33, 150), since=30))
    edit(path, features=["a"])
    record = review_on(path, 33)
    assert (record.outcome, champion(path)) == ("rolled_back", "1")
    assert record.reason.startswith("rolled back: brier")


def test_a_champion_that_cannot_be_loaded_is_reported_and_an_ended_probation_stays_so(tmp_path, home):
    path = promoted(tmp_path, serving_badly(logs(40, 150), since=30))
    for pickle in home.rglob("python_model.pkl"):
        pickle.write_bytes(b"spoilt")
    with pytest.raises(UserCodeError, match="version 2 cannot be compared with version 1"):
        review_on(path, 37)
    assert (
        "; probation: not compared with version 1, since loading version 1 raised" in Views(path).retrains["reason"][0]
    )

    for pickle in home.rglob("python_model.pkl"):
        shutil.copy(tmp_path / "old" / pickle.name, pickle)
    edit(path, features=["a", "b"])
    assert (review_on(path, 40).outcome, champion(path)) == ("promoted", "2")


def test_a_probation_whose_rows_are_purged_ends_with_a_note(tmp_path, caplog):
    frame = logs(37, 150)
    path = promoted(tmp_path, frame)
    evaluate_until(path, 36, read=False)
    frame[between(frame, 35)].to_parquet(tmp_path / "log.parquet")
    record = review_on(path, 37)
    assert (record.outcome, record.probation_is_over) == ("promoted", True)
    assert "too few labelled rows" in record.reason
    assert "too few labelled rows" in caplog.text
