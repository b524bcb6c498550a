"""A model's outputs on some rows, in the columns that its log would have."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from msgspec import structs

from driftloop.core.data.arrays import Floats
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.settings import Loss
from driftloop.core.data.values import class_name
from driftloop.core.tasks.losses import row_losses
from driftloop.core.tasks.target import LabelledOutputs, Target, is_positive

PREDICTION = "driftloop_prediction"


def outputs(model: Any, features: pd.DataFrame, target: Target) -> dict[str, pa.Array]:
    found = {target.prediction or PREDICTION: pa.array(np.ravel(model.predict(features)))}
    if target.task != "regression" and target.scores and hasattr(model, "predict_proba"):
        chances = np.asarray(model.predict_proba(features), float)
        classes = [class_name(name) or "" for name in np.asarray(getattr(model, "classes_", [])).tolist()]
        classes = classes or (["0", "1"] if target.positive else sorted(target.scores))
        for name, column in target.scores.items():
            chosen = [is_positive(other, name) if target.positive else other == name for other in classes]
            found[column] = pa.array(chances[:, chosen].sum(1))
    return found


def losses(model: Any, features: pd.DataFrame, labels: pa.ChunkedArray, target: Target, loss: Loss) -> Floats:
    table = pa.table({**outputs(model, features, target), target.label or "": labels})
    served = structs.replace(target, prediction=target.prediction or PREDICTION)
    return row_losses(LabelledOutputs.of(served, Chunk(table), None if target.task == "regression" else []), loss)
