"""Detectors that read a stream one value at a time. Each returns the positions at which it raised an alarm.

The stream is 1 for an error, or any values from 0 to 1. All but Linear Four Rates are river's, at its defaults.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from driftloop.core.alarms.limits import straighten
from driftloop.core.data.arrays import Floats, Ints


def _alarms(detector: Any, stream: Iterable[float]) -> list[int]:
    found = []
    for position, value in enumerate(stream):
        detector.update(value)
        if detector.drift_detected:
            found.append(position)
    return found


def _values(stream: ArrayLike) -> list[float]:
    return np.asarray(stream, float).tolist()


def ddm(stream: ArrayLike) -> list[int]:
    """Gama et al., 2004."""
    from river.drift.binary import DDM

    return _alarms(DDM(), _values(stream))


def hddm_a(stream: ArrayLike) -> list[int]:
    """Hoeffding's bound on plain averages (Frias-Blanco et al., 2015)."""
    from river.drift.binary import HDDMA

    return _alarms(HDDMA(), _values(stream))


def hddm_w(stream: ArrayLike) -> list[int]:
    """The same on exponentially weighted averages."""
    from river.drift.binary import HDDMW

    return _alarms(HDDMW(), _values(stream))


def adwin(stream: ArrayLike, clock: int = 32) -> list[int]:
    """Bifet and Gavalda, 2007. It looks for a change every `clock` values."""
    from river.drift import ADWIN

    return _alarms(ADWIN(clock=clock), _values(stream))


def page_hinkley(stream: ArrayLike, threshold: float = 50.0, delta: float = 0.005) -> list[int]:
    """Page, 1954."""
    from river.drift import PageHinkley

    return _alarms(PageHinkley(threshold=threshold, delta=delta), _values(stream))


def lfr(labels: ArrayLike, predictions: ArrayLike, memory: float = 0.99, sigmas: float = 4.5) -> list[int]:
    """Linear Four Rates (Wang and Abraham, 2015), for binary labels.

    Each of the true positive, true negative, positive predictive and negative predictive rates is followed by an
    exponentially weighted mean, and tested against its plain mean since the last alarm. The paper simulates the
    bounds; here they come from the weighted mean's first three moments.
    """
    truth, said = np.asarray(labels, int), np.asarray(predictions, int)
    found, start = [], 0
    while start < len(truth):
        right = (truth[start:] == said[start:]).astype(float)
        rates = [np.flatnonzero(side[start:] == value) for side in (truth, said) for value in (0, 1)]
        breaches = [rows[_breach(right[rows], memory, sigmas)] for rows in rates]
        if not any(map(len, breaches)):
            break
        found.append(start + int(min(rows[0] for rows in breaches if len(rows))))
        start = found[-1] + 1
    return found


def _breach(right: Floats, memory: float, sigmas: float) -> Ints:
    from scipy.signal import lfilter

    seen = np.arange(1, len(right) + 1)
    rate = (np.cumsum(right) + 1) / (seen + 2)
    weights = [(1 - memory) ** power * (1 - memory ** (power * seen)) / (1 - memory**power) for power in (1, 2, 3)]
    variance = rate * (1 - rate) * weights[1]
    skew = rate * (1 - rate) * (1 - 2 * rate) * weights[2] / variance**1.5
    z = straighten((lfilter([1 - memory], [1, -memory], right) - rate * weights[0]) / np.sqrt(variance), skew)
    return np.flatnonzero(np.abs(z) > sigmas)
