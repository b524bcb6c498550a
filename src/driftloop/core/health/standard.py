"""The performance that a monitor's model is held to. It outlives baselines, and only a person can lower it."""

import math
from typing import NamedTuple, Self

import msgspec
import numpy as np
from msgspec import structs

from driftloop.core.data.arrays import Floats, nanmean, ratio
from driftloop.core.data.windows import Calendar, Window
from driftloop.core.health.memory import batches_of
from driftloop.core.health.performance import Performance, with_class_sums
from driftloop.core.performance.label_baseline import LabelBaseline
from driftloop.core.performance.label_totals import LabelTotals
from driftloop.core.tasks.registry import Loss

LEARNING_DAYS = 7  # that set the standard where the reference cannot: a training table's outputs are too good
# Days that differ by more than chance also come in spells, so that variance counts again, this many times.
_CHANCE_DESIGN_EFFECT, _SPELL_FACTOR = 2.0, 1.0
_BETTER_Z = 2  # a new model raises the standard only if it is this many standard errors better, and not just lucky


class Level(NamedTuple):
    """The standard of one group of rows. The fields are arrays where it stands for several groups."""

    loss: float | Floats
    expected_loss: float | Floats  # the estimator's, against which later rows count as harder
    label_variance: float | Floats
    rows: float | Floats

    @classmethod
    def of(cls, losses: Floats) -> Self:
        """From an array whose last axis is `LossSum`."""
        performance = Performance(losses)
        return cls(performance.loss, performance.expected_loss, performance.label_variance, performance.rows)


StoredLevel = tuple[float, float, float, float]  # the fields of a `Level`


class Standard(msgspec.Struct, frozen=True):
    """How the model did in one period. A figure that the model or the period cannot give is NaN."""

    period: Window
    label: str
    loss_name: Loss
    levels: dict[str, StoredLevel]  # of all rows, which is "", and of each segment
    design_effect: float = 1.0  # how many times more the loss of some days varies than if rows were independent
    roc_auc: float = math.nan
    recall: float = math.nan
    positive_rate: float = math.nan
    mean_score: float = math.nan

    @classmethod
    def of(cls, labels: LabelBaseline, totals: LabelTotals, daily_sums: Floats) -> Self:
        """From a period's totals, and the sums of some or all of its days."""
        estimator, segments = labels.estimator, labels.reference.schema.segments
        losses = totals.losses.astype(float)
        overall = Performance(with_class_sums(estimator.task, losses[0], totals.accumulator))
        return cls(
            period=totals.logged,
            label=estimator.target.label or "",
            loss_name=estimator.loss,
            levels={name: stored_level(losses[index]) for index, name in enumerate(segments)},
            design_effect=_design_effect(_daily_squared_z(daily_sums)),
            roc_auc=float(overall.roc_auc),
            recall=float(overall.recall),
            positive_rate=float(overall.positive_rate),
            mean_score=float(overall.mean_score),
        )

    @classmethod
    def of_expected_metrics(cls, labels: LabelBaseline) -> Self | None:
        """As much as a baseline that has no totals can give. None if it was fitted to a table."""
        overall, windows = labels.expected_metrics.get("", {}), labels.history.windows
        estimator, profile = labels.estimator, labels.reference.profile
        levels = {}
        for segment, rows in zip(labels.reference.schema.segments, profile.rows.tolist(), strict=True):
            metrics = {name: value for name, (value, _) in labels.expected_metrics.get(segment, {}).items()}
            loss = 1 - metrics.get("accuracy", math.nan) if estimator.loss == "error" else metrics.get(estimator.loss)
            if loss is not None and math.isfinite(loss):
                levels[segment] = (loss, loss, math.nan, float(rows))
        if "" not in levels or not windows:
            return None
        has_recall = estimator.task.spec.has_positive_class and "recall" in overall
        return cls(
            period=Window(windows[0].start - labels.hold, windows[-1].end - labels.delay),
            label=estimator.target.label or "",
            loss_name=estimator.loss,
            levels=levels,
            design_effect=_design_effect(_charted_squared_z(labels)),
            roc_auc=overall["roc_auc"][0] if "roc_auc" in overall else math.nan,
            recall=overall["recall"][0] if has_recall else math.nan,
        )

    @property
    def overall(self) -> Level:
        return Level(*self.levels[""])

    def suits(self, labels: LabelBaseline) -> bool:
        """Is it of the same label and the same loss as this baseline?"""
        return (self.label, self.loss_name) == (labels.estimator.target.label, labels.estimator.loss)

    def carried_to(self, fitted: Self, loss_variance: float) -> Self:
        """The standard under a new baseline, whose own is `fitted` and whose rows' loss has that variance.

        A later and clearly better one replaces it. Otherwise only what belongs to the new baseline is taken.
        """
        ours, theirs = self.overall, fitted.overall
        variance = loss_variance * max(self.design_effect, fitted.design_effect) / theirs.rows
        has_less_loss = theirs.loss + _BETTER_Z * math.sqrt(variance) < ours.loss
        # A calm week has a small loss too, but not beside that of a constant guess.
        is_calmer = relative_loss(theirs, self.loss_name) > relative_loss(ours, self.loss_name)
        if fitted.period.end > self.period.end and has_less_loss and not is_calmer:
            return structs.replace(fitted, design_effect=max(self.design_effect, fitted.design_effect))
        levels = dict(fitted.levels)
        for name in levels.keys() & self.levels.keys():
            loss, _, label_variance, rows = self.levels[name]
            levels[name] = loss, float(Level(*fitted.levels[name]).expected_loss), label_variance, rows
        return structs.replace(self, levels=levels)


