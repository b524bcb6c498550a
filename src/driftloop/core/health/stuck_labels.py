"""Finds a run of labels that all have one value, and that is too long to be chance or a calm spell."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import betaln

from driftloop.core.data.arrays import Bools, Floats, ratio
from driftloop.core.data.windows import Window
from driftloop.core.performance.label_totals import LabelTotals, span_of

# Evidence is minus the logarithm of the chance that a run's labels would all have its value.
_PROOF = 9.0  # 1 in 8,100; each segment has to beat that by the number of segments
_SUSPICION = 7.0  # 1 in 1,100
_TIMES_LONGEST_RUN = 2  # calm spells come in runs, so a fault must also have this many times the evidence of any before
_MIN_RUN_ROWS = 10
MIN_USUAL_BATCHES = 4  # fewer say nothing of how the labels vary
_RECENT_SHARE = 1 / 4  # of the usual batches, which show whether the other values have been dying out
_MIN_VALUE_SHARE = 0.02  # a value that was never seen is still taken to be this common
_MIN_VARIATION = 0.2  # the coefficient of variation of a rare value's share between batches is at least this
_MAX_CORRELATION = 0.99
_CLUMP_SIGMAS = 1.0  # a batch counts for no more other values than this many sigmas above what was expected
_SIZEABLE_SHARE = 1 / 4  # of the mean batch's rows; a much smaller one is often constant by chance
# A batch next to a run is partly broken if it has under this share of the other values expected, by this many sigmas.
_PARTLY_STUCK_SHARE, _PARTLY_STUCK_Z = 0.8, 2


class OtherValues(NamedTuple):
    """How often a segment's labels usually have values other than one."""

    share: float = 0.0
    correlation: float = 0.0  # between two rows of a batch

    def are_lacking(self, rows: float, others: float) -> bool:
        """Is that clearly fewer of them than so many rows should have?"""
        expected = rows * self.share
        sd = np.sqrt(expected * (1 - self.share) * (1 + (rows - 1) * self.correlation))
        return bool(others < _PARTLY_STUCK_SHARE * expected and expected - others > _PARTLY_STUCK_Z * sd)


class Run(NamedTuple):
    """Batches in which every label of one segment has one value."""

    segment: int
    value: str
    logged: Window
    with_edges: Window  # also the batches on either side, if the run seems to begin or end inside them
    other_values: OtherValues
    is_proven: bool
    is_current: bool  # no later batch has another value


class LabelHistory(NamedTuple):
    """Batches of labels in the order of their arrival: the reference's, then the remembered ones."""

    totals: Sequence[LabelTotals]
    is_sound: Bools  # not known to be broken
    first_remembered: int
    first_new: int  # the first that arrived in this window


def suspect_runs(history: LabelHistory) -> list[Run]:
    """The runs that reach into this window's labels and are at least suspect, the strongest of each value first."""
    new = history.totals[history.first_new :]
    values = sorted({value for totals in new for value in totals.counts.sole_values()})
    return [run for value in values for run in _ValueRuns(history, value).suspect()]


def _intraclass_correlation(rows: Floats, hits: Floats) -> Floats:
    """Of two rows of one batch, for each segment, by the method of moments."""
    share, batches = ratio(hits.sum(0), rows.sum(0), 0), (rows > 0).sum(0)
    chi_squared = ratio((hits - rows * share) ** 2, rows * share * (1 - share), 0).sum(0)
    return ratio(chi_squared - (batches - 1), rows.sum(0) - batches, 0)


