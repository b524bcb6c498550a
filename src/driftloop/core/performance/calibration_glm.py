"""What each row's label and error should be, given its inputs, had the world stayed as in the reference.

Each head is a small generalised linear model: a smooth curve in the model's output, plus an offset and a slope
for each bin of the few features that the output does not account for. It is stored as plain coefficients.
"""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from scipy.special import chdtrc, expit, logit

from driftloop.core.data.arrays import Bools, Floats, Ints, ratio
from driftloop.core.data.chunk import Chunk
from driftloop.core.profiling.schema import ProfileSchema

Link = Literal["logit", "identity", "log"]
_Term = tuple[Ints, Floats, int]  # each row's coefficient, what it is multiplied by, and how many coefficients

_MAX_CONTEXT = 16
_ROWS_PER_FEATURE = 1_000
_MAX_BINS = 50
_LONG = 5_000
_PRIOR_SD = 0.3  # of a bin's coefficient; the curve's are all but free
_FREE = 20.0


class BinnedFeatures:
    """Features' bins for some rows."""

    def __init__(self, schema: ProfileSchema, chunk: Chunk) -> None:
        self._schema, self._chunk = schema, chunk
        self.candidates = [column.name for column in schema.columns if column.role == "feature"]

    def bins(self, name: str, rows: Ints | None = None) -> tuple[Ints, int]:
        """Of all the rows, or of those given; and how many bins there are."""
        column = self._schema.columns[self._schema.index[name]]
        width = min(column.width + 1, _MAX_BINS)
        if rows is None:
            return np.minimum(column.bin_rows(self._chunk), width - 1), width
        if len(rows) < len(self._chunk) / 4 > _LONG and name in self._chunk.names:
            return np.minimum(column.bin_rows(Chunk(self._chunk.table.select([name]).take(rows))), width - 1), width
        return np.minimum(column.bin_rows(self._chunk)[rows], width - 1), width


