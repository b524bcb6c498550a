"""How time and memory grow with rows, history, columns and monitors: python -m benchmarks.scale [PART ...]"""

import os
from contextlib import closing
from datetime import timedelta
from functools import partial

import duckdb
import numpy as np
import pandas as pd

from benchmarks.jobs import ROOT, main, row, run, timed
from benchmarks.speed import days
from driftloop.config import load_monitor
from driftloop.pipeline.context import open_context
from driftloop.pipeline.steps.evaluate import evaluate
from driftloop.pipeline.steps.profile import profile
from driftloop.pipeline.steps.validate import validate
from driftloop.report import pages
from driftloop.store import tables
from driftloop.store.database import Database
from driftloop.store.views import VIEWS
from tests import postgres
from tests.support import between, cli, day, judge, logs, write


def memory(folder):
    days(0, 29, 3000).to_parquet(folder / "reference.parquet")
    path, million = write(folder, source={"path": "*.parquet", "timestamp": "ts"}), days(29, 1, 1_000_000)
    run("driftloop", "run", path, day(29))
    for number, files in ((29, 1), (30, 10)):
        million.assign(ts=million["ts"] + timedelta(number - 29)).to_parquet(
            folder / f"{number}.parquet", row_group_size=100_000
        )
        for copy in range(1, files):
            os.link(folder / f"{number}.parquet", folder / f"{number}-{copy}.parquet")
        found = run("driftloop", "run", path, day(number + 1), True)
        row(f"A window of {files}M x 50 from Parquet", f"{found['seconds']:.1f} s", f"{found['memory']} MB")


def pushdown(folder):
    """DuckDB runs inside the process, so the memory is the client's and the engine's together."""
    columns = ", ".join(f"ln(1e-9 + hash(i, {n}) % 1000000007) AS n{n}" for n in range(8))
    columns += ", 'level ' || hash(i, 8) % 20 AS c0, 'level ' || hash(i, 9) % 5 AS c1"
    sizes = dict.fromkeys(range(29), 3000) | {29: 10_000_000, 30: 100_000_000}
    for number, rows in sizes.items():
        ts = f"TIMESTAMPTZ '{day(number)}' + to_microseconds(i % {rows} * {86_400_000_000 // rows}) AS ts"
        query = f"SELECT {ts}, {columns} FROM range({number * 10**9}, {number * 10**9 + rows}) AS t(i)"
        duckdb.execute(f"COPY ({query}) TO '{folder}/{number}.parquet'")
    path = write(folder, source={"path": "*.parquet", "timestamp": "ts", "pushdown": True})
    run("driftloop", "run", path, day(29))
    for number in (29, 30):
        found = run("driftloop", "run", path, day(number + 1), True)
        row(f"{sizes[number]:,} x 10 pushed down to DuckDB", f"{found['seconds']:.1f} s", f"{found['memory']} MB")


def history(folder):
    frame = logs(760, 480)
    for length in (30, 730):
        os.environ["DRIFTLOOP_HOME"] = str(folder / str(length))
        path, end = write(folder, frame[~between(frame, 29 + length)], window="1h"), day(28 + length)
        judge(path, end, read=False)
        with (
            closing(Database(f"sqlite:///{folder / str(length) / 'store.db'}")) as store,
            store.transaction() as connection,
        ):
            connection.execute(tables.windows.update().values(published=True))
        found = [run("driftloop", "run", path, end + timedelta(hours=hour), True)["seconds"] for hour in (1, 2, 3, 4)]
        row(f"The next hour after {length} days", f"{min(found):.2f} s")


def start(folder):
    command = ("run", write(folder, logs(40, 2000)), "--until", f"{day(40):%F}")
    assert cli(*command).returncode == 0
    row("driftloop --help", f"{timed(lambda: cli('--help'), 5)[0]:.2f} s")
    row("A run with nothing due", f"{timed(lambda: cli(*command), 5)[0]:.2f} s")
    (monitors := folder / "monitors").mkdir()
    example = (ROOT / "include/monitors/deliveries.yaml").read_text()
    for number in range(200):
        (monitors / f"{number}.yaml").write_text(example.replace("\nname: deliveries", f"\nname: m{number}"))
    found = run("driftloop", "parse", monitors, AIRFLOW_HOME=folder / "airflow")
    row(f"Parsing {found['dags']} monitors", f"{found['seconds']:.2f} s")


def _year(folder, columns):
    frame = logs(393, 100, flip_from=380)
    noise = np.random.default_rng(0).normal(size=(len(frame), columns - 5)) + 2 * (
        frame[["ts"]] > day(300)
    ).to_numpy() * (np.arange(columns - 5) == 0)
    with open_context(load_monitor(write(folder, frame.join(pd.DataFrame(noise).add_prefix("x"))))) as context:
        profile(context, day(393))
        validate(context)
        evaluate(context)


def views(folder):
    """One monitor's year, copied to thirty."""
    with postgres.Server(postgres.find() or postgres.fetch()) as server:
        os.environ["DRIFTLOOP_STORE_URL"] = url = server.new_database()
        _year(folder, 50)
        for table in (
            t for t in tables.metadata.tables.values() if t.name not in ("profiles", "baselines", "evidence")
        ):
            rest = ", ".join(f'"{column.name}"' for column in table.c if column.name != "monitor")
            copies = f"SELECT 'm' || n, {rest} FROM driftloop.{table.name}, generate_series(1, 29) AS n"
            order = "ORDER BY window_start, n" * ("window_start" in table.c)  # as live monitors would write them
            postgres.execute(url, f"INSERT INTO driftloop.{table.name} (monitor, {rest}) {copies} {order}")
        postgres.execute(url, "ANALYZE")
        for view, (time, *_) in VIEWS.items():
            month = "" if view == "fleet" else f"AND {time} >= '{day(200)}' AND {time} < '{day(230)}'"
            seconds, rows = timed(
                partial(postgres.execute, url, f"SELECT * FROM driftloop.v_{view} WHERE monitor = 'm7' {month}"), 3
            )
            row(f"v_{view}", f"{len(rows):,} rows", f"{1000 * seconds:.0f} ms")
        with closing(Database(url)) as store:
            row("The fleet page, 30 monitors", f"{timed(lambda: pages.fleet(store), 2)[0]:.2f} s")


def wide_pages(folder):
    links = {"root": "", "base": "/x"}
    _year(folder, 500)
    with closing(Database(f"sqlite:///{folder}/store.db")) as store:
        incident = pages.View(store, "demo").incidents[-1]["incident_id"]
        for name, page in {
            "monitor": partial(pages.monitor_page, store, "demo"),
            "column": partial(pages.column_page, store, "demo", "x0", None, "", None),
            "incident": partial(pages.incident_page, store, "demo", incident, True),
        }.items():
            seconds, html = timed(partial(page, **links), 2)
            row(f"The {name} page, 500 columns and a year", f"{seconds:.2f} s", f"{len(html) // 1000} KB")


if __name__ == "__main__":
    main(start, memory, pushdown, history, views, wide_pages)