def standard_under(labels: LabelBaseline, calendar: Calendar, earlier: Standard | None) -> Standard | None:
    """The standard from a new label baseline on, given the one before it. None if it has yet to be learnt."""
    earlier = earlier if earlier and earlier.suits(labels) else None
    if labels.totals is None:
        return earlier or Standard.of_expected_metrics(labels)
    overall = Performance(labels.totals.losses[0].astype(float))
    if not overall.rows:
        return earlier
    days = batches_of(labels.estimator.task, calendar, labels.window_totals)
    fitted = Standard.of(labels, labels.totals, np.array([day.totals.losses[0] for day in days], float))
    if earlier and labels.estimator.fitted_with:  # expected losses mean what they did, so nothing needs carrying
        return structs.replace(earlier, levels=fitted.levels | earlier.levels)
    return earlier.carried_to(fitted, float(overall.loss_variance)) if earlier else fitted


def stored_level(losses: Floats) -> StoredLevel:
    """One group's level, from its `LossSum`s."""
    loss, expected_loss, label_variance, rows = Level.of(losses)
    return float(loss), float(expected_loss), float(label_variance), float(rows)


def relative_loss(level: Level, loss_name: Loss) -> Floats:
    """In proportion to the loss over that of the best constant guess. NaN where the labels cannot say."""
    spread = np.sqrt(level.label_variance) if loss_name == "mae" else level.label_variance
    return ratio(level.loss, spread)


def _design_effect(squared_z: Floats) -> float:
    """The mean squared z of a day's loss, which is 1 for independent rows, with an allowance for spells."""
    between_days = max(float(nanmean(squared_z, otherwise=1.0)), 1.0)
    return between_days + _SPELL_FACTOR * max(between_days - _CHANCE_DESIGN_EFFECT, 0)


def _daily_squared_z(daily_sums: Floats) -> Floats:
    days, whole = Performance(daily_sums), Performance(daily_sums.sum(0))
    return ratio(days.rows * (days.loss - whole.loss) ** 2, whole.loss_variance)


def _charted_squared_z(labels: LabelBaseline) -> Floats:
    """Of the excess loss in each of the reference's windows."""
    position = [series.key for series in labels.series].index(("", labels.estimator.target.label or "", "excess_loss"))
    series, history = labels.series[position], labels.history
    return ratio(history.sizes[:, position] * (history.values[:, position] - series.center) ** 2, series.sd**2)
