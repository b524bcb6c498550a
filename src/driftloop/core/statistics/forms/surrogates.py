"""Small models of one column from others: of the model's output, and of features that other features determine."""

from itertools import combinations

import msgspec
import numpy as np
from scipy.spatial.distance import cdist

from driftloop.core.data.arrays import Bools, Floats, Ints, ratio
from driftloop.core.data.chunk import Chunk
from driftloop.core.profiling.columns.base import Column
from driftloop.core.profiling.columns.numeric import NumericColumn
from driftloop.core.profiling.columns.numeric_bins import OVERFLOW_BINS
from driftloop.core.profiling.reference import Reference
from driftloop.core.statistics.forms.exact_rules import coded_values

_MIN_ROWS = 100  # to fit to
_MIN_MEASURED_ROWS = 10  # a correlation of fewer says nothing
_LAST_BIN = 255  # rarer levels share it
_LAST_BIN_IN_PAIR = 31
_PAIRED_INPUTS = 4  # the strongest few also get a term for each pair of them
_PRIOR_ROWS = 3  # pulls a thinly filled cell towards 0
_BACKFITTING_PASSES = 3
_MAX_SCORE = 2.5  # so that no outlier decides a correlation
_REVERSED, _STRONG = -0.6, 0.8  # correlations
_CHANCE_SIGMAS = 3
# A column that is constant where its inputs imply this much variety, over this many rows, does not follow them.
_MIN_IMPLIED_SD = 0.3  # two classes in even shares have 0.5
_MIN_ROWS_TO_VARY = 200
# In a small window whose values span less than this many of the reference's sds, what varies is too fine to predict.
_MIN_SPREAD = 0.35
_NEIGHBOUR_INPUTS = 6  # with more, a small window has no rows that are alike
_NEIGHBOURS = 3
_MAX_NEIGHBOUR_ROWS = 256  # bounds the table of distances
_HELD_OUT_EVERY = 4  # rows

_OUTPUT_INPUTS = 12  # the most influential features
_MIN_OUTPUT_AGREEMENT = 0.4  # a worse surrogate could not tell wrong rows from a poor fit

# Features that merely correlate may change how they do, which is drift. At this agreement, one determines the other.
_MIN_FEATURE_AGREEMENT = 0.93
_MIN_EXPLAINED = 0.7  # of a feature's variance by a quick fit, for a surrogate to be tried
_FEATURE_INPUTS = 3
_MIN_PARTIAL_CORRELATION = 0.3
_RIDGE = 0.01  # keeps the correlation matrix of identical columns invertible
# These two bound the time to fit, and to measure each window, in a wide table.
_MAX_LEVEL_INPUTS = 20
_MAX_FEATURE_SURROGATES = 12


class Term(msgspec.Struct, frozen=True):
    """A step function of one column's bins, or of two columns'."""

    inputs: list[str]
    steps: Floats  # by cell


class Surrogate(msgspec.Struct, frozen=True):
    """Predicts a column's scores as a sum of terms (a GA2M: Lou, Caruana, Gehrke and Hooker, 2013)."""

    column: str
    terms: list[Term]

    @property
    def inputs(self) -> list[str]:
        """Strongest first."""
        return list(dict.fromkeys(name for term in self.terms for name in term.inputs))

    def agreement(self, reference: Reference, sample: Chunk, rows: Bools) -> float:
        """The correlation, over these rows, of the column with what its inputs imply. NaN if it cannot be told.

        Away from the reference a model may follow its inputs in a way of its own. So where the correlation is weak,
        the column's dependence on its inputs within these rows stands in, if that is stronger.
        """
        actual = _scores(reference, sample, self.column)
        rows = rows & ~np.isnan(actual)
        if rows.sum() < _MIN_MEASURED_ROWS:
            return np.nan
        implied = np.sum([term.steps[_cells(reference, sample, term.inputs)[0]] for term in self.terms], axis=0)
        if not np.ptp(actual[rows]) or not np.ptp(implied[rows]):
            should_vary = implied[rows].std() >= _MIN_IMPLIED_SD and rows.sum() >= _MIN_ROWS_TO_VARY
            return 0.0 if should_vary else np.nan
        correlation = float(np.corrcoef(actual[rows], implied[rows])[0, 1])
        if not _REVERSED < correlation < _STRONG:
            return correlation
        return self._with_dependence(correlation, reference, sample, rows)

    def _with_dependence(self, correlation: float, reference: Reference, sample: Chunk, rows: Bools) -> float:
        """The strongest sign that the column depends on its inputs within these rows. NaN if they are too alike."""
        schema, actual = reference.schema, _scores(reference, sample, self.column)
        is_numeric = isinstance(schema.columns[schema.index[self.column]], NumericColumn)
        if is_numeric and actual[rows].std() < _MIN_SPREAD and rows.sum() < _MIN_ROWS_TO_VARY:
            return np.nan
        names = self.column, *self.inputs[:_NEIGHBOUR_INPUTS]
        values = np.array([coded_values(schema.columns[schema.index[name]], sample)[rows] for name in names])
        column, *inputs = (np.searchsorted(np.sort(each), each) for each in values)
        alone = (_dependence(column, each) for each in inputs[:_PAIRED_INPUTS])
        return max(correlation, _joint_dependence(column, np.array(inputs)), *alone)


