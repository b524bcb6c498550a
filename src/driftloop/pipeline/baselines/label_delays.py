"""How late labels come, and whether the early ones are typical of all."""

from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np

from driftloop.core.data.arrivals import Arrivals, has_delay_bias
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.windows import Calendar, micros
from driftloop.core.tasks.base import Task

MIN_LABELS = 30  # fewer say nothing of a share or a mean

_NEARLY_ALL, _MOST = 0.99, 0.8  # shares of the labels
# Slower labels than any seen may still be on their way, unless the longest delay is well inside the time observed.
_MAX_SHARE_OF_TIME_OBSERVED = 0.6


class LabelDelays(NamedTuple):
    """`hold` and `delay` are as in `LabelBaseline`."""

    hold: timedelta
    delay: timedelta
    settled: bool  # enough time has passed to trust them


def estimate_delays(task: Task, sample: Chunk, calendar: Calendar, start: datetime, as_of: datetime) -> LabelDelays:
    """From a sample of the rows since `start` that had a label by `as_of`. Delays are in whole windows."""
    arrivals = Arrivals.of(sample)
    edges = np.array([micros(start), *(micros(window.end) for window in calendar.cover(start, as_of))])
    windows_late = arrivals.windows(edges, arrivals.arrived) - arrivals.windows(edges, arrivals.time)
    longest = int(np.quantile(windows_late, _NEARLY_ALL, method="higher")) * calendar.size
    settled = longest <= _MAX_SHARE_OF_TIME_OBSERVED * (as_of - start)
    mature = arrivals.time < micros(as_of - longest)  # newer rows have only their quick labels
    if mature.sum() < MIN_LABELS:
        return LabelDelays(hold=timedelta(0), delay=timedelta(0), settled=False)
    labels, corrected = task.label_matrix(task.read(sample)), arrivals.first != arrivals.arrived
    if has_delay_bias(windows_late[mature], labels[mature], corrected[mature]):
        return LabelDelays(hold=longest, delay=longest, settled=settled)
    typical = int(np.quantile(windows_late[mature], _MOST, method="higher")) * calendar.size
    return LabelDelays(hold=timedelta(0), delay=typical, settled=settled)
