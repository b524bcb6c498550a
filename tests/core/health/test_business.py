"""A lasting fall in the business metric is harm, with or without labels."""

import numpy as np
import pytest
from msgspec import structs

from driftloop.core.data.series import MetricHistory, MetricValues, Series
from driftloop.core.data.windows import Window
from tests.core.health.support import episodes, measure
from tests.support import day, logs

REVENUE = Series(segment="", column="revenue", metric="business_metric", sd=10.0, unit=5.0, about="business")


@pytest.fixture(scope="module")
def without_business():
    return measure(logs(44, 20))


def with_revenue(measured, factors, live=False):
    """Revenue is 10 a row, and less at weekends. `factors` multiply it between two days."""
    means = np.where(np.arange(44) % 7 >= 5, 9.0, 10.0)
    for (first, end), factor in factors.items():
        means[first:end] *= factor
    values = [MetricValues.of([mean], 5_000) for mean in means]
    history = MetricHistory.of(1, [(Window(day(number), day(number + 1)), values[number]) for number in range(14)])
    return measured._replace(
        baseline=structs.replace(measured.baseline, series=[REVENUE], history=history, live=live),
        labels=None,
        windows=[
            window._replace(metric_values=value) for window, value in zip(measured.windows, values[14:], strict=True)
        ],
    )


@pytest.mark.parametrize("live", [False, True], ids=["from the reference", "from the first week"])
def test_a_lasting_fall_is_harm_until_it_is_over(without_business, live):
    (found,) = episodes(with_revenue(without_business, {(28, 34): 0.5}, live))
    assert (found.name, found.first.column, found.opened, found.closed) == (("harm", "business", ""), "revenue", 31, 35)
    assert found.first.sentence.startswith("From 3 February 2025 to 6 February 2025 revenue averaged 5.0, against 9.7")


def test_weekends_bad_days_rises_and_faults_are_not_harm(without_business):
    measured = with_revenue(without_business, {(15, 18): 0.3, (24, 30): 2, (33, 39): 0})
    assert not episodes(measured, unfit=[(33, 39)])


def test_an_accepted_level_is_normal(without_business):
    measured = with_revenue(without_business, {(16, 44): 0.5})
    checker = measured.checker()
    (found,) = episodes(measured, checker, end=24)
    checker.accept(found.last)
    assert not episodes(measured, checker, first=24)