def _dependence(ranks: Ints, source: Ints) -> float:
    """How closely any function of the source could correlate with the ranks, after the idea of Chatterjee (2021).

    In the order of the source, the correlation of neighbours estimates the share of variance that it explains.
    """
    deviations = (ranks - ranks.mean())[np.argsort(source, kind="stable")]
    explained = float(deviations[1:] @ deviations[:-1] / (deviations @ deviations))
    by_chance = _CHANCE_SIGMAS / np.sqrt(len(ranks))
    # A square root would make much of what is left by chance, so it counts only where there are rows enough.
    return max(explained, float(np.sqrt(max(explained - by_chance, 0))))


def _joint_dependence(ranks: Ints, inputs: Ints) -> float:
    """The correlation of the ranks with the mean of those of each row's nearest neighbours, by the inputs' ranks.

    Whatever a model does, it gives like rows like outputs.
    """
    ranks, points = ranks[:_MAX_NEIGHBOUR_ROWS], inputs[:, :_MAX_NEIGHBOUR_ROWS].T
    distances = cdist(points, points, "cityblock")
    np.fill_diagonal(distances, np.inf)
    of_neighbours = ranks[np.argpartition(distances, _NEIGHBOURS, axis=1)[:, :_NEIGHBOURS]].mean(1)
    if not np.ptp(ranks) or not np.ptp(of_neighbours):
        return 0.0
    return float(np.corrcoef(ranks, of_neighbours)[0, 1])


def fit_output_surrogate(reference: Reference, sample: Chunk, influence: dict[str, float]) -> list[Surrogate]:
    """A surrogate of the first score, or else of the prediction, if the features explain enough of it."""
    columns = reference.schema.columns
    outputs = [column.name for role in ("score", "prediction") for column in columns if column.role == role]
    strongest = sorted(influence, key=lambda name: -influence[name])[:_OUTPUT_INPUTS]
    inputs = [name for name in strongest if influence[name] > 0]
    if not outputs or not inputs:
        return []
    return _fit(reference, sample, outputs[0], inputs, _MIN_OUTPUT_AGREEMENT)


def fit_feature_surrogates(reference: Reference, sample: Chunk, features: list[Column]) -> list[Surrogate]:
    """A surrogate of each of these features that others of them determine."""
    if len(sample) < _MIN_ROWS or not features:
        return []
    scores = np.array([_scores(reference, sample, column.name) for column in features])
    scores = np.nan_to_num(scores)
    scores = ratio(scores - scores.mean(1, keepdims=True), scores.std(1, keepdims=True), 0)
    inputs_of = _linear_inputs(features, scores) | _level_inputs(features, scores, sample)
    surrogates = []
    for name, inputs in list(inputs_of.items())[:_MAX_FEATURE_SURROGATES]:
        surrogates += _fit(reference, sample, name, inputs, _MIN_FEATURE_AGREEMENT)
    return surrogates


