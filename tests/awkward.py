"""Columns of awkward shapes, and a short log that has them all."""

import numpy as np
import pandas as pd

from tests.support import between, day, logs

REFERENCE = {"start": f"{day(0):%F}", "end": f"{day(2):%F}"}
# Each draws n values of the reference, or with `now` of a later window.
SHAPES = {
    "shifted": lambda rng, n, now: rng.normal(0.3 * now, 1, n),
    "same": lambda rng, n, now: rng.normal(size=n),
    "heavy": lambda rng, n, now: rng.pareto(1.5, n),
    "counts": lambda rng, n, now: rng.poisson(4 + now, n).astype(float),
    "zeros": lambda rng, n, now: rng.exponential(size=n) * (rng.random(n) < 0.2 + 0.1 * now),
    "far": lambda rng, n, now: rng.normal(1e9 + 500 * now, 1 + now, n),
    "stuck": lambda rng, n, now: np.where(rng.random(n) < 0.6 * now, -7.25, rng.normal(size=n)),
    "outlier": lambda rng, n, now: np.r_[rng.uniform(-2000, 2000, n - 1), 9e7 if now else 0],
}


def awkward():
    frame, rng = logs(3, 6000, delay=0).assign(key=lambda rows: rows.index), np.random.default_rng(0)
    for name, shape in SHAPES.items():
        frame[name] = np.r_[shape(rng, 12_000, 0), shape(rng, 6000, 1)]
    frame["holes"] = rng.choice([np.nan, np.inf, -np.inf, 2, 4, 0], len(frame))
    frame["empty"], frame["flat"], frame["flag"] = np.nan, 3, pd.array(rng.choice([True, False, None], len(frame)))
    frame["huge"] = rng.integers(2**61, 2**62, len(frame))
    frame['Loan "Amt"'] = frame.pop("heat").round(2)
    frame["order"] = rng.geometric(0.002, len(frame)).astype(str)
    frame.loc[between(frame, 2) & (frame.index % 5 == 0), "plan"] = "it's new"
    frame["plan"] = frame["plan"].mask(frame.index % 11 == 0)
    frame["secret"], frame["old"] = rng.lognormal(size=len(frame)), frame["score"] ** 2
    return frame.assign(version=np.where(frame.index > 16_000, "v2", "v1"), revenue=rng.exponential(5, len(frame)))
