"""Driftloop beside NannyML, Evidently and whylogs, on the same data: python -m benchmarks.speed [PART ...]"""

from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import psycopg2
from pytest import approx

from benchmarks import logs
from benchmarks.jobs import main, row, run, timed
from tests import postgres
from tests.support import cli, day, write


def table(rows, columns=50, seed=0, shift=0.0):
    """Four numeric columns to each text one."""
    rng = np.random.default_rng(seed)
    shapes = [lambda z: 50 + 10 * z, np.exp, lambda z: np.round(20 + 5 * z), lambda z: z**3]
    numbers = {f"n{i}": shapes[i % 4](rng.normal(shift * (i == 0), size=rows)) for i in range(columns * 4 // 5)}
    levels = np.array([f"level {number}" for number in range(30)])
    return pd.DataFrame(numbers | {f"c{i}": levels[rng.geometric(0.25, rows) % 30] for i in range(columns // 5)})


def days(first, count, rows, **options):
    frame = table(count * rows, seed=first, **options)
    return frame.assign(ts=day(first) + pd.to_timedelta(np.arange(len(frame)) * (86_400 / rows), unit="s").floor("us"))


def compare(folder):
    row(
        "Rows x columns",
        "Driftloop, Arrow",
        "pandas",
        "NannyML",
        "Evidently",
        "whylogs",
        "Ratios to those, from pandas",
    )
    for rows, columns, usual in (
        (1000, 50, 100_000),
        (50_000, 50, 100_000),
        (10_000, 1000, 10_000),
        (1_000_000, 50, 100_000),
    ):
        paths = folder / "reference.parquet", folder / "current.parquet"
        table(usual, columns).to_parquet(paths[0])
        table(rows, columns, 1, 0.3).to_parquet(paths[1])
        ours = [run("driftloop", "compare", *paths, 3, library) for library in ("arrow", "pandas")]
        peers = [run(tool, "compare", *paths, 1) for tool in ("nannyml", "evidently", "whylogs")]
        for found in peers:
            for metric, tolerance in {"ks": {"abs": 0.002}, "wasserstein": {"rel": 0.01}, "mean": {}}.items():
                assert metric not in found or ours[0][metric] == approx(found[metric], **tolerance), (metric, found)
        ratios = ", ".join(f"{found['seconds'] / ours[1]['seconds']:.0f}x" for found in peers)
        row(f"{rows:,} x {columns:,}", *(f"{one['seconds']:.3g} s, {one['memory']} MB" for one in ours + peers), ratios)


def window(folder):
    """One window of a million rows from Postgres, through to the store and MLflow."""
    with postgres.Server(postgres.find() or postgres.fetch()) as server:
        url, reference = server.new_database(), days(0, 28, 3572)
        reference.to_parquet(folder / "reference.parquet")
        for frame in (reference, days(28, 1, 3572), days(29, 1, 1_000_000)):
            postgres.load(url, "log", frame)
        postgres.execute(url, "CREATE INDEX ON log (ts)")
        postgres.execute(url, "VACUUM ANALYZE log")
        path = write(folder, source={"url_env": "WAREHOUSE", "table": "log", "timestamp": "ts"})
        places = {"WAREHOUSE": url, "DRIFTLOOP_STORE_URL": url}
        run("driftloop", "run", path, day(29), **places)
        ours = run("driftloop", "run", path, day(30), True, **places)
        query = f"SELECT * FROM log WHERE ts >= '{day(29)}'"
        theirs = run("nannyml", "window", folder / "reference.parquet", url, query)
        with closing(psycopg2.connect(url)) as connection, Path("/dev/null").open("wb") as sink:
            copy = timed(lambda: connection.cursor().copy_expert(f"COPY ({query}) TO STDOUT (FORMAT binary)", sink), 2)[
                0
            ]
        size = postgres.execute(url, "SELECT MAX(LENGTH(profile)) FROM driftloop.profiles")[0][0]
    row("1M x 50 from Postgres", f"{ours['seconds']:.2f} s, {ours['memory']} MB")
    row(
        "read_sql and NannyML",
        f"{theirs['seconds']:.1f} s, {theirs['memory']} MB",
        f"{theirs['seconds'] / ours['seconds']:.1f}x ours",
    )
    row("A bare binary COPY", f"{copy:.2f} s", f"ours is {ours['seconds'] / copy:.1f}x")
    row("Stored profile", f"{size / 1000:.0f} KB")


def catch_up(folder):
    generated = logs.generate("weekly", quiet_days=112, changed_days=0)
    path = logs.write(folder, generated)
    seconds, done = timed(lambda: cli("run", path, "--until", generated.until))
    assert done.returncode == 0, done.stderr
    theirs = run("nannyml", "catch_up", folder / "logs.parquet", f"{generated.reference_end:%F}")
    row(
        "Baseline and 112 days, whole process",
        f"{seconds:.1f} s",
        f"NannyML {theirs['process']:.1f} s",
        f"{theirs['process'] / seconds:.1f}x",
    )


if __name__ == "__main__":
    main(compare, window, catch_up)
