"""The textbook charts against published limits, flagged points and run lengths."""

import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from driftloop.core.alarms.charts import memory, shewhart
from driftloop.core.alarms.charts.rules import NELSON, WESTERN_ELECTRIC


@pytest.fixture
def oracle(shared):
    def read(name):
        path = shared(f"oracles/{name}")
        return json.loads(path.read_text()) if name.endswith(".json") else pd.read_csv(path, dtype={"rules": str})

    return read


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
    assert_chart(shewhart.xbar(means[:25], sds[:25], 5, 5), means, expected["xbar_sigma_from_sd"])
    assert_chart(shewhart.s(sds[:25], 5, 5), sds, expected["S"])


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
    assert_chart(shewhart.p(shares[:30], 50, 50), shares[:30], expected["orangejuice"]["p_trial_1_30"])
    revised = shewhart.p(np.delete(shares[:30], [14, 22]), 50, 50)
    assert_chart(revised, shares, expected["orangejuice"]["p_revised_without_15_23_applied_to_all_54"])
    assert_chart(
        shewhart.c(np.delete(counts[:26], [5, 19])),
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
    assert shewhart.individuals(np.array(individuals["x"])).limits() == approx(
        (individuals["lcl"], individuals["ucl"]), abs=1e-4
    )
    assert 50 + memory.ewma(np.array(ewma["x"]) - 50, 0.3) == approx(ewma["z"], abs=0.006)
    assert 50 + 3 * ewma["sigma"] * memory.ewma_sigma(0.3) == approx(ewma["ucl"], abs=0.001)
    sums = 0.635 * np.array(memory.cusum((np.array(cusum["x"]) - 325) / 0.635))
    assert sums == approx(np.array([cusum["upper"], cusum["lower"]]), abs=0.006)


def run_length(signals, expected, shift=0.0, runs=3000):
    """The mean over many runs, each long enough that almost none is cut short."""
    hits = signals(np.random.default_rng(1).normal(shift, size=(int(9 * expected) + 20, runs))) != 0
    return np.where(hits.any(0), hits.argmax(0) + 1, len(hits) + expected).mean()


def any_rule(numbers):
    return lambda z: np.any([WESTERN_ELECTRIC[f"we{number}"].flag(z) for number in numbers], axis=0)


@pytest.mark.parametrize(("rules", "published"), [("1", 370.4), ("1234", 91.75)])
def test_run_lengths_with_no_change(rules, published):
    assert run_length(any_rule(rules), published) == approx(published, rel=0.06)


def test_run_lengths_after_a_shift_match_the_tables(oracle):
    for row in oracle("arl_western_electric.csv").query("shift == 1").itertuples():
        assert run_length(any_rule(row.rules), row.arl_markov, 1) == approx(row.arl_markov, rel=0.06)
    for _, row in oracle("arl_ewma.csv").query("shift == 1 and limits == 'asymptotic'").iterrows():
        weight, limit = row["lambda"], row["L"] * memory.ewma_sigma(row["lambda"])
        assert run_length(lambda z, w=weight, h=limit: abs(memory.ewma(z, w)) > h, row.arl_spc, 1) == approx(
            row.arl_spc, rel=0.06
        )
    for row in oracle("arl_cusum.csv").query("shift == 1 and sided == 'one' and headstart_frac == 0").itertuples():
        assert run_length(lambda z: memory.cusum(z, row.k)[0] > row.h, row.arl_spc, 1) == approx(row.arl_spc, rel=0.06)  # noqa: B023


def test_the_cusum_limit_gives_the_run_length_asked_for():
    assert run_length(lambda z: memory.cusum(z)[0] > memory.cusum_limit(200), 200) == approx(200, rel=0.07)


def test_the_moving_average_matches_pandas():
    z = np.random.default_rng(0).normal(size=(30, 3))
    assert memory.moving_average(z, 5) == approx(pd.DataFrame(z).rolling(5, min_periods=1).mean().to_numpy())


@pytest.mark.parametrize(
    ("rule", "points", "direction"),
    [
        ("nelson2", [-0.3] * 9, -1),
        ("nelson3", [-1, -0.5, -0.2, 0.1, 0.3, 0.9], 1),
        ("nelson4", [-0.4, 0.6] * 7, 1),
        ("nelson7", [0.2, -0.1, 0.5] * 5, 1),
        ("nelson8", [1.5, 1.2, -1.4, -2] * 2, -1),
    ],
)
def test_each_nelson_rule_fires_on_the_point_that_completes_it(rule, points, direction):
    assert NELSON[rule].flag(np.array(points, float)).tolist() == [0] * (len(points) - 1) + [direction]


def test_a_constant_series_is_silent_until_it_changes():
    z = shewhart.individuals(np.full(30, 0.1)).standardise(np.r_[np.full(60, 0.1), 0.2])
    assert not any(rule.flag(z)[:-1].any() for rule in (WESTERN_ELECTRIC | NELSON).values())
    assert WESTERN_ELECTRIC["we1"].flag(z)[-1] == 1
