"""Each feature's influence on the model's output."""

import numpy as np
import pyarrow as pa
from pytest import approx

from driftloop.core import influence
from driftloop.core.data.chunk import Chunk
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.reference import Reference
from tests.core.performance.support import fit_schema


def estimate(scores):
    strong, weak, unused = np.random.default_rng(0).normal(size=(3, 5_000))
    columns = {"strong": strong, "weak": weak, "unused": unused}
    chunk = Chunk(pa.table(columns | {"score": 4 * strong + 3 * weak, "constant": np.ones(5_000)}))
    schema = fit_schema(chunk, numeric=list(columns), scores=scores)
    return influence.estimate(Reference(schema, Profile.of(schema, chunk)), chunk)


def test_influence_is_a_features_share_of_the_outputs_spread():
    assert estimate(["score"]) == approx({"strong": 0.8, "weak": 0.6, "unused": 0}, abs=0.03)


def test_nothing_influences_a_constant_output_and_no_output_gives_no_estimate():
    assert estimate(["constant"]) == {"strong": 0, "weak": 0, "unused": 0}
    assert estimate([]) == {}
