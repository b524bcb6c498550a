"""The calibration recovers each part of its model from series that were made with it."""

import numpy as np
from pytest import approx
from scipy.signal import lfilter

from driftloop.core.alarms.calibration.calibrated import Calibration
from tests.core.alarms.support import CALENDAR, ROWS, history, level, noise, window

MONDAY, SATURDAY = 700, 705


def calibrate(values, anchored=False):
    return Calibration([level()], history(values), CALENDAR, np.array([anchored]))


def limits(model, number=MONDAY, rows=ROWS):
    return model.at(window(number), np.array([float(rows)]))


def test_sampling_noise_shrinks_with_the_window_and_a_wandering_level_does_not():
    steady, wandering = calibrate(noise(300, sd=0.09)), calibrate(noise(300, sd=0.5))
    assert limits(steady).sigma == approx(0.1, rel=0.1)
    assert limits(steady, rows=100 * ROWS).sigma < 0.02
    assert limits(wandering, rows=100 * ROWS).sigma == approx(0.5, rel=0.15)


def test_a_weekend_pattern_is_kept_only_where_there_is_one():
    is_weekend = np.arange(28)[:, np.newaxis] % 7 >= 5
    seasonal, flat = calibrate(noise() + np.where(is_weekend, 1, 0)), calibrate(noise())
    assert limits(seasonal, SATURDAY).center - limits(seasonal, MONDAY).center == approx(1, abs=0.15)
    assert limits(flat, SATURDAY).center == limits(flat, MONDAY).center


def test_a_yearly_cycle_is_carried_into_the_next_year():
    cycle = np.sin(2 * np.pi * np.arange(500) / 365.25)
    model = calibrate(noise(365) + cycle[:365, np.newaxis])
    assert limits(model, 456).center == approx(cycle[456], abs=0.05)


def test_one_bad_day_is_set_aside_and_recurring_ones_are_not():
    once, often = noise(), noise()
    once[10] = 50
    often[[2, 8, 13, 18, 24]] = 50
    assert limits(calibrate(once)).sigma < 0.15
    assert limits(calibrate(often)).sigma > 5


def test_correlated_windows_widen_a_chart_with_memory():
    independent = noise(300, sd=0.5)
    correlated = lfilter([1], [1, -0.7], independent, axis=0)
    assert calibrate(independent).variance_inflation(np.ones(7)) < 1.5
    assert calibrate(correlated).variance_inflation(np.ones(7)) > 3


def test_an_anchored_series_keeps_the_references_level():
    assert limits(calibrate(noise() + 2)).center == approx(2, abs=0.1)
    assert limits(calibrate(noise() + 2, anchored=True)).center == approx(0)


def test_with_no_windows_only_an_anchored_series_has_limits():
    assert np.isnan(limits(calibrate(noise(0))).center)
    assert limits(calibrate(noise(0), anchored=True)).sigma > 0.15