@dataclass(frozen=True)
class CalibrationGLM:
    link: Link
    probability: bool  # whether the output is one, and so is modelled on its logit
    knots: Floats
    features: list[str]
    coefficients: Floats
    intercept: float

    @classmethod
    def fit(cls, link: Link, output: Floats, chosen: Bools, binned: BinnedFeatures, outcome: Floats) -> Self:
        """`chosen` marks rows where the model picked this head's class."""
        rows = np.flatnonzero(np.isfinite(output) & np.isfinite(outcome))
        seen = output[rows] if len(rows) else np.zeros(1)
        probability = link == "logit" and bool(seen.min() >= 0 and seen.max() <= 1)
        levels = [0, 0.1, 0.3, 0.5, 0.7, 0.9, 1] if len(rows) >= 2_000 else [0, 0.5, 1]
        knots = np.unique(np.quantile(_logit(seen) if probability else seen, levels))
        head = cls(link, probability, knots, [], np.empty(0), 0.0)._solve(output, chosen, binned, outcome, rows)
        residual = (outcome - head.predict(output, chosen, binned))[rows]
        lean = head._lean(output)[rows]
        evidence = {name: _p_value(*binned.bins(name), rows, residual, lean) for name in binned.candidates}
        ranked = sorted(evidence, key=evidence.__getitem__)[: min(_MAX_CONTEXT, len(rows) // _ROWS_PER_FEATURE)]
        features = [name for name in ranked if evidence[name] < 0.01 / len(evidence)]
        if not features:
            return head
        return cls(link, probability, knots, features, np.empty(0), 0.0)._solve(output, chosen, binned, outcome, rows)

    def predict(self, output: Floats, chosen: Bools, binned: BinnedFeatures) -> Floats:
        total, offset = np.where(np.isnan(output), np.nan, self.intercept), 0
        for index, weight, width in self._terms(output, chosen, binned):
            total += self.coefficients[offset + index] * weight
            offset += width
        return np.asarray({"logit": expit, "identity": np.asarray, "log": np.exp}[self.link](total))

    def _position(self, output: Floats) -> Floats:
        """Along the knots: 2.5 is half-way from the third to the fourth."""
        scale = _logit(output) if self.probability else output
        return np.asarray(np.interp(np.nan_to_num(scale), self.knots, np.arange(len(self.knots))))

    def _lean(self, output: Floats) -> Floats:
        """The output from -1 to 1."""
        if self.probability:
            return np.asarray(2 * np.clip(np.nan_to_num(output), 0, 1) - 1)
        return 2 * self._position(output) / max(len(self.knots) - 1, 1) - 1

    def _terms(self, output: Floats, chosen: Bools, binned: BinnedFeatures) -> list[_Term]:
        position, lean, ones = self._position(output), self._lean(output), np.ones(len(output))
        left = position.astype(np.int64)
        along = position - left
        # The first two share the curve's coefficients, so the first takes up none of its own.
        terms = [(left, _FREE * (1 - along), 0), (left + 1, _FREE * along, len(self.knots) + 1)]
        terms.append((chosen.astype(np.int64), ones if len(self.knots) > 2 else _FREE * ones, 2))
        for name in self.features:
            bins, width = binned.bins(name)
            terms += [(bins, ones, width), (bins, lean, width)]
        return terms

    def _solve(self, output: Floats, chosen: Bools, binned: BinnedFeatures, outcome: Floats, rows: Ints) -> Self:
        from scipy.sparse import csr_array
        from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge

        terms, y = self._terms(output, chosen, binned), outcome[rows]
        offsets = np.cumsum([0, *(width for _, _, width in terms)])
        coefficients, mean = np.zeros(offsets[-1]), float(y.mean()) if len(y) else 0.5
        if len(y) < 2 or y.min() == y.max():
            level = {"logit": logit(np.clip(mean, 1e-4, 1 - 1e-4)), "identity": mean, "log": np.log(mean + 1e-300)}
            return type(self)(
                self.link, self.probability, self.knots, self.features, coefficients, float(level[self.link])
            )
        columns = np.column_stack([first + index[rows] for first, (index, _, _) in zip(offsets, terms, strict=False)])
        weights = np.column_stack([weight[rows] for _, weight, _ in terms])
        starts = np.arange(len(rows) + 1) * len(terms)
        design = csr_array(
            (weights.ravel(), columns.ravel().astype(np.int32), starts.astype(np.int32)), (len(rows), offsets[-1])
        )
        if self.link == "logit":
            model = LogisticRegression(C=_PRIOR_SD**2, solver="newton-cholesky").fit(design, y)
        elif self.link == "identity":
            model = Ridge(alpha=y.var() / _PRIOR_SD**2, solver="sparse_cg", tol=1e-8).fit(design, y)
        else:
            model = PoissonRegressor(alpha=1 / (_PRIOR_SD**2 * len(y)), solver="newton-cholesky").fit(design, y / mean)
        intercept = float(np.ravel(model.intercept_)[0]) + (np.log(mean) if self.link == "log" else 0)
        return type(self)(self.link, self.probability, self.knots, self.features, np.ravel(model.coef_), intercept)


def _logit(probability: Floats) -> Floats:
    return np.asarray(logit(np.clip(probability, 1e-4, 1 - 1e-4)))


def _p_value(bins: Ints, width: int, rows: Ints, residual: Floats, lean: Floats) -> float:
    """A score test that residuals have no level or slope within any of a feature's bins."""
    bins = bins[rows]
    filled = np.bincount(bins, minlength=width) >= 30
    statistic = 0.0
    for weighted in (residual, residual * (lean - ratio(np.bincount(bins, lean), np.bincount(bins), 0)[bins])):
        statistic += ratio(np.bincount(bins, weighted, width) ** 2, np.bincount(bins, weighted**2, width), 0)[
            filled
        ].sum()
    return float(chdtrc(max(2 * filled.sum() - 2, 1), statistic))
