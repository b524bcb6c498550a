"""Values stay with their own series, whatever a statistic or a stored baseline does."""

import numpy as np
import pytest

from driftloop.core.data.series import Note, Series
from driftloop.core.statistics import registry
from driftloop.core.statistics.base import Statistic
from driftloop.core.statistics.blocks import Block, SeriesMismatchError
from driftloop.core.statistics.statistic_set import StatisticSet
from tests.core.statistics.support import draw, observe, reference

FIRST, SECOND, THIRD = (("", "", metric) for metric in ("first", "second", "third"))
NOTE = Note("the second", [])
SOUND = [Block.single(FIRST, 1, 10), Block.single(SECOND, 2, 20, p_value=0.5, note=NOTE)]


class Scripted(Statistic):
    """Declares two series, and yields whatever `blocks` holds."""

    blocks = SOUND

    def series(self):
        for segment, column, metric in (FIRST, SECOND):
            yield Series(segment=segment, column=column, metric=metric)

    def measure(self, data):
        yield from self.blocks


@pytest.fixture
def statistics(monkeypatch):
    """Makes a set of the scripted statistic followed by a real one."""
    registered = registry.statistic
    monkeypatch.setattr(registry, "statistic", lambda name: Scripted if name == "scripted" else registered(name))
    return lambda series=None: StatisticSet(reference()[0], {"scripted": {}, "volume": {}}, series)


def test_each_statistics_values_follow_the_last_ones(statistics):
    measured = statistics().measure(observe(draw(0)))
    assert measured.values[:3].tolist() == [1, 2, 600]
    assert measured.sizes[:3].tolist() == [10, 20, 600]
    assert measured.notes == {1: NOTE}


BROKEN = {
    "surplus block": ([*SOUND, Block.single(THIRD, 3, 1)], "gave a surplus value, for .*third"),
    "repeated block": ([*SOUND, SOUND[1]], "gave a surplus value, for .*second"),
    "missing block": (SOUND[:1], "gave no value for .*second"),
    "no blocks": ([], "gave no value for .*first"),
    "swapped blocks": (SOUND[::-1], "gave a value for .*second.* where it declared .*first"),
    "swapped keys": ([Block(keys=[SECOND, FIRST], values=[2, 1], sizes=1)], "gave a value for .*second.* where"),
    "undeclared key": ([SOUND[0], Block.single(THIRD, 3, 1)], "gave a value for .*third.* where"),
    "surplus value": ([Block(keys=[FIRST, SECOND], values=[1, 2, 3], sizes=1)], r"gave values of shape \(3,\) for 2"),
    "missing value": ([Block(keys=[FIRST, SECOND], values=[1], sizes=1)], r"gave values of shape \(1,\) for 2"),
    "one value for all": ([Block(keys=[FIRST, SECOND], values=1, sizes=1)], r"gave values of shape \(\) for 2"),
    "errors that cancel": (
        [Block(keys=[FIRST], values=[1, 2], sizes=1), Block(keys=[SECOND], values=[], sizes=1)],
        r"gave values of shape \(2,\) for 1 series, starting with .*first",
    ),
    "missing size": ([Block(keys=[FIRST, SECOND], values=[1, 2], sizes=[1])], "gave sizes of shape"),
    "surplus p-value": ([SOUND[0], Block(keys=[SECOND], values=[2], sizes=1, p_values=[1, 1])], "gave p_values of"),
}


@pytest.mark.parametrize("sound_windows", [0, 2])
@pytest.mark.parametrize("fault", BROKEN)
def test_a_broken_statistic_is_named_even_after_sound_windows(statistics, monkeypatch, fault, sound_windows):
    measure, data = statistics().measure, observe(draw(0))
    for _ in range(sound_windows):
        measure(data)
    blocks, problem = BROKEN[fault]
    monkeypatch.setattr(Scripted, "blocks", blocks)
    for _ in range(2):  # a refused layout must not be remembered as checked
        with pytest.raises(SeriesMismatchError, match=f"^the statistic 'scripted' {problem}"):
            measure(data)


def test_keys_that_are_changed_in_place_are_checked_again(statistics, monkeypatch):
    keys = [FIRST, SECOND]
    monkeypatch.setattr(Scripted, "blocks", [Block(keys=keys, values=[1, 2], sizes=1)])
    measure, data = statistics().measure, observe(draw(0))
    measure(data)
    keys.reverse()
    with pytest.raises(SeriesMismatchError):
        measure(data)


def test_a_stored_baselines_series_decide_what_is_reported_and_in_what_order(statistics):
    stored = [Series(segment="", column="", metric=metric) for metric in ("count", "retired", "second")]
    measured = statistics(stored).measure(observe(draw(0)))
    np.testing.assert_array_equal(measured.values, [600, np.nan, 2])
    np.testing.assert_array_equal(measured.sizes, [600, 0, 20])
    np.testing.assert_array_equal(measured.p_values, [np.nan, np.nan, 0.5])
    assert measured.notes == {2: NOTE}


def test_an_infinite_value_or_an_unavailable_series_is_undefined_and_has_no_p_value(statistics, monkeypatch):
    monkeypatch.setattr(Scripted, "blocks", [Block(keys=[FIRST, SECOND], values=[np.inf, 2], sizes=1, p_values=0.5)])
    stored = [
        Series(segment="", column="", metric="first"),
        Series(segment="", column="", metric="second", unavailable_reason="no values in the reference"),
    ]
    measured = statistics(stored).measure(observe(draw(0)))
    assert np.isnan([measured.values, measured.p_values]).all()
