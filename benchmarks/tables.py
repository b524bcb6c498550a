"""Tables of random features, of any size, for timings."""

import numpy as np
import pandas as pd

from tests.support import day

# From a standard normal to a bell, a skewed, a discrete and a heavy-tailed column.
_SHAPES = [lambda z: 50 + 10 * z, np.exp, lambda z: np.round(20 + 5 * z), lambda z: z**3]
_LEVELS = np.array([f"level {number}" for number in range(30)])


def feature_table(rows, columns=50, seed=0, shift=0.0):
    """Numeric columns n0, n1, ... and a text column c0, c1, ... for every four. `shift` moves n0, in its own sds."""
    rng = np.random.default_rng(seed)
    table = {}
    for index in range(columns * 4 // 5):
        normal = rng.normal(shift if index == 0 else 0, size=rows)
        table[f"n{index}"] = _SHAPES[index % len(_SHAPES)](normal)
    for index in range(columns // 5):
        table[f"c{index}"] = _LEVELS[rng.geometric(0.25, rows) % len(_LEVELS)]
    return pd.DataFrame(table)


def daily_log(first_day, days, rows_a_day, columns=50):
    """A feature table with a column `ts`, whose rows are spread evenly over these days."""
    frame = feature_table(days * rows_a_day, columns, seed=first_day)
    offsets = pd.to_timedelta(np.arange(len(frame)) * (86_400 / rows_a_day), unit="s").floor("us")
    return frame.assign(ts=day(first_day) + offsets)