class _ValueRuns:
    """The runs of one value. Arrays are by batch and segment."""

    def __init__(self, history: LabelHistory, value: str) -> None:
        self._history, self._value = history, value
        self._rows = np.array([totals.counts.rows for totals in history.totals])
        self._others = np.array([totals.counts.rows_without(value) for totals in history.totals])
        self._run_ids = self._number_runs()
        is_constant = self._others == 0
        is_current = is_constant & (self._run_ids >= self._run_ids[history.first_new])
        self._in_run = is_constant & (self._rows > 0)
        self._is_usual = history.is_sound[:, None] & ~is_current & (self._rows > 0)
        self._usual_rows, self._usual_others = self._rows * self._is_usual, self._others * self._is_usual
        self._usual_share = ratio(self._usual_others.sum(0), self._usual_rows.sum(0), 0)

    def suspect(self) -> list[Run]:
        first_new, segments = self._history.first_new, self._rows.shape[1]
        evidence = self._evidence()
        run_evidence = self._sum_within_runs(np.where(self._in_run, evidence, 0))
        usual_evidence = self._sum_within_runs(np.where(self._in_run & self._is_usual, evidence, 0))
        needed = np.maximum(_PROOF + np.log(segments), _TIMES_LONGEST_RUN * usual_evidence.max(0))

        new_evidence = np.where(self._in_run, run_evidence, 0)[first_new:]
        strongest, last_batches = new_evidence.max(0), first_new + new_evidence.argmax(0)
        is_suspect = (strongest >= _SUSPICION) & (self._is_usual.sum(0) >= MIN_USUAL_BATCHES)
        return [
            self._run(segment, last_batches[segment], strongest[segment] >= needed[segment])
            for segment in np.argsort(-strongest, kind="stable").tolist()
            if is_suspect[segment]
        ]

    def _number_runs(self) -> Floats:
        """Batches of one run share a number with the batch before them. No run crosses a gap after the reference."""
        totals, first = self._history.totals, self._history.first_remembered
        breaks = (self._others > 0).astype(float)
        if first and totals[first].logged.start > totals[first - 1].logged.end:
            breaks[first] = 1
        return np.asarray(np.cumsum(breaks, axis=0))

    def _sum_within_runs(self, values: Floats) -> Floats:
        """The running sum of values that are never negative, starting again with each run."""
        running = np.cumsum(values, axis=0)
        starts_run = np.diff(self._run_ids, axis=0, prepend=0) > 0
        return np.asarray(running - np.maximum.accumulate(np.where(starts_run, running - values, 0), axis=0))

    def _evidence(self) -> Floats:
        """Each batch's evidence, should it have no other value.

        Labels come in clumps, so a batch's count is taken as beta-binomial.
        """
        rows, others = self._usual_rows, self._usual_others
        # A clump of other values says nothing of how few there can be, so it counts as an ordinary high count.
        expected = rows * self._usual_share
        others = np.minimum(others, expected + _CLUMP_SIGMAS * np.sqrt(expected) + 1)
        share = np.minimum(self._cautious_share(rows, others), 1 - _MIN_VALUE_SHARE)
        least_correlation = _MIN_VARIATION**2 * np.minimum(share, 1 - share)
        correlation = np.clip(_intraclass_correlation(rows, others), least_correlation, _MAX_CORRELATION)
        concentration = ratio(1, correlation, 2) - 1
        alpha, beta = np.maximum(share * concentration, np.finfo(float).tiny), (1 - share) * concentration
        evidence = np.maximum(betaln(alpha, beta) - betaln(alpha, beta + self._rows), 0)

        # Whatever the fit says, a batch with no other value is no rarer than such batches have been.
        is_sizeable = rows >= _SIZEABLE_SHARE * ratio(rows.sum(0), self._is_usual.sum(0), 0)
        constant_share = ratio((rows * (is_sizeable & (others == 0))).sum(0), rows.sum(0), 1)
        return np.asarray(np.minimum(evidence, -np.log(np.maximum(constant_share, np.finfo(float).tiny))))

    def _cautious_share(self, rows: Floats, others: Floats) -> Floats:
        """The share of other values, less a standard error, or the recent batches' if that is surely lower."""
        later_batches = np.cumsum(self._is_usual[::-1], axis=0)[::-1]
        is_recent = later_batches <= np.maximum(_RECENT_SHARE * later_batches[0], MIN_USUAL_BATCHES)
        count, recent_count = others.sum(0), (others * is_recent).sum(0)
        overall = ratio(count - np.sqrt(count), rows.sum(0), 0)
        recent = ratio(recent_count + np.sqrt(recent_count + 1), (rows * is_recent).sum(0), 0)
        return np.asarray(np.minimum(overall, recent))

    def _run(self, segment: int, last: int, has_proof: bool) -> Run:
        """The segment's run that includes the batch `last`."""
        totals, rows, others = self._history.totals, self._rows[:, segment], self._others[:, segment]
        run_ids = self._run_ids[:, segment]
        batches = np.flatnonzero(self._in_run[:, segment] & (run_ids == run_ids[last])).tolist()
        neighbours = [index for index in (batches[0] - 1, batches[-1] + 1) if 0 <= index < len(totals)]
        correlation = _intraclass_correlation(self._usual_rows[:, segment], self._usual_others[:, segment])
        other_values = OtherValues(float(self._usual_share[segment]), max(float(correlation), 0))
        edges = [
            totals[index].logged
            for index in neighbours
            if index >= self._history.first_remembered and other_values.are_lacking(rows[index], others[index])
        ]
        logged = span_of(totals[index].logged for index in batches)
        return Run(
            segment=segment,
            value=self._value,
            logged=logged,
            with_edges=span_of([logged, *edges]),
            other_values=other_values,
            is_proven=bool(has_proof and rows[batches].sum() >= _MIN_RUN_ROWS),
            is_current=bool(run_ids[-1] == run_ids[last]),
        )
