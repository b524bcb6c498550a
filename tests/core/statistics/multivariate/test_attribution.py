"""Multivariate detectors say which columns are responsible."""

import pytest

import driftloop
from tests.core.statistics.support import draw


@pytest.mark.parametrize(
    "check", ["hdddm", "domain_classifier", "autoencoder", "isolation_forest", "clusters", "novelty"]
)
def test_each_multivariate_detector_names_a_column_that_moved(check):
    features = ["a", "b", "c", "d"]
    reference, current = draw(0, rows=8000)[features], draw(1, "cluster", 2000)[features]
    detector_rows = driftloop.compare(reference, current, checks=[check]).query("column_name == ''")
    words = " ".join(detector_rows["reason"].dropna()).replace(",", " ").split()
    assert set(words) & {"a", "b", "c"}
    assert check == "novelty" or "d" not in words
