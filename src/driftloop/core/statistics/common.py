"""Small calculations that several statistics share."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from driftloop.core.data.arrays import Floats, ratio
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.series import Note

_MAX_NAMED_COLUMNS = 3


def two_sample_size(n: ArrayLike, m: ArrayLike) -> Floats:
    """n m / (n + m): the size of one sample whose mean is as noisy as the difference between two samples' means."""
    n, m = np.asarray(n, float), np.asarray(m, float)
    return ratio(n * m, n + m, 0)


def head(sample: Chunk, rows: int) -> Chunk:
    """A sample's first rows. Samples are in random order, so this is a smaller random sample."""
    return Chunk(sample.table.slice(0, rows))


def attribution(names: Sequence[str], weights: Floats) -> Note:
    """A note of the columns that weigh most: up to three, each with at least half of the largest weight.

    `names` has the column of each weight, and may repeat a column.
    """
    heaviest_first = np.argsort(-np.nan_to_num(weights), kind="stable")
    heavy = heaviest_first[weights[heaviest_first] >= weights[heaviest_first[0]] / 2]
    columns = list(dict.fromkeys(names[index] for index in heavy))[:_MAX_NAMED_COLUMNS]
    return Note(f"mostly in {', '.join(columns)}", columns)
