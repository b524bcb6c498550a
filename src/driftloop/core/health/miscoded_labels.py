"""Rules for labels that vary as they should, but are written differently. Each gives what it found, or None.

They are strict, since the same labels could come from concept drift, and a fault blocks retraining.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, reduce

import numpy as np

from driftloop.core.data.arrays import Floats, ratio
from driftloop.core.data.formatting import format_share
from driftloop.core.health.sentences import format_figure
from driftloop.core.performance.label_counts import LabelCounts
from driftloop.core.performance.label_totals import LabelTotals
from driftloop.core.tasks.base import Task

MIN_ROWS = 20

_RECODED_SHARE = 0.9  # of the labels are of classes that the reference lacked
_FLIPPED_MAX_RARE_SHARE = 0.15  # with more even classes, a flip cannot be told from concept drift
# The class that was common now has at most this many times the share that the rare one had, give or take some sigmas.
_FLIPPED_TOLERANCE, _FLIPPED_SIGMAS = 1.25, 3
_FLIPPED_MAX_EARLIER_SHARE = 0.5  # the rare class has never filled this much of a batch
_RESCALED_MIN_FACTOR = 8  # a holiday or a surge can give a smaller factor, so that is left to count as harm
_RESCALED_MAX_MISMATCH = 1.5  # between the factors of the mean and of the root mean square; outliers part them
_RESCALED_TIMES_WIDEST = 2.5  # as logarithms, the factor is this many times that of any earlier batch


class UsualLabels:
    """The earlier batches that are not known to be broken."""

    def __init__(self, task: Task, batches: Sequence[LabelTotals]) -> None:
        self.task = task
        self._counts = [totals.counts for totals in batches]
        # A few labels can be anything by chance, so small batches show what is usual only if there are no others.
        self.batches = [counts for counts in self._counts if counts.rows[0] >= MIN_ROWS] or self._counts

    @cached_property
    def total(self) -> LabelCounts:
        return reduce(LabelCounts.merge, self._counts)


def recoded(labels: LabelCounts, usual: UsualLabels) -> str | None:
    """New classes have taken over, as when `yes` becomes `Yes`. A binary label then reads as stuck instead."""
    if labels.is_numeric or usual.task.spec.has_positive_class:
        return None
    share = _unseen_share(labels, usual.task)
    if share < _RECODED_SHARE or any(_unseen_share(batch, usual.task) >= _RECODED_SHARE for batch in usual.batches):
        return None
    return f"{format_share(share)} of the labels were of classes that the reference never had"


def flipped(labels: LabelCounts, usual: UsualLabels) -> str | None:
    """Of two classes, the rare one has taken the common one's share."""
    classes = usual.task.encoding.classes
    if len(classes) != 2:
        return None
    commonest = max(classes, key=lambda name: _share(labels, name))
    share, usual_share = _share(labels, commonest), _share(usual.total, commonest)
    mirrored_rows = usual_share * labels.rows[0]
    allowed_rows = _FLIPPED_TOLERANCE * mirrored_rows + _FLIPPED_SIGMAS * np.sqrt(mirrored_rows)
    is_mirrored = labels.rows_without(commonest)[0] <= allowed_rows
    if usual_share > _FLIPPED_MAX_RARE_SHARE or not is_mirrored:
        return None
    if any(_share(batch, commonest) >= _FLIPPED_MAX_EARLIER_SHARE for batch in usual.batches):
        return None
    return f"{format_share(share)} of the labels were {commonest}, which is usually rare: the two classes look swapped"


def rescaled(labels: LabelCounts, usual: UsualLabels) -> str | None:
    """Every label is many times larger or smaller, as in another unit."""
    if not labels.is_numeric:
        return None
    scales, usual_scales = _scales(labels), _scales(usual.total)
    if not (np.isfinite(scales + usual_scales).all() and scales.all() and usual_scales.all()):
        return None
    log_factor, log_factor_of_squares = np.log(scales / usual_scales)
    is_uniform = abs(log_factor - log_factor_of_squares) < np.log(_RESCALED_MAX_MISMATCH)
    if abs(log_factor) < np.log(_RESCALED_MIN_FACTOR) or not is_uniform:
        return None
    earlier = np.array([_scales(batch)[0] for batch in usual.batches])
    earlier_log_factors = np.log(np.maximum(earlier / usual_scales[0], np.finfo(float).tiny))
    if abs(log_factor) < _RESCALED_TIMES_WIDEST * (np.sign(log_factor) * earlier_log_factors).max():
        return None
    factor = format_figure(float(np.exp(abs(log_factor))))
    direction = "larger" if log_factor > 0 else "smaller"
    return f"the labels were about {factor} times {direction} than usual, as if in another unit"


# By the name of its check. The first that applies wins.
MISCODING_RULES: dict[str, Callable[[LabelCounts, UsualLabels], str | None]] = {
    "recoded": recoded,
    "flipped": flipped,
    "rescaled": rescaled,
}


def _share(labels: LabelCounts, value: str) -> float:
    return float(1 - labels.rows_without(value)[0] / labels.rows[0])


def _unseen_share(labels: LabelCounts, task: Task) -> float:
    known = set(task.encoding.classes)
    return float(sum(counts[0] for name, counts in labels.by_value.items() if name not in known) / labels.rows[0])


def _scales(labels: LabelCounts) -> Floats:
    """The labels' mean absolute value, and their root mean square."""
    mean_absolute, mean_square = ratio([labels.absolute, labels.squares], labels.rows[0])
    return np.array([mean_absolute, np.sqrt(mean_square)])
