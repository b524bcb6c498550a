"""Runs sequential detectors beside the charts.

Their published thresholds alarm far too often, so a detection is a warning until a calibrated chart nearly agrees.
Each window replays a fixed stretch of the recent past, so no detector's state is stored.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr, ndtri

from driftloop.core.alarms.sequential import detectors
from driftloop.core.data.arrays import Floats, Ints, nanmedian

_PAST_ERRORS = 4_096
# What a metric looks like while nothing is wrong, once standardised: a normal sample in a scattered order.
_CALM = ndtri((np.arange(1, 201) * 0.6180339887) % 1)


def on_errors(name: str, past: Sequence[Ints], newest: Ints) -> int:
    """How often it fires in the newest window. A code is twice the label plus the prediction, so 1 and 2 are errors."""
    before = np.concatenate([newest[:0], *past])[-_PAST_ERRORS:]
    label, prediction = np.divmod(np.concatenate([before, newest]), 2)
    found = detectors.lfr(label, prediction) if name == "lfr" else getattr(detectors, name)(label != prediction)
    return sum(position >= len(before) for position in found)


def on_metric(name: str, z: Floats, values: Floats) -> int:
    """The direction in which it fires at the newest point, or 0. A metric with no chart is standardised on itself."""
    if np.isnan(z[-1]):
        known = values[np.isfinite(values)][:, None]
        sigma = nanmedian(np.abs(np.diff(known, axis=0)))[0] / 0.954
        z = (values - nanmedian(known[:8])[0]) / sigma if len(known) > 8 and sigma > 0 else np.full(1, np.nan)
    if np.isnan(z[-1]):
        return 0
    direction = 1 if z[-1] > 0 else -1
    stream = direction * np.concatenate([_CALM, z[np.isfinite(z)]])
    if name == "page_hinkley":
        found = detectors.page_hinkley(np.clip(stream, -6, 6), threshold=8, delta=0.5)
    else:
        found = (
            detectors.adwin(np.clip(stream, -6, 6), clock=1)
            if name == "adwin"
            else getattr(detectors, name)(ndtr(stream))
        )
    return direction * (len(stream) - 1 in found)
