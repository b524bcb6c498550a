"""whylogs' side of each benchmark. It only profiles, so it is given no reference."""

import pandas as pd
import whylogs

from benchmarks.timing import time_phases


def compare(warm_up_paths, paths, repeats):
    def work(stopwatch, table):
        with stopwatch.phase("profile"):
            return whylogs.log(table)

    warm_up, current = pd.read_parquet(warm_up_paths[1]), pd.read_parquet(paths[1])
    seconds, result = time_phases(work, warm_up, current, repeats)
    answers = {"mean": {}, "top_share": {}}
    for name, column in result.view().get_columns().items():
        if pd.api.types.is_numeric_dtype(current[name]):
            answers["mean"][name] = column.get_metric("distribution").mean.value
        else:
            answers["top_share"][name] = column.get_metric("frequent_items").strings[0].est / len(current)
    return {"seconds": seconds, "answers": answers}
