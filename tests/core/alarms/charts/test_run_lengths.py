"""The charts' mean run lengths against published tables."""

from functools import partial

import numpy as np
import pytest
from pytest import approx

from driftloop.core.alarms.charts import memory
from driftloop.core.alarms.charts.rules import WESTERN_ELECTRIC


def run_length(signals, expected, shift=0.0, runs=3000):
    """The mean over many runs, each long enough that almost none is cut short."""
    hits = signals(np.random.default_rng(1).normal(shift, size=(int(9 * expected) + 20, runs))) != 0
    return np.where(hits.any(0), hits.argmax(0) + 1, len(hits) + expected).mean()


def any_rule(numbers):
    return lambda z: np.any([WESTERN_ELECTRIC[f"we{number}"].flag(z) for number in numbers], axis=0)


def ewma_signals(z, weight, limit):
    return abs(memory.ewma(z, weight)) > limit


def cusum_signals(z, slack, limit):
    return memory.cusum(z, slack).upper > limit


@pytest.mark.parametrize(("rules", "published"), [("1", 370.4), ("1234", 91.75)])
def test_run_lengths_with_no_change(rules, published):
    assert run_length(any_rule(rules), published) == approx(published, rel=0.06)


def test_run_lengths_after_a_shift_match_the_tables(oracle):
    for row in oracle("arl_western_electric.csv").query("shift == 1").itertuples():
        assert run_length(any_rule(row.rules), row.arl_markov, 1) == approx(row.arl_markov, rel=0.06)
    for _, row in oracle("arl_ewma.csv").query("shift == 1 and limits == 'asymptotic'").iterrows():
        weight, limit = row["lambda"], row["L"] * memory.ewma_sigma(row["lambda"])
        assert run_length(partial(ewma_signals, weight=weight, limit=limit), row.arl_spc, 1) == approx(
            row.arl_spc, rel=0.06
        )
    for row in oracle("arl_cusum.csv").query("shift == 1 and sided == 'one' and headstart_frac == 0").itertuples():
        assert run_length(partial(cusum_signals, slack=row.k, limit=row.h), row.arl_spc, 1) == approx(
            row.arl_spc, rel=0.06
        )


def test_the_cusum_limit_gives_the_run_length_asked_for():
    assert run_length(partial(cusum_signals, slack=0.5, limit=memory.cusum_limit(200)), 200) == approx(200, rel=0.07)
