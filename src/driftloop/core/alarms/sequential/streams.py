"""Feeds a window to a sequential detector.

Each window replays a fixed stretch of the recent past first, so no detector's state is stored.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from driftloop.core.alarms.sequential import detectors
from driftloop.core.data.arrays import Floats, Ints, nanmedian

_SINGLE_STREAM_DETECTORS: dict[str, Callable[[ArrayLike], list[int]]] = {
    "ddm": detectors.ddm,
    "hddm_a": detectors.hddm_a,
    "hddm_w": detectors.hddm_w,
    "adwin": detectors.adwin,
    "page_hinkley": detectors.page_hinkley,
}
_REPLAYED_ERRORS = 4_096

# A few windows are too short a stream, so a metric's z values follow 200 in-control ones. These are normal quantiles,
# which steps of the golden ratio scatter evenly with no random seed.
_GOLDEN_RATIO_STEP = 0.6180339887
_IN_CONTROL_Z = ndtri((np.arange(1, 201) * _GOLDEN_RATIO_STEP) % 1)
_MAX_Z = 6  # so that one wild window is not a change by itself
# For z values, as in a CUSUM: a slack of half a sigma.
_PAGE_HINKLEY_DELTA = 0.5
_PAGE_HINKLEY_THRESHOLD = 8

_CENTER_WINDOWS = 8  # a metric with no chart is centred on the median of its first few windows
_MEDIAN_MOVING_RANGE = 0.954  # of independent standard normals


def detections_in_errors(name: str, past: Sequence[Ints], newest: Ints) -> int:
    """How often a detector fires in the newest window's rows. Each row is coded as 2 * label + prediction."""
    replayed = np.concatenate(past)[-_REPLAYED_ERRORS:] if past else np.empty(0, newest.dtype)
    labels, predictions = np.divmod(np.concatenate([replayed, newest]), 2)
    if name == "lfr":
        detections = detectors.lfr(labels, predictions)
    else:
        detections = _SINGLE_STREAM_DETECTORS[name](labels != predictions)
    return len([position for position in detections if position >= len(replayed)])


def detection_in_metric(name: str, z: Floats, values: Floats) -> int:
    """The direction in which a detector fires at a metric's newest point, or 0.

    `z` and `values` are the metric's recent points. One that has no chart, and so no z, is standardised on itself.
    """
    if np.isnan(z[-1]):
        z = _self_standardised(values)
    if np.isnan(z[-1]):
        return 0
    direction = 1 if z[-1] > 0 else -1
    # Some detectors see only a rise, so the stream is turned to make the newest point one.
    stream = direction * np.concatenate([_IN_CONTROL_Z, z[np.isfinite(z)]])
    newest_position = len(stream) - 1
    return direction if newest_position in _detections_in_z(name, stream) else 0


def _detections_in_z(name: str, z: Floats) -> list[int]:
    if name == "page_hinkley":
        return detectors.page_hinkley(np.clip(z, -_MAX_Z, _MAX_Z), _PAGE_HINKLEY_THRESHOLD, _PAGE_HINKLEY_DELTA)
    if name == "adwin":
        return detectors.adwin(np.clip(z, -_MAX_Z, _MAX_Z), clock=1)
    return _SINGLE_STREAM_DETECTORS[name](ndtr(z))  # these need values from 0 to 1


def _self_standardised(values: Floats) -> Floats:
    """Robust z values from the median moving range. They are NaN if there are too few values, or they are constant."""
    known = values[np.isfinite(values)][:, np.newaxis]
    sigma = nanmedian(np.abs(np.diff(known, axis=0)))[0] / _MEDIAN_MOVING_RANGE
    if len(known) > _CENTER_WINDOWS and sigma > 0:
        return (values - nanmedian(known[:_CENTER_WINDOWS])[0]) / sigma
    return np.full(len(values), np.nan)