def _linear_inputs(features: list[Column], scores: Floats) -> dict[str, list[str]]:
    """For each feature that a linear regression on the rest explains, those with the largest partial correlations."""
    correlations = scores @ scores.T / scores.shape[1]
    np.fill_diagonal(correlations, 1 + _RIDGE)
    precision = np.linalg.inv(correlations)
    diagonal = np.diag(precision)
    partial = np.abs(precision) / np.sqrt(np.outer(diagonal, diagonal))
    np.fill_diagonal(partial, 0)
    inputs_of = {}
    for target in np.flatnonzero(1 - 1 / diagonal >= _MIN_EXPLAINED):
        strongest = np.argsort(-partial[target])[:_FEATURE_INPUTS]
        if inputs := [features[each].name for each in strongest if partial[target, each] >= _MIN_PARTIAL_CORRELATION]:
            inputs_of[features[target].name] = inputs
    return inputs_of


def _level_inputs(features: list[Column], scores: Floats, sample: Chunk) -> dict[str, list[str]]:
    """For each feature that the levels of another explain, as a city does its country, that other."""
    inputs_of: dict[str, list[str]] = {}
    for source in [column for column in features if not isinstance(column, NumericColumn)][:_MAX_LEVEL_INPUTS]:
        bins = np.minimum(source.bin_rows(sample), _LAST_BIN)
        sums = np.array([np.bincount(bins, row) for row in scores])
        explained = (sums**2 / (np.bincount(bins) + _PRIOR_ROWS)).sum(1) / len(bins)
        for target in np.flatnonzero(explained >= _MIN_EXPLAINED):
            if features[target] is not source:
                inputs_of.setdefault(features[target].name, [source.name])
    return inputs_of


def _fit(reference: Reference, sample: Chunk, column: str, inputs: list[str], min_agreement: float) -> list[Surrogate]:
    """Fit by backfitting. Returns the surrogate only if it agrees that well with rows that were held out."""
    actual = _scores(reference, sample, column)
    is_held_out = np.arange(len(sample)) % _HELD_OUT_EVERY == 0
    is_fitted = ~is_held_out & ~np.isnan(actual)
    if is_fitted.sum() < _MIN_ROWS:
        return []
    groups = [[name] for name in inputs] + [list(pair) for pair in combinations(inputs[:_PAIRED_INPUTS], 2)]
    terms = [Term(group, np.zeros(_cells(reference, sample, group)[1])) for group in groups]
    residual = actual[is_fitted] - actual[is_fitted].mean()
    # The single terms settle first, so that the pairs take only what those cannot explain.
    for term in terms[: len(inputs)] * _BACKFITTING_PASSES + terms[len(inputs) :] * _BACKFITTING_PASSES:
        cells, width = _cells(reference, sample, term.inputs)
        cells = cells[is_fitted]
        step = np.bincount(cells, residual, width) / (np.bincount(cells, minlength=width) + _PRIOR_ROWS)
        term.steps[:] += step
        residual -= step[cells]
    surrogate = Surrogate(column, terms)
    return [surrogate] if surrogate.agreement(reference, sample, is_held_out) >= min_agreement else []


def _scores(reference: Reference, sample: Chunk, name: str) -> Floats:
    """A number's normal score. Levels have no order, so they score 0 and 1 in turn, which splits the rows evenly."""
    position = reference.schema.index[name]
    column = reference.schema.columns[position]
    is_numeric = isinstance(column, NumericColumn)
    by_bin = reference.scores_of(position) if is_numeric else np.arange(column.width) % 2.0
    return column.row_scores(sample, np.clip(by_bin, -_MAX_SCORE, _MAX_SCORE))


def _cells(reference: Reference, sample: Chunk, inputs: list[str]) -> tuple[Ints, int]:
    """Each row's cell in the table of these columns' bins, and the number of cells."""
    last_bin = _LAST_BIN if len(inputs) == 1 else _LAST_BIN_IN_PAIR
    cells, width = np.zeros(len(sample), np.int64), 1
    for name in inputs:
        column = reference.schema.columns[reference.schema.index[name]]
        bins, missing_bin = column.bin_rows(sample), column.width
        if isinstance(column, NumericColumn):  # beyond the reference's range, its nearest values stand in
            inner_bins = column.width - 2 * OVERFLOW_BINS
            missing_bin = max(inner_bins, 1)
            bins = np.where(bins == column.width, missing_bin, np.clip(bins - OVERFLOW_BINS, 0, missing_bin - 1))
            if missing_bin > last_bin:
                bins, missing_bin = bins * last_bin // missing_bin, last_bin
        size = min(missing_bin, last_bin) + 1
        cells, width = cells * size + np.minimum(bins, last_bin), width * size
    return cells, width
