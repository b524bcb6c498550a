"""How many rows with a level that the reference lacks are to be expected, when nothing has changed."""

import numpy as np

from driftloop.core.profiling.columns.categorical import CategoricalColumn
from driftloop.core.statistics.base import WindowData


def efficiency(column: CategoricalColumn) -> float:
    """How precise `column.unseen_chance` is, beside a plain share of as many rows.

    With N1 levels of one row and N2 of two, its variance is in proportion to N1 + 2 N2 (Esty, 1983), and a plain
    share's to N1. One is added to both, for a column that has neither.
    """
    once, twice = np.count_nonzero(column.level_rows == 1), np.count_nonzero(column.level_rows == 2)
    return float((once + 1) / (once + 2 * twice + 1))


def share_in_no_other_window(column: CategoricalColumn, data: WindowData) -> float:
    """For a window of the reference: the share of its rows whose level the rest of the reference lacks.

    These would be unseen if the window came later. Unlike `unseen_chance`, this also holds where a level's rows come
    together, as a customer's do. It is exact if the sample is the whole window.
    """
    if not len(data.sample):
        return 0.0
    codes, levels = data.sample.levels(column.name)
    sampled_rows = np.bincount(codes, minlength=len(levels))
    # Beside the row that shows the level, each of its sampled rows stands for several of the window's.
    window_rows = 1 + (sampled_rows - 1) * data.profile.rows[0] / len(data.sample)
    reference_rows = column.reference_rows_of(levels)
    is_only_here = (reference_rows > 0) & (window_rows >= reference_rows)
    return float(sampled_rows[is_only_here].sum() / len(data.sample))
