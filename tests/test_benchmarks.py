"""The benchmarks' methods. The benchmarks themselves are too slow to run here."""

import importlib
import pkgutil

import pytest

import benchmarks
from benchmarks.agreement import OUR_TOLERANCE, ExactAnswers
from benchmarks.tables import feature_table
from benchmarks.timing import format_ratio, format_seconds, time_phases


@pytest.mark.parametrize("name", [module.name for module in pkgutil.iter_modules(benchmarks.__path__)])
def test_every_benchmark_imports(name):
    importlib.import_module(f"benchmarks.{name}")


def test_the_warm_up_comes_first_and_is_not_timed():
    inputs = []

    def work(stopwatch, given):
        with stopwatch.phase("work"):
            inputs.append(given)

    seconds, _ = time_phases(work, "small", "real", repeats=2)
    assert inputs == ["small", "real", "real"]
    assert len(seconds["work"]) == 2


def test_times_and_ratios_are_medians_with_their_whole_range():
    assert format_seconds([9, 1, 2]) == "2 s (1 to 9)"
    assert format_ratio([8, 6, 12], our_seconds=[1, 2, 3]) == "4x (2 to 12)"


def test_a_wrong_or_missing_answer_in_any_column_stops_the_benchmark():
    reference, current = feature_table(100, 5), feature_table(100, 5, seed=1)
    exact = ExactAnswers(reference, current)
    means = current.mean(numeric_only=True).to_dict()
    right = {"mean": means, "top_share": {"c0": current["c0"].value_counts(normalize=True).max()}}
    exact.check("A tool", right, OUR_TOLERANCE)
    with pytest.raises(SystemExit, match="wrong mean"):
        exact.check("A tool", right | {"mean": means | {"n3": means["n3"] + 1}}, OUR_TOLERANCE)
    with pytest.raises(SystemExit, match="no answer for c0"):
        exact.check("A tool", {"mean": means}, OUR_TOLERANCE)
