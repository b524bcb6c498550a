"""The signal that the logs have stopped. `Traffic.is_stale` decides when they have."""

import numpy as np

from driftloop.core.alarms.chart_result import STALE, ChartResult, Signal
from driftloop.core.alarms.signals import BREACH_Z
from driftloop.core.data.series import VOLUME

_EMPTY_WINDOW_EFFECT = -1 / 3  # all the rows are lost, and volume's unit is three times its expected value


def add_stale_signal(result: ChartResult) -> None:
    """Raise an alarm on the row count, however wide its limits are."""
    position = result.index[VOLUME]
    result.z[-1, position] = np.fmin(result.z[-1, position], -BREACH_Z)
    result.effect[-1, position] = np.fmin(result.effect[-1, position], _EMPTY_WINDOW_EFFECT)
    result.signals.append(Signal(position, STALE, direction=-1, alarm=True, lower=1.0))
