"""Inputs with too many columns, levels or segments."""

import resource

import numpy as np
import pandas as pd

from tests.support import cli, evaluate_until, features, logs, write


def compare_with_itself(folder, frame):
    """Run `driftloop compare` with 3 GB of memory and a minute."""

    def cap_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (3 * 2**30, 3 * 2**30))

    frame.to_parquet(folder / "big.parquet")
    arguments = ("compare", "big.parquet", "big.parquet", "--categorical", "x", "--format", "csv")
    return cli(*arguments, cwd=folder, preexec_fn=cap_memory, timeout=60)


def test_too_many_columns_are_refused(tmp_path):
    done = compare_with_itself(tmp_path, pd.DataFrame(np.zeros((2, 6000))).rename(columns=str))
    assert done.returncode == 2, done.stderr
    assert "the limit is 5,000" in done.stderr


def test_too_many_levels_are_pooled(tmp_path):
    levels = (np.arange(1_500_000) // 3 * 7919 % 500_000).astype(str)
    done = compare_with_itself(tmp_path, pd.DataFrame({"x": levels}))
    assert done.returncode == 0, done.stderr
    assert "over 100,000 levels" in done.stdout


def test_too_many_segments_are_cut_to_the_largest_and_it_says_so(tmp_path, caplog):
    frame = features(logs(29, 400)).assign(shop=lambda rows: (rows.index % 400).astype(str))
    views = evaluate_until(write(tmp_path, frame, segments=["shop"], features=["a"]), 29)
    assert views.metrics["segment"].nunique() == 51
    assert "shop has 400 levels" in caplog.text
