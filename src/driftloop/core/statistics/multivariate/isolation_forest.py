"""The outlier rate by an isolation forest."""

import numpy as np

from driftloop.core.data.arrays import Floats, Ints
from driftloop.core.statistics.base import Fitted
from driftloop.core.statistics.multivariate.row_detector import RowDetector, RowScores

_REFERENCE_OUTLIER_RATE = 0.02
_TREES = 60
_MAX_DEPTH = 8  # of scikit-learn's trees, which are each grown on 256 rows


class IsolationForest(RowDetector):
    """Detects a rise in outliers.

    Source: Liu, Ting and Zhou, 2008. Random splits isolate an outlier in few steps. `outlier_rate` = the share of rows
    whose mean path length is shorter than that of 98% of the reference's rows.

    >>> import numpy as np
    >>> from driftloop.core.statistics.example import show
    >>> x, y = np.random.default_rng(0).normal(size=(2, 1000))
    >>> window = {"x": [0, 0.1, -0.1, 9], "y": [0, -0.1, 0.1, 9]}
    >>> show("isolation_forest", reference={"x": x, "y": y}, window=window)  # doctest: +ELLIPSIS
    outlier_rate = 0.25 ...
    """

    metric = "outlier_rate"
    noise = "share"

    @classmethod
    def learn(cls, rows: Floats) -> Fitted:
        """Store the nodes of all the trees end to end, and the path length below which a row is an outlier."""
        from sklearn import ensemble

        forest = ensemble.IsolationForest(n_estimators=_TREES, random_state=0).fit(rows)
        trees = [estimator.tree_ for estimator in forest.estimators_]
        node_counts = [tree.node_count for tree in trees]
        roots = np.cumsum([0, *node_counts[:-1]])
        root_of_node = np.repeat(roots, node_counts)
        features = np.concatenate([tree.feature for tree in trees])
        left = root_of_node + np.concatenate([tree.children_left for tree in trees])
        right = root_of_node + np.concatenate([tree.children_right for tree in trees])
        depths = np.concatenate([tree.compute_node_depths() - 1 for tree in trees])
        # A leaf leads to itself, so that every row can take the same number of steps.
        is_leaf, itself = features < 0, np.arange(len(features))
        model = {
            "roots": roots,
            "left": np.where(is_leaf, itself, left),
            "right": np.where(is_leaf, itself, right),
            "feature": np.where(is_leaf, 0, features),
            "threshold": np.concatenate([tree.threshold for tree in trees]),
            "depth": depths + _remaining_depth(np.concatenate([tree.n_node_samples for tree in trees])),
        }
        model["cut"] = np.quantile(path_lengths(model, rows), [_REFERENCE_OUTLIER_RATE])
        return model

    @classmethod
    def score(cls, model: Fitted, rows: Floats) -> RowScores:
        is_outlier = path_lengths(model, rows) < model["cut"][0]
        return RowScores(is_outlier.astype(float), np.where(is_outlier[:, np.newaxis], rows**2, 0))


def path_lengths(model: Fitted, rows: Floats) -> Floats:
    """Each row's mean path length. The trees are walked here because they are stored as arrays, not as objects."""
    nodes = np.tile(model["roots"], (len(rows), 1))  # by row and tree
    row_numbers = np.arange(len(rows))[:, np.newaxis]
    for _ in range(_MAX_DEPTH):
        goes_left = rows[row_numbers, model["feature"][nodes]] <= model["threshold"][nodes]
        nodes = np.where(goes_left, model["left"][nodes], model["right"][nodes])
    return np.asarray(model["depth"][nodes].mean(axis=1))


def _remaining_depth(rows: Ints) -> Floats:
    """The steps that it would still take, on average, to isolate one of so many rows in a leaf: the paper's c(n)."""
    harmonic_number = np.log(np.maximum(rows - 1, 1)) + np.euler_gamma
    return np.where(rows > 2, 2 * (harmonic_number - (rows - 1) / rows), rows - 1)
