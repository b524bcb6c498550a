"""Labels charted by the window in which they are learnt, so each is used once and no alarm is ever restated."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from driftloop.core.arrays import Floats, Ints, nanmean, ratio
from driftloop.core.labels import performance
from driftloop.core.labels.tally import Tally
from driftloop.core.labels.target import Target
from driftloop.core.series import Family, Readings, Series

DELAY = "label_delay_hours"
_FAMILIES: dict[str, Family] = {
    "arrived_share": "label",
    "arrived_rank_mean": "label",
    "arrived_unseen_rate": "label",
    "residual": "label",
    "excess_loss": "loss",
}


@dataclass(frozen=True)
class Evidence:
    """Sums of row scores, by segment and score."""

    sums: Floats
    counts: Floats
    delay_hours: float  # summed over the rows
    tally: Tally

    @classmethod
    def of(cls, scores: Floats, members: list[Ints], rows: Ints, delay_hours: float, tally: Tally) -> Self:
        """`scores` has a row for each score and a column for each row of the chunk, of which `rows` count."""
        counted = np.zeros(scores.shape[1], bool)
        counted[rows] = True
        parts = [scores[:, chosen] for chosen in (rows, *(member[counted[member]] for member in members))]
        sums, counts = [np.nansum(part, axis=1) for part in parts], [np.isfinite(part).sum(1) for part in parts]
        return cls(np.array(sums), np.array(counts, float), delay_hours * len(rows), tally)

    def merge(self, other: Self) -> Self:
        sums, counts = self.sums + other.sums, self.counts + other.counts
        return type(self)(sums, counts, self.delay_hours + other.delay_hours, self.tally.merge(other.tally))

    def same(self, other: Self) -> bool:
        """To rounding, which depends on the order in which rows came."""
        return np.array_equal(self.counts, other.counts) and np.allclose(self.sums, other.sums, rtol=1e-9, atol=1e-9)

    def for_storage(self) -> Self:
        return type(self)(self.sums, self.counts, self.delay_hours, self.tally.for_storage())


def declare(target: Target, scores: dict[str, Floats], segments: list[str], members: list[Ints]) -> Iterator[Series]:
    """From the reference rows' scores, in the order that `read` gives."""
    label = target.label or ""
    for segment, rows in zip(segments, [slice(None), *members], strict=True):
        for name, every in scores.items():
            values = every[rows] if np.isfinite(every[rows]).sum() >= 30 else every
            center = float(nanmean(values))
            sd = float(np.sqrt(nanmean((values - center) ** 2, otherwise=0)))
            skew = float(ratio(nanmean((values - center) ** 3, otherwise=0), sd**3, 0))
            kind = name.partition(":")[0]
            family = _FAMILIES.get(kind, "none" if segment else "advisory")
            quiet = bool(segment) or (family == "advisory" and not kind.endswith("_error"))
            if kind in ("arrived_share", "arrived_unseen_rate"):
                side = int(kind == "arrived_unseen_rate")
                yield Series(segment, label, name, family, "share", center, unit=0.1, side=side, quiet=quiet)
            else:
                unit = {"label": sd, "loss": sd / 2}.get(family, 1.0) or 0.1
                yield Series(segment, label, name, family, "mean", center, sd, skew, unit, int(family == "loss"), quiet)
    yield Series("", label, DELAY)
    for metric in performance.metrics(Tally(), target):
        yield Series("", label, f"arrived_{metric.name}", quiet=True)


def read(evidence: Evidence | None, target: Target, width: int) -> Readings:
    if evidence is None:
        return Readings.of(np.full(width, np.nan), 0)
    rows = evidence.counts[0, 0]
    metrics = [metric.value for metric in performance.metrics(evidence.tally, target)]
    return Readings.join([
        Readings.of(ratio(evidence.sums, evidence.counts), evidence.counts),
        Readings.of([float(ratio(evidence.delay_hours, rows)), *metrics], rows),
    ])  # fmt: skip
