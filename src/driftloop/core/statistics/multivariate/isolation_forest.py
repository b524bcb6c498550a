"""The share of rows that an isolation forest (Liu, Ting and Zhou, 2008) finds odder than 98% of the reference's."""

import numpy as np

from driftloop.core.data.arrays import Floats
from driftloop.core.statistics.base import Fitted
from driftloop.core.statistics.multivariate.row_detector import RowDetector

_OUTLIERS = 0.02


class IsolationForest(RowDetector):
    metric = "outlier_rate"
    noise = "share"

    @classmethod
    def learn(cls, rows: Floats) -> Fitted:
        from sklearn import ensemble

        trees = [tree.tree_ for tree in ensemble.IsolationForest(n_estimators=60, random_state=0).fit(rows).estimators_]
        roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])

        def children(side: str) -> np.ndarray:
            """A leaf leads to itself."""
            nodes = [np.where(tree.feature < 0, np.arange(tree.node_count), getattr(tree, side)) for tree in trees]
            return np.concatenate([root + node for root, node in zip(roots, nodes, strict=True)])

        sizes = np.concatenate([tree.n_node_samples for tree in trees])
        # A leaf of several rows stands for the depth that a search among them would add.
        below = np.where(
            sizes > 2, 2 * (np.log(np.maximum(sizes - 1, 1)) + np.euler_gamma - (sizes - 1) / sizes), sizes - 1
        )
        model = {
            "roots": roots,
            "left": children("children_left"),
            "right": children("children_right"),
            "feature": np.concatenate([np.maximum(tree.feature, 0) for tree in trees]),
            "threshold": np.concatenate([tree.threshold for tree in trees]),
            "depth": np.concatenate([tree.compute_node_depths() - 1 for tree in trees]) + below,
        }
        return model | {"cut": np.quantile(depths(model, rows), [_OUTLIERS])}

    @classmethod
    def score(cls, model: Fitted, rows: Floats) -> tuple[Floats, Floats]:
        outlier = (depths(model, rows) < model["cut"][0]).astype(float)
        return outlier, outlier[:, None] * rows**2


def depths(model: Fitted, rows: Floats) -> Floats:
    """Each row's mean path length. The trees are walked here because they are stored as arrays, not as objects."""
    nodes, index = np.tile(model["roots"], (len(rows), 1)), np.arange(len(rows))[:, None]
    for _ in range(8):  # the height of a tree on 256 rows
        goes_left = rows[index, model["feature"][nodes]] <= model["threshold"][nodes]
        nodes = np.where(goes_left, model["left"][nodes], model["right"][nodes])
    return np.asarray(model["depth"][nodes].mean(1))
