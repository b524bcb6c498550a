"""Compares a model version with older ones: on the same windows if they shared any, or else with their last days."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import structs

from driftloop.core.data.arrays import Floats, Ints, ratio
from driftloop.core.health import persistence
from driftloop.core.health.harm import MIN_Z
from driftloop.core.health.measures import shortfall_of
from driftloop.core.health.memory import Batch, Days
from driftloop.core.health.performance import Performance
from driftloop.core.health.standard import Level, Standard
from driftloop.core.performance.label_baseline import LabelBaseline

_MIN_SHARED_WINDOWS = 2  # in just one, the new version may have taken over at noon
_SIDE_BY_SIDE_Z = 4.0
_MIN_SIZE_ON_LIKE_ROWS = 0.5  # nothing but the version can explain a gap between like rows, so a smaller one counts
_HARDER_RATIO = 1.1  # on rows that are this much harder, only the loss can be compared
_TRIAL_DAYS = 9  # a loss that takes longer to show, after a version took all the traffic, may not be its doing
_PREDECESSOR_DAYS = 14
# Two versions were given unlike rows if some group's share of them differs by this much, and by this many sigmas.
_UNLIKE_SHARE, _UNLIKE_Z = 0.03, 4.0


class Comparison(NamedTuple):
    """A version that is worse than older ones, and the days of each side."""

    measure: str
    size: float
    new_days: Days
    old_days: Days


def sums_of(batch: Batch, versions: Collection[str]) -> Floats:
    """Of the batch's rows that these versions served."""
    served = [sums for name, sums in batch.version_sums.items() if name in versions]
    return np.sum(served, axis=0) if served else np.zeros_like(batch.sums)


class VersionComparer:
    """Compares one version with those that came before it."""

    def __init__(self, labels: LabelBaseline, standard: Standard, version: str, older: Collection[str]) -> None:
        self._labels, self._standard = labels, standard
        self._new, self._old = [version], older
        self._measures = ("loss", "recall" if standard.loss_name == "error" else "roc_auc")

    def side_by_side(self, days: Days) -> Comparison | None:
        """On the batches that both served. What the days bring is the same for both, so nothing has to last."""
        shared = [batch for batch in days.batches if _serves(batch, self._new) and _serves(batch, self._old)]
        if len({batch.logged for batch in shared}) < _MIN_SHARED_WINDOWS:
            return None
        new = np.array([sums_of(batch, self._new) for batch in shared])
        old = np.array([sums_of(batch, self._old) for batch in shared])
        # Each batch of the older versions gets the new one's weight, or a ramp-up on a bad day would count against it.
        new_rows, old_rows = Performance(new).rows, Performance(old).rows
        weights = new_rows / old_rows
        effective_rows = new_rows.sum() ** 2 / (weights * new_rows).sum()
        difficulty = self._difficulty(shared, shared)
        standard = self._as_standard(weights @ old, effective_rows, new.sum(0), difficulty)
        min_size = 1.0
        if difficulty is None:  # rows that were dealt out at random do not come in clumps
            standard, min_size = structs.replace(standard, design_effect=1.0), _MIN_SIZE_ON_LIKE_ROWS
        unweighted = self._as_standard(old.sum(0), old_rows.sum(), new.sum(0), difficulty)
        for measure in self._measures:
            shortfall = shortfall_of(measure, standard)(new.sum(0))
            size = min(shortfall.size, shortfall_of(measure, unweighted)(new.sum(0)).size)
            if size >= min_size and shortfall.z >= _SIDE_BY_SIDE_Z:
                return Comparison(measure, float(size), Days(shared), Days(shared))
        return None

    def after_predecessor(self, days: Days) -> Comparison | None:
        """The loss must be lasting, and must have begun with the version."""
        new_days = Days(batch for batch in days.batches if _serves(batch, self._new))
        if not persistence.MIN_DAYS <= len(new_days) <= _TRIAL_DAYS:
            return None
        old_days = self._predecessors_days(days, new_days)
        if len(old_days) < persistence.MIN_DAYS:
            return None
        daily, old = _daily_sums(new_days, self._new), _daily_sums(old_days, self._old)
        difficulty = self._difficulty(new_days.batches, old_days.batches)
        standard = self._as_standard(old.sum(0), Performance(old).rows.sum(), daily.sum(0), difficulty)
        for measure in self._measures:
            shortfall = shortfall_of(measure, standard)
            size = float(shortfall(daily.sum(0)).size)
            began_with_it = shortfall(daily[0]).size >= size / 2 and not shortfall(old[-1]).size >= size / 2
            if size >= 1 and began_with_it and persistence.lasting_days(daily, shortfall, MIN_Z):
                return Comparison(measure, size, new_days, old_days)
        return None

    def _predecessors_days(self, days: Days, new_days: Days) -> Days:
        """The older versions' last days before the new one's first. There are none to use while they still serve."""
        if all(_serves(batch, self._old) for batch in new_days.by_day[-1]):
            return Days([])
        earlier = (batch for batch in days.batches if batch.day < new_days.starts[0] and _serves(batch, self._old))
        return Days(earlier)[-_PREDECESSOR_DAYS:]

    def _as_standard(self, old_sums: Floats, rows: float, new_sums: Floats, difficulty: float | None) -> Standard:
        """The older versions' performance, as the standard for the new one's rows."""
        old = Performance(old_sums)
        standard = structs.replace(self._standard, roc_auc=float(old.roc_auc), recall=float(old.recall))
        if difficulty is None:
            # The estimator reads the model's scores, so it would take a less certain version's rows to be harder.
            return structs.replace(standard, levels={"": (float(old.loss), np.nan, np.nan, float(rows))})
        estimated_difficulty = float(np.fmax(ratio(Performance(new_sums).expected_loss, old.expected_loss), 1))
        if max(difficulty, estimated_difficulty) > _HARDER_RATIO:
            standard = structs.replace(standard, roc_auc=np.nan, recall=np.nan)
        # `allowed_loss` allows for the estimator's difficulty, so only the rest is added here.
        loss = float(old.loss) * max(difficulty / estimated_difficulty, 1)
        level = loss, float(old.expected_loss), float(old.label_variance), float(rows)
        return structs.replace(standard, levels={"": level})

    def _difficulty(self, new_batches: Sequence[Batch], old_batches: Sequence[Batch]) -> float | None:
        """How much harder the new version's rows are, by the column that says so most. None if the rows are alike."""
        new, old = _group_rows(new_batches, self._new), _group_rows(old_batches, self._old)
        columns = _groups_by_column(self._labels)
        if columns and _are_alike(new, old, np.concatenate(columns)):
            return None
        if self._labels.totals is None:
            return 1.0
        usual_losses = np.nan_to_num(Level.of(self._labels.totals.losses.astype(float)).loss)
        difficulties = [1.0]
        for groups in columns:
            new_loss, old_loss = (ratio(rows[groups] @ usual_losses[groups], rows[groups].sum()) for rows in (new, old))
            difficulties.append(float(ratio(new_loss, old_loss)))
        return float(np.nanmax(difficulties))


