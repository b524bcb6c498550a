"""Detectors that read a stream one value at a time. Each returns the positions at which it detected a change.

A stream has 1 for an error and 0 for a right answer, unless the detector says otherwise. All but Linear Four Rates
are river's, at its defaults. River is slow to import, so each detector imports it when it is called.
"""

from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from driftloop.core.alarms.limits import correct_for_skew
from driftloop.core.data.arrays import Floats, Ints


class _RiverDetector(Protocol):
    """The part of river's interface that is used here."""

    @property
    def drift_detected(self) -> bool: ...

    def update(self, value: Any, /) -> None: ...


def ddm(stream: ArrayLike) -> list[int]:
    """The Drift Detection Method (Gama et al., 2004), which detects a rise in the error rate.

    With the running error rate p and its standard error s, it fires when p + s passes p_min + 3 s_min, their values
    where that sum was lowest.

    >>> ddm([1, 0, 0, 0, 0] * 40 + [1] * 50)  # the errors rise at 200
    [214]
    """
    from river.drift.binary import DDM

    return _run(DDM(), stream)


def hddm_a(stream: ArrayLike) -> list[int]:
    """HDDM with plain averages (Frias-Blanco et al., 2015), which detects an abrupt rise in values from 0 to 1.

    It fires when the mean since a cut point exceeds the mean before it by more than Hoeffding's inequality allows.

    >>> hddm_a([1, 0, 0, 0, 0] * 40 + [1] * 50)  # the errors rise at 200
    [206]
    """
    from river.drift.binary import HDDMA

    return _run(HDDMA(), stream)


def hddm_w(stream: ArrayLike) -> list[int]:
    """HDDM with exponentially weighted averages (Frias-Blanco et al., 2015), which suits a gradual rise.

    >>> hddm_w([1, 0, 0, 0, 0] * 40 + [1] * 50)  # the errors rise at 200
    [218]
    """
    from river.drift.binary import HDDMW

    return _run(HDDMW(), stream)


def adwin(stream: ArrayLike, clock: int = 32) -> list[int]:
    """Adaptive windowing (Bifet and Gavalda, 2007), which detects a change either way in the mean of any values.

    Every `clock` values, it looks for a split of its window into two parts whose means differ by more than chance
    allows. If there is one, it fires and drops the older part.

    >>> adwin([1, 0, 0, 0, 0] * 40 + [1] * 100)  # the errors rise at 200
    [223]
    """
    from river.drift import ADWIN

    return _run(ADWIN(clock=clock), stream)


def page_hinkley(stream: ArrayLike, threshold: float = 50.0, delta: float = 0.005) -> list[int]:
    """The Page-Hinkley test (Page, 1954), which detects a change either way in the mean of any values.

    It sums each value's distance from the running mean, less `delta`, and fires when the sum has moved `threshold`
    from its extreme.

    >>> page_hinkley([1, 0, 0, 0, 0] * 40 + [1] * 100)  # the errors rise at 200
    [274]
    """
    from river.drift import PageHinkley

    return _run(PageHinkley(threshold=threshold, delta=delta), stream)


def _run(detector: _RiverDetector, stream: ArrayLike) -> list[int]:
    detections = []
    for position, value in enumerate(np.asarray(stream, float).tolist()):
        detector.update(value)
        if detector.drift_detected:
            detections.append(position)
    return detections


def lfr(labels: ArrayLike, predictions: ArrayLike, decay: float = 0.99, sigmas: float = 4.5) -> list[int]:
    """Linear Four Rates (Wang and Abraham, 2015), which detects a change in any cell of a binary confusion matrix.

    Each of the true positive, true negative, positive predictive and negative predictive rates is followed by an
    exponentially weighted mean, and tested against its plain mean since the last detection. The paper simulates the
    bounds; here they come from the weighted mean's first three moments.

    >>> labels = [0, 1] * 600
    >>> lfr(labels, predictions=labels[:1000] + [0] * 200)  # it stops finding the positives
    [1017]
    """
    labels, predictions = np.asarray(labels, int), np.asarray(predictions, int)
    detections, start = [], 0
    while (offset := _first_lfr_detection(labels[start:], predictions[start:], decay, sigmas)) is not None:
        detections.append(start + offset)
        start += offset + 1
    return detections


def _first_lfr_detection(labels: Ints, predictions: Ints, decay: float, sigmas: float) -> int | None:
    if not len(labels):
        return None
    correct = (labels == predictions).astype(float)
    first_breaches = []
    # Each rate is the share of right answers among the rows with one label, or with one prediction.
    for in_rate in (labels == 0, labels == 1, predictions == 0, predictions == 1):
        rows = np.flatnonzero(in_rate)
        breaches = rows[np.abs(_weighted_rate_z(correct[rows], decay)) > sigmas]
        first_breaches += breaches[:1].tolist()
    return min(first_breaches, default=None)


def _weighted_rate_z(correct: Floats, decay: float) -> Floats:
    """After each answer, how far the exponentially weighted rate is from the plain rate so far, as a z."""
    from scipy.signal import lfilter  # slow to import

    count = np.arange(1, len(correct) + 1)

    def sum_of_weights(power: int) -> Floats:
        return (1 - decay) ** power * (1 - decay ** (power * count)) / (1 - decay**power)

    plain_rate = (np.cumsum(correct) + 1) / (count + 2)  # smoothed, so that it is never 0 or 1
    weighted_rate = lfilter([1 - decay], [1, -decay], correct)
    mean = plain_rate * sum_of_weights(1)
    variance = plain_rate * (1 - plain_rate) * sum_of_weights(2)
    skew = plain_rate * (1 - plain_rate) * (1 - 2 * plain_rate) * sum_of_weights(3) / variance**1.5
    return correct_for_skew((weighted_rate - mean) / np.sqrt(variance), skew)
