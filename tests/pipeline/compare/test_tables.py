"""`driftloop.compare`, and through it every univariate statistic, against SciPy on the raw rows."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pytest import approx
from scipy import stats
from scipy.spatial.distance import jensenshannon

import driftloop
from driftloop.errors import InputError
from tests.awkward import SHAPES


def table(reference, current, **options):
    """One column's rows, by metric."""
    return driftloop.compare(pd.DataFrame({"x": reference}), pd.DataFrame({"x": current}), **options).set_index(
        "metric"
    )


@pytest.mark.parametrize("rows", [300, 40_000, 1_200_000])
@pytest.mark.parametrize("shape", SHAPES)
def test_numeric_statistics_are_within_their_stated_tolerances(shape, rows):
    rng = np.random.default_rng(rows)
    reference, current = SHAPES[shape](rng, 30_000, 0), SHAPES[shape](rng, rows, 1)
    found = table(reference, current)["value"]
    assert found["count"] == rows
    assert (found["mean"], found["std"]) == approx((current.mean(), current.std(ddof=1)), rel=1e-9)
    assert found["mean_change_pct"] == approx(
        100 * (current.mean() - reference.mean()) / abs(reference.mean()), rel=1e-5
    )
    assert found["out_of_range_rate"] == np.mean((current < reference.min()) | (current > reference.max()))
    assert found["ks"] == approx(stats.ks_2samp(reference, current, method="asymp").statistic, abs=0.002)
    assert found["wasserstein"] == approx(
        stats.wasserstein_distance(reference, current), rel=0.01, abs=0.002 * reference.std()
    )
    assert np.mean(current < found["median"]) - 0.002 <= 0.5 <= np.mean(current <= found["median"]) + 0.002
    low, high = (np.diff(np.quantile(current, [0.25 + slack, 0.75 - slack]))[0] for slack in (0.002, -0.002))
    assert low - 1e-9 <= found["iqr"] <= high + 1e-9


def test_binned_distances_match_their_definitions():
    usual, now = np.array([500, 300, 150, 50]), np.array([200, 200, 150, 100])
    found = table(np.repeat(list("abcd"), usual), np.repeat(list("abcd"), now))
    q, p, chi2 = usual / usual.sum(), now / now.sum(), stats.chi2_contingency([usual, now])
    expected = {
        "psi": ((p - q) * np.log(p / q)).sum(),
        "kl": stats.entropy(p, q),
        "js": jensenshannon(p, q, base=2) ** 2,
        "hellinger": np.sqrt(1 - np.sqrt(p * q).sum()),
        "linf": abs(p - q).max(),
        "chi2": chi2.statistic,
        "share:d": 100 / 650,
        "count:d": 100,
    }
    assert found["value"][list(expected)].to_dict() == approx(expected)
    assert found["p_value"]["chi2"] == approx(chi2.pvalue, rel=1e-6, abs=0)


@pytest.mark.parametrize("bins", [6, 24])
def test_numbers_are_binned_at_the_references_quantiles(bins):
    rng = np.random.default_rng(0)
    reference, current = rng.normal(size=720), rng.normal(0.2, 0.6, 5000).clip(-2, 2)
    edges = np.quantile(reference, np.arange(1, bins) / bins, method="inverted_cdf")
    counts = [np.bincount(np.searchsorted(edges, side), minlength=bins) for side in (reference, current)]
    assert table(reference, current, bins=bins)["value"]["chi2"] == approx(stats.chi2_contingency(counts).statistic)


def test_unseen_levels_are_levels_of_their_own():
    found = table(["red", "blue"] * 50, ["red", "blue"] * 40 + ["green"] * 12 + ["pink"] * 8)
    assert (found["value"]["unseen_rate"], found["value"]["linf"], found["status"]["verdict"]) == (0.2, 0.12, "alert")
    assert found["p_value"]["chi2"] == approx(stats.chi2_contingency([[50, 50, 0, 0], [40, 40, 12, 8]]).pvalue)


@pytest.mark.parametrize(
    ("reference", "current"),
    [(["web"] * 80, ["web"] * 30), (["a"] * 90 + ["b"] * 30, ["a"] * 900 + ["b"] * 300), ([5.0] * 80, [5.0] * 30)],
)
def test_equal_shares_are_no_distance(reference, current):
    found = table(reference, current)
    assert found["value"][["psi", "kl", "js", "hellinger", "linf", "chi2"]].tolist() == [0] * 6
    assert (found["p_value"]["chi2"], found["status"]["verdict"]) == (1, "ok")


def test_missing_and_infinite_values_are_counted_apart():
    found = table(np.arange(50.0), [2, 4, 6, np.inf, np.nan])["value"]
    assert found[["count", "mean", "missing_rate", "nonfinite_rate"]].tolist() == [5, 4, 0.2, 0.2]


