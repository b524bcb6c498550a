"""An example trainer: gradient boosting on whatever features the monitor watches."""

from typing import Any

import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OrdinalEncoder


def train(X: pd.DataFrame, y: pd.Series, context: Any) -> Pipeline:
    """`context` has the champion, the mode (fine_tune or from_scratch), row weights and the task."""
    levels = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    encode = make_column_transformer((levels, make_column_selector(dtype_exclude="number")), remainder="passthrough")
    boosting = HistGradientBoostingRegressor if context.task == "regression" else HistGradientBoostingClassifier
    pipeline = Pipeline([("encode", encode), ("model", boosting(max_depth=4, random_state=0))])
    return pipeline.fit(X, y, model__sample_weight=context.weights)
