"""Where the parts of each chart go. The templates draw them as SVG."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from driftloop.core.data.results import Heat
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.reference import Reference
from driftloop.report.words import number

LEFT, RIGHT = 130, 990  # of the plot, in a picture 1000 wide
_PSI_STEPS = (0.02, 0.1, 0.25, 1.0)
_HEAT_COLUMNS = 40
_BARS = 24

Values = Sequence[float | None]


class Axis:
    """Windows from left to right, each as wide as the others."""

    def __init__(self, starts: Sequence[datetime], left: float = LEFT, right: float = RIGHT) -> None:
        self.starts, self.left, self.right, self.step = starts, left, right, (right - left) / max(len(starts), 1)

    def edge(self, index: float) -> float:
        return round(self.left + index * self.step, 1)

    def at(self, moment: datetime | None) -> float:
        """The left edge of that window, or of the nearest one; None is the end."""
        return self.edge(len(self.starts) if moment is None else bisect_left(self.starts, moment))

    def middle(self, moment: datetime) -> float:
        return round(self.at(moment) + self.step / 2, 1)

    def ticks(self) -> Sequence[datetime]:
        return self.starts[:: math.ceil(len(self.starts) / 6) or 1]

    def runs(self, values: Iterable[Any]) -> list[tuple[Any, float, float, datetime]]:
        """Each run of like values with its left edge, width and first window."""
        found, first = [], 0
        for value, group in groupby(values):
            count = sum(1 for _ in group)
            found.append((value, self.edge(first), round(count * self.step, 1), self.starts[first]))
            first += count
        return found


class Plot:
    def __init__(self, axis: Axis, series: Sequence[Values], top: float = 12, bottom: float = 190) -> None:
        known = [value for values in series for value in values if value is not None] or [0.0]
        low, high = max(min(known), -1e300), min(max(known), 1e300)
        margin = (high - low) * 0.06 or abs(high) * 0.1 or 1.0
        self.axis, self.top, self.bottom, self._low, self._high = axis, top, bottom, low - margin, high + margin

    def y(self, value: float) -> float:
        share = (min(max(value, self._low), self._high) - self._low) / ((self._high - self._low) or 1)
        return round(self.bottom - share * (self.bottom - self.top), 1)

    def ticks(self) -> list[tuple[str, float]]:
        rough = max((self._high - self._low) / 4, 1e-300)
        power = math.floor(math.log10(rough))
        step = next(size * 10.0**power for size in (1, 2, 5, 10) if size * 10.0**power >= rough * 0.8)
        values = np.arange(math.ceil(self._low / step), math.floor(self._high / step) + 1.0)[:12] * step
        form = f",.{max(-power, 0)}f" if abs(power) < 8 else ".4g"
        return [(format(value + 0.0, form), self.y(value)) for value in values]

    def line(self, values: Values) -> str:
        """It breaks where there is no value."""
        parts = []
        for known, run in groupby(enumerate(values), lambda point: point[1] is not None):
            points = [f"{self.axis.edge(at + 0.5)} {self.y(value or 0)}" for at, value in run]
            parts += [f"M{'L'.join(points)}h0"] if known else []
        return "".join(parts)

    def steps(self, values: Values) -> str:
        width = round(self.axis.step, 2)
        return "".join(f"M{self.axis.edge(at)} {self.y(v)}h{width}" for at, v in enumerate(values) if v is not None)

    def band(self, centers: Values, sigmas: Values, width: float) -> str:
        parts = []
        for at, (center, sigma) in enumerate(zip(centers, sigmas, strict=True)):
            if center is not None and sigma is not None:
                low, high = self.y(center - width * sigma), self.y(center + width * sigma)
                parts.append(f"M{self.axis.edge(at)} {low}H{self.axis.edge(at + 1)}V{high}H{self.axis.edge(at)}z")
        return "".join(parts)


def field(rows: Sequence[Any], name: str) -> list[Any]:
    """Of rows that may be None."""
    return [None if row is None else getattr(row, name) for row in rows]


class HeatMap(NamedTuple):
    rows: list[tuple[str, dict[str, str]]]  # each column with a path for each shade
    others: list[str]


def heat_map(axis: Axis, heats: Sequence[Heat]) -> HeatMap:
    """The columns that have been in alert most, and most lately, and then those that have moved most."""
    weight: dict[str, float] = defaultdict(float)
    for age, heat in enumerate(reversed(heats)):
        for name, (status, psi) in heat.items():
            weight[name] += ((1000 if age else 1e6) * (status == "alert") + min(psi or 0, 1)) / (1 + age)
    ranked, rows = sorted(weight, key=lambda name: (-weight[name], name)), []
    for name in ranked[:_HEAT_COLUMNS]:
        paths: dict[str, str] = defaultdict(str)
        for shade, left, width, _ in axis.runs(_shade(*heat.get(name, ("not_evaluated", None))) for heat in heats):
            paths[shade] += f"M{left} 0h{width}v15h-{width}z"
        rows.append((name, dict(paths)))
    return HeatMap(rows, sorted(ranked[_HEAT_COLUMNS:]))


def _shade(status: str, psi: float | None) -> str:
    return status if status in ("alert", "not_evaluated") else f"psi{bisect_left(_PSI_STEPS, psi or 0)}"


class Bar(NamedTuple):
    label: str
    usual: float
    now: float


def distribution(reference: Reference, profile: Profile, name: str) -> list[Bar]:
    """Each side's share of rows by level, or in equal steps over what either holds."""
    position = reference.schema.index[name]
    column, sides = reference.schema.columns[position], (reference.profile, profile)
    sketches = [side.sketches[position] for side in sides]
    values = np.unique(np.concatenate([sketch.values for sketch in sketches]))
    counts: list[Any]
    if not column.numeric:
        labels = [] if column.role == "identifier" else column.levels[:10]
        bins = [side.counts[0, reference.schema.bins(position)] for side in sides]
        counts = [[*row[: len(labels)], row[len(labels) : -1].sum(), row[-1]] for row in bins]
        labels = [*labels, "(rare)", "(new)"]
    elif len(values) <= _BARS // 2:
        labels = list(map(number, values))
        counts = [np.diff(s.cdf(values)[1], prepend=0) * s.count if s.count else 0 * values for s in sketches]
    else:
        ends = np.array([sketch.quantile([0.005, 0.995]) for sketch in sketches if sketch.count])
        edges = np.linspace(ends.min(), ends.max(), _BARS + 1)[1:-1]
        if len(values) < 100 and (values % 1 == 0).all():  # whole numbers in uneven steps would look like a comb
            edges = np.arange(edges[0] // 1, ends.max(), math.ceil((edges[1] - edges[0]) or 1))
        labels = [*(f"≤{number(edge)}" for edge in edges), "more"]
        counts = [
            np.diff(s.cdf(edges)[1], prepend=0, append=1) * s.count if s.count else np.zeros(len(labels))
            for s in sketches
        ]
    shares = [
        np.append(row, side.missing[0, position] + side.nonfinite[0, position]) / max(side.seen[0, position], 1)
        for row, side in zip(counts, sides, strict=True)
    ]
    bars = map(Bar, [*labels, "(missing)"], *(side.tolist() for side in shares))
    return [bar for bar in bars if bar.usual or bar.now or not bar.label.startswith("(")]