def _groups_by_column(labels: LabelBaseline) -> list[Ints]:
    """The positions of each column's segments or slices. The version's own say nothing of the rows."""
    segment_levels = labels.reference.schema.segment_levels
    names = [*segment_levels, *(sliced.feature for sliced in labels.slices)]
    sizes = [*map(len, segment_levels.values()), *(len(sliced.names) for sliced in labels.slices)]
    positions = np.split(1 + np.arange(sum(sizes)), np.cumsum(sizes, dtype=int)[:-1])
    version = labels.estimator.target.version
    return [groups for name, groups in zip(names, positions, strict=False) if name != version and len(groups)]


def _are_alike(first: Floats, second: Floats, groups: Ints) -> bool:
    """Given each side's rows by group, do these groups have about the same share of both?"""
    pooled = (first + second)[groups] / (first[0] + second[0])
    gaps = np.abs(first[groups] / first[0] - second[groups] / second[0])
    errors = np.sqrt(np.maximum(pooled * (1 - pooled), 0) * (1 / first[0] + 1 / second[0]))
    return not ((gaps > _UNLIKE_SHARE) & (gaps > _UNLIKE_Z * errors)).any()


def _daily_sums(days: Days, versions: Collection[str]) -> Floats:
    return np.array([sum(sums_of(batch, versions) for batch in batches) for batches in days.by_day])


def _serves(batch: Batch, versions: Collection[str]) -> bool:
    return any(name in versions and Performance(sums).rows for name, sums in batch.version_sums.items())


def _group_rows(batches: Sequence[Batch], versions: Collection[str]) -> Floats:
    served = [part.group_rows for batch in batches for name, part in batch.totals.versions.items() if name in versions]
    return np.asarray(np.sum(served, axis=0))
