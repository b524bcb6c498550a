"""The sample weights that a trainer is offered."""

import numpy as np

from driftloop.core.data.arrays import Floats, Ints, ratio
from driftloop.core.retraining.labelled_sample import MIN_TRAINING_ROWS, LabelledSample

# Weights further from 1 would follow a change more closely, and waste more of the rows.
_OLDEST_WEIGHT = 0.25  # where the newest row's is 1
_WEAKNESS_RANGE = (0.8, 1.25)

# The tree that finds where the model is weak is shallow, and its regions large, so that it does not chase noise.
_TREE_DEPTH = 3
_MAX_REGIONS = 20
_MIN_TREE_ROWS = 5 * MIN_TRAINING_ROWS
_MAX_TREE_ROWS = 20_000


def training_weights(sample: LabelledSample, rows: Ints) -> Floats:
    """A weight for each of these rows, which are in time order. The weights average 1.

    They are higher for newer rows, and in the regions where the logged model has lately been weak.
    """
    weights = np.geomspace(_OLDEST_WEIGHT, 1, len(rows)) * _weakness(sample, rows)
    return np.asarray(weights / weights.mean())


def _weakness(sample: LabelledSample, rows: Ints) -> Floats:
    """For each row, the square root of the logged model's loss in its region over its mean loss.

    A region is defined by inputs alone, so weighting by it cannot bend what is learnt of the label.
    """
    from sklearn.tree import DecisionTreeRegressor

    newest = rows[len(rows) // 2 :][-_MAX_TREE_ROWS:]
    newest = newest[np.isfinite(sample.logged_losses[newest])]
    if len(newest) < _MIN_TREE_ROWS:
        return np.ones(len(rows))
    losses = sample.logged_losses[newest]
    region_rows = max(len(newest) // _MAX_REGIONS, MIN_TRAINING_ROWS)
    tree = DecisionTreeRegressor(max_depth=_TREE_DEPTH, min_samples_leaf=region_rows, random_state=0)
    region_losses = tree.fit(sample.features[newest], losses).predict(sample.features[rows])
    return np.clip(np.sqrt(ratio(region_losses, losses.mean(), 1)), *_WEAKNESS_RANGE)
