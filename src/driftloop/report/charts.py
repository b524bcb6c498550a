"""Where the parts of each chart over time go. The templates draw them as SVG, in which y grows downwards."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import groupby
from typing import NamedTuple

import numpy as np

from driftloop.queries.excerpts import MetricSeries
from driftloop.store.records import IncidentRecord

# The edges of the plotting area, in a picture 1000 wide.
LEFT = 130
RIGHT = 990
_MAX_DATE_TICKS = 6
_MAX_VALUE_TICKS = 12
_MAX_LANES = 6
# Ranges are kept between these, so that arithmetic on them neither overflows nor reaches zero.
_HUGE = 1e300
_TINY = 1e-300

Values = Sequence[float | None]


class Run(NamedTuple):
    """Consecutive windows that share a value, as one box."""

    value: str
    left: float
    width: float
    first_window: datetime


class Box(NamedTuple):
    """A stretch of the horizontal axis."""

    left: float
    width: float


class Tick(NamedTuple):
    """A labelled height on a plot's vertical scale."""

    label: str
    y: float


class Axis:
    """The horizontal axis: windows from left to right, all equally wide."""

    def __init__(self, starts: Sequence[datetime], left: float = LEFT, right: float = RIGHT) -> None:
        self.starts = starts
        self.step = (right - left) / max(len(starts), 1)
        self._left = left

    def x(self, position: float) -> float:
        """The coordinate of a position that is counted in windows."""
        return round(self._left + position * self.step, 1)

    def left_of(self, start: datetime) -> float:
        """The left edge of the window with this start, or else of the next one, or else the axis's end."""
        return self.x(bisect_left(self.starts, start))

    def middle_of(self, start: datetime) -> float:
        return round(self.left_of(start) + self.step / 2, 1)

    def ticks(self) -> Sequence[datetime]:
        """The evenly spaced windows whose dates are written."""
        stride = max(math.ceil(len(self.starts) / _MAX_DATE_TICKS), 1)
        return self.starts[::stride]

    def runs(self, values: Iterable[str]) -> list[Run]:
        """Merge equal neighbours among values that are given for each window."""
        runs = []
        first = 0
        for value, group in groupby(values):
            count = len(list(group))
            runs.append(Run(value, self.x(first), round(count * self.step, 1), self.starts[first]))
            first += count
        return runs


class Plot:
    """A vertical scale that fits all the given series, and their SVG paths on it."""

    def __init__(self, axis: Axis, series: Sequence[Values], top: float = 12, bottom: float = 190) -> None:
        self.axis = axis
        self.top = top
        self.bottom = bottom
        known = [value for values in series for value in values if value is not None]
        low = max(min(known, default=0.0), -_HUGE)
        high = min(max(known, default=0.0), _HUGE)
        margin = _margin(low, high)
        self._low = low - margin
        self._high = high + margin

    def y(self, value: float) -> float:
        """The coordinate of a value. One that is off the scale is drawn at its edge."""
        clipped = min(max(value, self._low), self._high)
        share = (clipped - self._low) / ((self._high - self._low) or 1)
        return round(self.bottom - share * (self.bottom - self.top), 1)

    def ticks(self) -> list[Tick]:
        """About four round values, whose spacing is 1, 2 or 5 times a power of ten."""
        rough_step = max((self._high - self._low) / 4, _TINY)
        power = math.floor(math.log10(rough_step))
        round_steps = [digit * 10.0**power for digit in (1, 2, 5, 10)]
        step = next(step for step in round_steps if step >= rough_step * 0.8)
        multiples = np.arange(math.ceil(self._low / step), math.floor(self._high / step) + 1.0)
        label_format = f"z,.{max(-power, 0)}f" if abs(power) < 8 else "z.4g"
        return [Tick(format(value, label_format), self.y(value)) for value in multiples[:_MAX_VALUE_TICKS] * step]

    def line(self, values: Values) -> str:
        """A path through the middle of each window, which breaks where there is no value."""
        pieces: list[list[str]] = [[]]
        for position, value in enumerate(values):
            if value is None:
                pieces.append([])
            else:
                pieces[-1].append(f"{self.axis.x(position + 0.5)} {self.y(value)}")
        # "h0" gives a lone point a stroke of its own, so that it shows as a dot.
        return "".join(f"M{'L'.join(points)}h0" for points in pieces if points)

    def steps(self, values: Values) -> str:
        """A path of level strokes, one across each window that has a value."""
        width = round(self.axis.step, 2)
        return "".join(
            f"M{self.axis.x(position)} {self.y(value)}h{width}"
            for position, value in enumerate(values)
            if value is not None
        )

    def band(self, centers: Values, sigmas: Values, width: float) -> str:
        """A path of boxes that reach `width` sigmas either side of each window's center."""
        boxes = []
        for position, (center, sigma) in enumerate(zip(centers, sigmas, strict=True)):
            if center is not None and sigma is not None:
                left, right = self.axis.x(position), self.axis.x(position + 1)
                bottom, top = self.y(center - width * sigma), self.y(center + width * sigma)
                boxes.append(f"M{left} {bottom}H{right}V{top}H{left}z")
        return "".join(boxes)


def _margin(low: float, high: float) -> float:
    """The room to leave above and below the values. A constant series gets some too."""
    if high != low:
        return (high - low) * 0.06
    return abs(high) * 0.1 or 1.0


def sparkline(series: MetricSeries, width: int, height: int) -> str:
    """The path of a small line that fills a picture of this size."""
    axis = Axis(series.starts, left=0, right=width)
    return Plot(axis, [series.values], top=1, bottom=height - 1).line(series.values)


def incident_box(axis: Axis, incident: IncidentRecord) -> Box:
    """An incident's place on a timeline: through the window in which it closed, or to the end while it is open."""
    left = axis.left_of(incident.opened_window)
    if incident.closed_window is None:
        width = axis.x(len(axis.starts)) - left
    else:
        width = axis.left_of(incident.closed_window) - left + axis.step
    return Box(left, min(round(width, 1), RIGHT - left))


def incident_lanes(incidents: Sequence[IncidentRecord]) -> list[list[IncidentRecord]]:
    """Arrange incidents, oldest first, in rows of a timeline, so that those that overlap go one under another."""
    lanes: list[list[IncidentRecord]] = []
    for incident in incidents:
        free_lanes = [lane for lane in lanes if _ends_before(lane[-1], incident)]
        if free_lanes:
            free_lanes[0].append(incident)
        elif len(lanes) == _MAX_LANES:
            lanes[-1].append(incident)
        else:
            lanes.append([incident])
    return lanes


def _ends_before(earlier: IncidentRecord, later: IncidentRecord) -> bool:
    return earlier.closed_window is not None and earlier.closed_window < later.opened_window
