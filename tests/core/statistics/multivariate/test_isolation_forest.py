"""The forest, as arrays."""

import numpy as np
from pytest import approx
from sklearn import ensemble

from driftloop.core.statistics.multivariate.isolation_forest import IsolationForest, path_lengths
from tests.core.statistics.support import draw


def test_the_stored_isolation_forest_scores_as_scikit_learns():
    rows = draw(0)[["a", "b", "c", "d"]].to_numpy().astype(np.float32)
    scores = ensemble.IsolationForest(n_estimators=60, random_state=0).fit(rows).score_samples(rows)
    lengths = path_lengths(IsolationForest.learn(rows), rows)
    assert np.corrcoef(lengths, np.log(-scores))[0, 1] == approx(-1)
