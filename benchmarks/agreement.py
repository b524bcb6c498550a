"""Checks that the tools that are timed give the right answers, on every column.

Each tool is held to SciPy's exact values and not to another tool's, since Driftloop and NannyML both approximate.
Answers are {statistic: {column: value}}.
"""

from collections import defaultdict

import pandas as pd
from scipy import stats
from scipy.spatial.distance import jensenshannon

_IN_THE_COLUMNS_UNITS = ("wasserstein", "mean")  # their errors are given in reference standard deviations
OUR_TOLERANCE = 0.002
PEER_TOLERANCE = 0.05  # only shows that the peer did the same work


class ExactAnswers:
    """The statistics of every column of `current` against `reference`."""

    def __init__(self, reference, current):
        self._columns = set(reference)
        self._deviations = reference.std(ddof=0, numeric_only=True)
        self._values = defaultdict(dict)
        for column in reference:
            statistics = _numeric if column in self._deviations else _categorical
            for statistic, value in statistics(reference[column], current[column]).items():
                self._values[statistic][column] = value

    def check(self, tool, answers, tolerance):
        """Stop if a column has no answer or a wrong one. Otherwise, say each statistic's largest error."""
        answered, largest_errors = set(), {}
        for statistic, values in answers.items():
            errors = self._errors(statistic, values)
            if not (errors <= tolerance).all():
                raise SystemExit(f"{tool} has the wrong {statistic}; its errors are\n{errors.to_string()}")
            answered.update(errors.index)
            largest_errors[statistic] = errors.max()
        if unanswered := self._columns - answered:
            raise SystemExit(f"{tool} gave no answer for {', '.join(sorted(unanswered))}")
        return ", ".join(f"{statistic} {error:.1g}" for statistic, error in largest_errors.items())

    def _errors(self, statistic, values):
        """The absolute error in each column that the statistic applies to. It is NaN where there is no answer."""
        exact = pd.Series(self._values[statistic])
        errors = (pd.Series(values, dtype=float).reindex(exact.index) - exact).abs()
        return errors / self._deviations if statistic in _IN_THE_COLUMNS_UNITS else errors


def _numeric(reference, current):
    return {
        "ks": stats.ks_2samp(reference, current, method="asymp").statistic,
        "wasserstein": stats.wasserstein_distance(reference, current),
        "mean": current.mean(),
    }


def _categorical(reference, current):
    shares = pd.concat([side.value_counts(normalize=True) for side in (reference, current)], axis=1).fillna(0)
    reference_shares, current_shares = shares.to_numpy().T
    return {
        "js_distance": jensenshannon(reference_shares, current_shares, base=2),
        "top_share": current_shares.max(),
    }