def test_what_cannot_be_compared_is_never_ok():
    values = np.random.default_rng(0).normal(size=1200)
    for reference, current in (
        (values, [np.nan] * 3),
        ([np.nan] * 200, [np.nan] * 200),
        (values, values[:12]),
        (values, values[:0]),
    ):
        found = table(reference, current)
        assert found["status"]["verdict"] != "ok"
        assert found["reason"]["verdict"]
        assert found[found["value"].isna()]["reason"].notna().all()
    assert table(values, [np.nan] * 300)["status"]["missing_rate"] == "alert"


@pytest.mark.parametrize(
    ("plain", "other"),
    [
        ([2, 5] * 20, pd.array([2, 5] * 20, "Int64")),
        ([3.25, 3.75, 4.5] * 9, [Decimal("3.25"), Decimal("3.75"), Decimal("4.50")] * 9),
        (["a", "b", None] * 10, pd.Categorical(["a", "b", None] * 10)),
        (["a", "b", None] * 10, pd.Series(["a", "b", pd.NA] * 10, dtype=object)),
        ([True, False, None] * 10, pd.array([True, False, None] * 10, "boolean")),
        ([2.0**63, 2.0**62] * 15, np.array([2**63, 2**62] * 15, np.uint64)),
    ],
)
def test_a_columns_storage_type_changes_nothing(plain, other):
    pd.testing.assert_frame_equal(table(plain, plain), table(other, other))


def test_text_among_numbers_counts_as_missing_and_alerts():
    numbers = np.random.default_rng(0).normal(size=400)
    found = table(numbers, pd.Series([*numbers[:300], *["broken"] * 100], dtype=object))
    assert (found["value"]["mean"], found["value"]["missing_rate"]) == approx((numbers[:300].mean(), 0.25))
    assert found["status"]["verdict"] == "alert"


def test_pandas_polars_and_arrow_agree():
    rng = np.random.default_rng(0)
    sides = [pd.DataFrame({"x": rng.normal(mean, size=500), "c": rng.choice(["a", "b"], 500)}) for mean in (0, 1)]
    for convert in (pl.from_pandas, pa.Table.from_pandas):
        pd.testing.assert_frame_equal(driftloop.compare(*map(convert, sides)), driftloop.compare(*sides))


def test_every_column_of_either_side_gets_a_verdict():
    rng = np.random.default_rng(0)
    reference = pd.DataFrame(
        {
            "X 1": rng.normal(size=99),
            "gone": 1.5,
            "when": pd.Timestamp("2025-01-01"),
            "id": [f"r{n}" for n in range(99)],
        }
    )
    current = (
        reference.drop(columns="gone").rename(columns={"X 1": " x 1"}).assign(new=1, id=lambda frame: frame["id"] + "b")
    )
    chart_results = (
        driftloop.compare(reference, current).query("metric == 'verdict'").set_index("column_name")["status"]
    )
    assert chart_results.to_dict() == {"X 1": "ok", "gone": "alert"} | dict.fromkeys(
        ("id", "when", "new"), "not_evaluated"
    )


@pytest.mark.parametrize(("usual_rows", "rows"), [(150, 3000), (5000, 100), (300, 300)])
def test_false_verdicts_are_controlled_across_columns(usual_rows, rows):
    rng = np.random.default_rng(0)

    def draw(count):
        numbers = {
            f"n{index}": rng.lognormal(size=count) if index % 2 else rng.poisson(0.3, count) for index in range(12)
        }
        return pd.DataFrame(numbers | {f"c{index}": rng.geometric(0.3, count).astype(str) for index in range(4)})

    alerts = [(driftloop.compare(draw(usual_rows), draw(rows))["status"] == "alert").any() for _ in range(100)]
    assert sum(alerts) <= 4


@pytest.mark.parametrize(("shift", "scale", "status"), [(0.02, 1, "ok"), (0.2, 1, "alert"), (0, 1.3, "alert")])
def test_a_huge_sample_needs_a_real_effect(shift, scale, status):
    rng = np.random.default_rng(0)
    assert table(rng.normal(size=300_000), rng.normal(shift, scale, 1_000_000))["status"]["verdict"] == status


def test_a_new_shape_with_the_same_mean_and_variance_alerts():
    rng = np.random.default_rng(0)
    assert (
        table(rng.normal(size=5000), rng.choice([-0.95, 0.95], 2000) + rng.normal(0, 0.3, 2000))["status"]["verdict"]
        == "alert"
    )


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ([1, 2], "give a pandas"),
        (pd.DataFrame({"x": []}), "no rows"),
        (pd.DataFrame({"y": [1]}), "share no column"),
        (pd.DataFrame([[1, 2]], columns=["x", "x"]), "two columns"),
    ],
)
def test_bad_input_names_its_cause(reference, message):
    with pytest.raises(InputError, match=message):
        driftloop.compare(reference, pd.DataFrame({"x": [1.0]}))
