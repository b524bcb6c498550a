import json

import numpy as np
import pandas as pd
import pytest

from driftloop.core.alarms.sequential import detectors
from driftloop.core.statistics import registry


def detections(name, errors):
    if name != "lfr":
        return getattr(detectors, name)(errors)
    labels = np.random.default_rng(1).integers(0, 2, len(errors))
    return detectors.lfr(labels, predictions=np.where(errors, 1 - labels, labels))


@pytest.mark.parametrize("name", registry.SEQUENTIAL)
def test_a_step_in_the_errors_is_found_soon(name):
    rng = np.random.default_rng(0)
    errors = rng.random(4000) < np.repeat([0.1, 0.5], [3000, 1000])
    assert any(3000 <= position < 3400 for position in detections(name, errors))
    assert len(detections(name, errors[:3000])) <= 2
    assert detections(name, errors[:0]) == detections(name, np.zeros(500, bool)) == []


def test_the_detectors_give_rivers_published_alarms(shared):
    published = json.loads(shared("oracles/river_elec2_alarms.json").read_text())["drift_indices"]
    classes = pd.read_parquet(shared("data/elec2.parquet"))["class"].to_numpy()
    errors = classes[1:] != classes[:-1]
    assert {name: detections(name.lower(), errors) for name in published} == published
