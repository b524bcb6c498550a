"""The textbook charts against published limits and flagged points."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from driftloop.core.alarms.charts import memory, shewhart
from driftloop.core.alarms.charts.rules import WESTERN_ELECTRIC


def flagged(hits):
    return (np.flatnonzero(hits) + 1).tolist()


def assert_chart(chart, values, expected):
    lower, upper = chart.limits()
    assert (chart.center, max(lower, 0), upper) == approx(
        (expected["center"], expected["lcl"], expected["ucl"]), rel=1e-8
    )
    z = chart.standardise(values)
    assert flagged(WESTERN_ELECTRIC["we1"].flag(z)) == expected["beyond_limits"]
    assert flagged(WESTERN_ELECTRIC["we4"].flag(z)) == expected["run_of_8"]


@pytest.fixture
def rings(oracle):
    samples = oracle("pistonrings.csv").groupby("sample")["diameter"]
    return samples.mean().to_numpy(), samples.std().to_numpy(), oracle("qcc_expected.json")


def test_xbar_and_s_charts_match_qcc(rings):
    means, sds, expected = rings
    expected = expected["computed_qcc"]["pistonrings"]
    assert_chart(shewhart.xbar_chart(means[:25], sds[:25], 5, 5), means, expected["xbar_sigma_from_sd"])
    assert_chart(shewhart.s_chart(sds[:25], 5, 5), sds, expected["S"])


def test_rules_and_charts_with_memory_flag_the_piston_rings(rings):
    means, _, expected = rings
    qcc = expected["computed_qcc"]["pistonrings"]
    center, sigma = qcc["xbar_sigma_from_range"]["center"], qcc["xbar_sigma_from_range"]["std_dev"] / 5**0.5
    z = (means - center) / sigma
    published = [points for name, points in expected["pistonrings_western_electric"].items() if name != "note"]
    assert [flagged(rule.flag(z)) for rule in WESTERN_ELECTRIC.values()] == published
    assert np.array(memory.cusum(z)) == approx(
        np.array([qcc["cusum_standardised"][side] for side in ("upper", "lower")]), abs=1e-7
    )
    assert center + sigma * memory.ewma(z, 0.2) == approx(qcc["ewma"]["z"], abs=1e-8)
    assert center + 3 * sigma * memory.ewma_sigma(0.2, np.arange(1, 41)) == approx(qcc["ewma"]["ucl"], abs=1e-8)


def test_p_and_c_charts_match_qcc(oracle):
    expected, juice, circuit = (
        oracle("qcc_expected.json")["computed_qcc"],
        oracle("orangejuice.csv"),
        oracle("circuit.csv"),
    )
    shares, counts = (juice["D"] / 50).to_numpy(), circuit["x"].to_numpy(float)
    assert_chart(shewhart.p_chart(shares[:30], 50, 50), shares[:30], expected["orangejuice"]["p_trial_1_30"])
    revised = shewhart.p_chart(np.delete(shares[:30], [14, 22]), 50, 50)
    assert_chart(revised, shares, expected["orangejuice"]["p_revised_without_15_23_applied_to_all_54"])
    assert_chart(
        shewhart.c_chart(np.delete(counts[:26], [5, 19])),
        counts,
        expected["circuit"]["c_revised_without_6_20_applied_to_all_46"],
    )


def test_montgomerys_cusum_and_ewma_signal_at_point_29(oracle):
    example = oracle("montgomery_cusum_ewma.json")
    z = np.array(example["x"]) - 10
    upper, _ = memory.cusum(z)
    assert upper == approx(example["published"]["cusum"]["upper"], abs=1e-9)
    assert (
        flagged(upper > 5) == flagged(memory.ewma(z, 0.1) > 2.7 * memory.ewma_sigma(0.1, np.arange(1, 31))) == [29, 30]
    )


def test_the_nist_handbooks_examples(oracle):
    individuals, ewma, cusum = (oracle("nist_handbook.json")[name] for name in ("individuals", "ewma", "cusum"))
    assert shewhart.individuals_chart(np.array(individuals["x"])).limits() == approx(
        (individuals["lcl"], individuals["ucl"]), abs=1e-4
    )
    assert 50 + memory.ewma(np.array(ewma["x"]) - 50, 0.3) == approx(ewma["z"], abs=0.006)
    assert 50 + 3 * ewma["sigma"] * memory.ewma_sigma(0.3) == approx(ewma["ucl"], abs=0.001)
    sums = 0.635 * np.array(memory.cusum((np.array(cusum["x"]) - 325) / 0.635))
    assert sums == approx(np.array([cusum["upper"], cusum["lower"]]), abs=0.006)


def test_the_moving_average_matches_pandas():
    z = np.random.default_rng(0).normal(size=(30, 3))
    assert memory.moving_average(z, 5) == approx(pd.DataFrame(z).rolling(5, min_periods=1).mean().to_numpy())
