"""Harm that is confined to one group of rows: a declared segment, or a slice of a feature."""

from collections.abc import Mapping

import numpy as np

from driftloop.core.data.arrays import Bools, Floats, ratio
from driftloop.core.health import persistence
from driftloop.core.health.measures import Shortfall, ShortfallOf, allowed_loss, loss_shortfall
from driftloop.core.health.memory import Days
from driftloop.core.health.performance import Performance
from driftloop.core.health.sentences import LOSS_NAMES, Wording, format_losses
from driftloop.core.health.standard import Level, Standard
from driftloop.core.performance.label_baseline import LabelBaseline

# Some group is always having a bad week, so it must fall this many times as far as all rows would have to.
_MIN_SEGMENT_SIZE, _MIN_SLICE_SIZE = 2.0, 2.75
_MIN_Z = 4.5  # there are hundreds of groups
_MIN_SLICE_COST = 0.06  # a slice that nobody declared must add this share of the whole loss to be worth a page
_MAX_SHARE = 0.65  # a group with more of the rows than this stands for them all
_UNHARMED_REST_RATIO = 1.1  # the other rows' loss is under this many times their standard's
_MIN_REFERENCE_ROWS = 30  # a group that had fewer is held to what the estimator expects of it
_ESTIMATOR_ONLY = 1e-12  # a level with this loss and expected loss allows just what the estimator expects
_ALLOWED_FROM_SIZE = 0.5  # accepting harm also excuses each group that falls this far short


class GroupStandards:
    """Every group's standard, in the order of `LabelBaseline.groups`.

    Segments have theirs in the `Standard`. Slices change with the baseline, so they are held to its reference.
    """

    def __init__(self, labels: LabelBaseline, standard: Standard, allowances: Mapping[str, float]) -> None:
        """`allowances` multiply the loss of groups whose harm was accepted."""
        self.names = labels.groups
        self._standard, self._reference = standard, labels.totals
        table = np.zeros((len(self.names), len(Level._fields)))
        if labels.totals is not None:
            table[:] = np.column_stack(Level.of(labels.totals.losses.astype(float)))
        for index, name in enumerate(labels.reference.schema.segments):
            table[index] = standard.levels.get(name, table[index])
        self._is_declared = np.arange(len(self.names)) < len(labels.reference.schema.segments)
        self._min_sizes = np.where(self._is_declared, _MIN_SEGMENT_SIZE, _MIN_SLICE_SIZE)
        self._is_known = np.asarray(Level(*table.T).rows) >= _MIN_REFERENCE_ROWS
        optimism = np.fmax(ratio(standard.overall.loss, standard.overall.expected_loss), 1)
        table[~self._is_known] = optimism * _ESTIMATOR_ONLY, _ESTIMATOR_ONLY, np.nan, np.inf
        self._losses = table[:, 0].copy()
        table[:, 0] *= [allowances.get(name, 1.0) for name in self.names] if allowances else 1.0
        self._table = table

    def shortfall_of(self, group: int | slice = slice(None)) -> ShortfallOf:
        """The shortfall of one group's loss, or of every group's."""
        level = Level(*self._table[group].T)

        def shortfall(sums: Floats) -> Shortfall:
            return loss_shortfall(Performance(sums), self._standard, level)

        return shortfall

    def find_confined(self, days: Days) -> tuple[int, int] | None:
        """The group that alone has a lasting rise in its loss, and for how many days that has lasted."""
        runs = persistence.lasting_days(days.group_sums, self.shortfall_of(), _MIN_Z, self._min_sizes)
        if not runs[1:].any():
            return None
        group = self._likeliest(days[-runs[runs > 0].min() :], runs > 0)
        if group is None or not self.is_confined(group, days[-runs[group] :]):
            return None
        return group, int(runs[group])

    def find_explaining(self, days: Days) -> int | None:
        """The group to which these days' rise in the loss of all rows is confined."""
        shortfall = self.shortfall_of()(days.group_sums.sum(0))
        group = self._likeliest(days, (shortfall.size >= self._min_sizes) & (shortfall.z >= _MIN_Z))
        return group if group is not None and self.is_confined(group, days) else None

    def _likeliest(self, days: Days, is_candidate: Bools) -> int | None:
        """The candidate whose excess loss has the greatest likelihood, if every row's loss were as variable."""
        performance = Performance(days.group_sums.sum(0))
        rows = performance.rows
        excess = performance.loss - allowed_loss(performance, Level(*self._table.T))
        is_material = excess * rows >= _MIN_SLICE_COST * performance.loss[0] * rows[0]
        groups = np.flatnonzero(is_candidate & (is_material | self._is_declared) & (rows <= _MAX_SHARE * rows[0]))
        return int(groups[np.nan_to_num(excess * np.sqrt(rows))[groups].argmax()]) if len(groups) else None

    def is_confined(self, group: int, days: Days) -> bool:
        """Are the other rows doing as well as they should?"""
        performance = Performance(days.group_sums.sum(0))
        rows = performance.rows
        total_loss, total_allowed = rows * performance.loss, rows * allowed_loss(performance, Level(*self._table.T))
        rest_ratio = ratio(total_loss[0] - total_loss[group], total_allowed[0] - total_allowed[group])
        return bool(0 <= rest_ratio < _UNHARMED_REST_RATIO)

    def allowances(self, days: Days) -> dict[str, float]:
        """By how much each group that falls short in these days would have to be excused."""
        sums = days.group_sums.sum(0)
        performance = Performance(sums)
        factors = ratio(performance.loss, self._losses)
        factors = np.where(self._is_known, factors, ratio(performance.loss, performance.expected_loss))
        falls_short = self.shortfall_of()(sums).size >= _ALLOWED_FROM_SIZE
        return {self.names[group]: float(factors[group]) for group in np.flatnonzero(falls_short) if group}

    def figures(self, group: int, days: Days, wording: Wording) -> str:
        """The group's loss in these days, beside its standard."""
        standard, name = self._standard, self.names[group]
        performance = Performance(days.group_sums[:, group].sum(0))
        if self._is_known[group]:
            period = self._reference.logged if self._reference and name not in standard.levels else standard.period
            loss, usual = format_losses(standard.loss_name, performance.loss, self._losses[group])
            against = f"against {usual} {wording.calendar.period(period)}"
        else:
            loss, expected = format_losses(standard.loss_name, performance.loss, performance.expected_loss)
            against = f"where these inputs would give {expected}"
        return f"{wording.period(days)} the {LOSS_NAMES[standard.loss_name]} for {name} was {loss}, {against}"
