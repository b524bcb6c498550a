"""whylogs' side of each benchmark. It only profiles."""

import pandas as pd
import whylogs

from benchmarks.jobs import timed


def compare(reference, current, repeats):
    rows = pd.read_parquet(current)
    seconds, result = timed(lambda: whylogs.log(rows), repeats)
    return {"seconds": seconds, "mean": result.view().get_column("n0").get_metric("distribution").mean.value}
