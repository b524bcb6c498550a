"""The examples in the docs are run."""

import os
import re
import subprocess
import sys
from pathlib import Path

import jsonschema
import pandas as pd
import pytest
import yaml

from driftloop.config import Monitor, load_monitor, sections
from driftloop.config.schema import json_schema
from driftloop.core.statistics import registry
from driftloop.pipeline.context import open_context
from driftloop.pipeline.user_code import TrainingContext
from driftloop.store.views import VIEWS
from tests import postgres as pg
from tests.core.statistics.support import draw, observe, reference
from tests.support import evaluate_until, logs, write

ROOT = Path(__file__).parent.parent


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", ["README.md", "docs/configuration.md"])
def test_the_example_monitors_load_and_fit_the_schema(page, tmp_path):
    (text,) = blocks(page, "yaml")
    (tmp_path / "m.yaml").write_text(text)
    assert load_monitor(tmp_path / "m.yaml").name == "churn"
    jsonschema.validate(yaml.safe_load(re.sub(r"\d{4}-\d\d-\d\d", r"'\g<0>'", text)), json_schema())


def test_every_key_and_check_is_documented():
    text = "".join((ROOT / "docs" / f"{page}.md").read_text() for page in ("configuration", "retraining", "methods"))
    kinds = [Monitor, *(kind for kind in vars(sections).values() if hasattr(kind, "model_fields"))]
    names = {name for kind in kinds for name in kind.model_fields} | {*registry.OPTIONAL, *registry.SEQUENTIAL}
    assert [name for name in names if not re.search(rf"[`.]{name}[`.]", text)] == []


def test_the_queries_run_and_every_column_is_documented(tmp_path, postgres, monkeypatch):
    monkeypatch.setenv("DRIFTLOOP_STORE_URL", postgres)
    evaluate_until(path := write(tmp_path, logs(33, 200, flip_from=29), name="churn"), 33)
    assert all(pg.execute(postgres, query) for query in blocks("docs/tables.md", "sql"))
    with open_context(load_monitor(path)) as context:
        columns = {name for view in VIEWS for name in context.store.views.columns(view)}
    assert [name for name in columns if f"| `{name}` |" not in (ROOT / "docs/tables.md").read_text()] == []


def test_the_example_trainer_and_statistic_work():
    defined, rows = {}, draw(0)
    exec("\n".join(blocks("docs/retraining.md", "python") + blocks("docs/architecture.md", "python")), defined)
    assert (
        defined["train"](rows[["a"]], rows["prediction"], TrainingContext("binary")).predict(rows[["a"]] * 0 + 2).all()
    )
    zeros = defined["Zeros"](reference()[0], {})
    blocks_by_key = {block.keys[0]: block for block in zeros.measure(observe(rows.assign(c=0)))}
    assert list(blocks_by_key) == [series.key for series in zeros.series()]
    assert [blocks_by_key["", column, "zero_rate"].values[0] for column in "ca"] == [1, 0]


def test_the_paths_that_the_architecture_page_names_exist():
    paths = re.findall(r"`((?:core|pipeline|warehouse|tests)/[\w/.]*)`", (ROOT / "docs/architecture.md").read_text())
    assert len(paths) > 10
    assert [path for path in paths if not (ROOT / path).exists() and not (ROOT / "src/driftloop" / path).exists()] == []


@pytest.mark.slow
def test_the_guide_from_an_empty_folder(shared, tmp_path, mlflow):
    rides = pd.read_parquet(shared("data/bike_sharing_hourly.parquet"))
    rides.assign(dteday=rides.pop("ts").dt.date).to_csv(tmp_path / "hour.csv", index=False)
    (tmp_path / "make_log.py").write_text("\n".join(blocks("docs/own-model.md", "python")))
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    script = "\n".join(blocks("docs/own-model.md", "sh"))
    done = subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=os.environ | path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert all(words in (tmp_path / "bikes.html").read_text() for words in ("retrain from ", "29 October 2012"))
    assert "periodic" in done.stdout
