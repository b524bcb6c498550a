"""How time and memory grow with rows, history, columns and monitors: python -m benchmarks.scale [PART ...]

  start        the command line with nothing to do, and parsing 200 monitors' DAGs
  memory       windows of 1 and 10 million rows, streamed from Parquet
  pushdown     windows of 10 and 100 million rows, aggregated by DuckDB
  history      the next hourly window after a month, and after two years
  views        the views and the fleet page on PostgreSQL, with 30 monitors and a year
  wide_pages   the pages of a monitor with 500 columns and a year

A time is the median of five repeats after a warm-up, with their range. Each of the huge windows is run once.
"""

import os
from contextlib import closing
from datetime import timedelta
from functools import partial

import duckdb
import numpy as np
import pandas as pd

from benchmarks.harness import argument_parser, postgres_server, print_header, print_row, scratch_folder
from benchmarks.jobs import ROOT, run_job
from benchmarks.tables import daily_log
from benchmarks.timing import format_seconds, time_calls
from driftloop.config import load_monitor
from driftloop.pipeline import environment
from driftloop.pipeline.context import open_context
from driftloop.pipeline.steps.evaluate import evaluate
from driftloop.pipeline.steps.profile import profile
from driftloop.pipeline.steps.validate import validate
from driftloop.queries.history import MonitorHistory
from driftloop.report import pages
from driftloop.report.links import Links
from driftloop.store import tables
from driftloop.store.database import Database
from driftloop.store.views import VIEWS
from tests import postgres
from tests.support import REFERENCE_DAYS, cli, day, evaluate_until, logs, write

REPEATS = 5
SMALL_DAY_ROWS = 3000  # in the reference, and in the warm-up's window
HUGE_DAY = REFERENCE_DAYS + 1
FLEET_SIZE = 30


def report(work, seconds, size=""):
    print_row(work, format_seconds(seconds), size)


def run_cli(*arguments):
    process = cli(*arguments)
    if process.returncode:
        raise SystemExit(process.stderr)


def start(scale):
    folder = environment.home()
    run = partial(run_cli, "run", write(folder, logs(40, 2000)), "--until", f"{day(40):%F}")
    report("driftloop --help", time_calls(partial(run_cli, "--help"), REPEATS)[0])
    report("A run with nothing due", time_calls(run, REPEATS)[0])  # the warm-up does all that is due

    monitors = folder / "monitors"
    monitors.mkdir()
    example = (ROOT / "include/monitors/deliveries.yaml").read_text()
    for number in range(round(200 * scale)):
        (monitors / f"{number}.yaml").write_text(example.replace("\nname: deliveries", f"\nname: m{number}"))
    # A new process each time, since Driftloop's own imports are part of the cost.
    parse = partial(run_job, "driftloop", "parse_dags", {"AIRFLOW_HOME": str(folder / "airflow")}, folder=monitors)
    warm_up, *repeats = [parse() for _ in range(1 + REPEATS)]
    seconds = [result["seconds"][0] for result in repeats]
    report(f"Parsing {warm_up['dags']} monitors, beyond Airflow's import", seconds)


def time_huge_window(work, folder, **source):
    """Fit the baseline in one process. In another, warm up on a small window, and time the day after it."""
    path = write(folder, source={"path": "*.parquet", "timestamp": "ts"} | source)
    run_cli("run", path, "--until", day(REFERENCE_DAYS))
    result = run_job("driftloop", "runs", path=path, warm_up_until=day(HUGE_DAY), untils=[day(HUGE_DAY + 1)])
    report(work, result["seconds"], f"{result['peak_mb']} MB at its peak")


def memory(scale):
    """The larger window is ten links to one file, which the operating system will have cached."""
    rows = daily_log(HUGE_DAY, 1, round(1_000_000 * scale))
    for files in (1, 10):
        with scratch_folder() as folder:
            daily_log(0, HUGE_DAY, SMALL_DAY_ROWS).to_parquet(folder / "earlier.parquet")
            rows.to_parquet(folder / "0.parquet", row_group_size=100_000)
            for number in range(1, files):
                os.link(folder / "0.parquet", folder / f"{number}.parquet")
            time_huge_window(f"A window of {files * len(rows):,} x 50 from Parquet", folder)


def write_day_in_duckdb(folder, number, rows):
    """A day's file of eight numeric and two text columns, which is never held in memory."""
    numbers = [f"ln(1e-9 + hash(i, {index}) % 1000000007) AS n{index}" for index in range(8)]
    texts = ["'level ' || hash(i, 8) % 20 AS c0", "'level ' || hash(i, 9) % 5 AS c1"]
    time = f"TIMESTAMPTZ '{day(number)}' + to_microseconds(i % {rows} * {86_400_000_000 // rows}) AS ts"
    first_row = number * 10**9
    query = f"SELECT {', '.join([time, *numbers, *texts])} FROM range({first_row}, {first_row + rows}) AS t(i)"
    duckdb.execute(f"COPY ({query}) TO '{folder}/{number}.parquet'")


def pushdown(scale):
    """DuckDB runs inside the process, so the memory is the client's and the engine's together."""
    for rows in (round(10_000_000 * scale), round(100_000_000 * scale)):
        with scratch_folder() as folder:
            for number in range(HUGE_DAY):
                write_day_in_duckdb(folder, number, SMALL_DAY_ROWS)
            write_day_in_duckdb(folder, HUGE_DAY, rows)
            time_huge_window(f"A window of {rows:,} x 10, pushed down to DuckDB", folder, pushdown=True)


def history(scale):
    for days in (max(round(30 * scale), 1), max(round(730 * scale), 2)):
        end = day(REFERENCE_DAYS)  # the history is moved back to end here, since a run's clock cannot be in the future
        log = logs(REFERENCE_DAYS + days + 1, 480)
        log[["ts", "label_ts"]] -= timedelta(days=days)
        reference = {"start": f"{day(-days):%F}", "end": f"{day(REFERENCE_DAYS - days):%F}"}
        with scratch_folder() as folder:
            path = write(folder, log, window="1h", reference=reference)
            evaluate_until(path, end, read=False)
            # So that the next run does not have the whole history to send to MLflow.
            with closing(Database(environment.store_url())) as database, database.transaction() as connection:
                connection.execute(tables.windows.update().values(published=True))
            warm_up, *hours = [end + timedelta(hours=hour) for hour in range(1, REPEATS + 2)]
            result = run_job("driftloop", "runs", path=path, warm_up_until=warm_up, untils=hours)
        report(f"The next hourly window after {days} days", result["seconds"])


def monitor_a_year(columns):
    """Fill the store with a year of daily windows, in which one feature shifts and then the concept does."""
    days = REFERENCE_DAYS + 365
    log = logs(days, 100, flip_from=380)
    noise = np.random.default_rng(0).normal(size=(len(log), max(columns - 5, 1)))  # the log has five features already
    noise[log["ts"] > day(300), 0] += 2
    path = write(environment.home(), log.join(pd.DataFrame(noise).add_prefix("x")))
    with open_context(load_monitor(path)) as context:
        profile(context, day(days))
        validate(context)
        evaluate(context)


def copy_monitor(url):
    """Copy the store's one monitor to m1, m2 and so on, without the large blobs, which no view reads."""
    for table in tables.metadata.tables.values():
        if table in (tables.profiles, tables.baselines, tables.evidence):
            continue
        columns = ", ".join(f'"{column.name}"' for column in table.c if column.name != "monitor")
        copies = f"SELECT 'm' || n, {columns} FROM driftloop.{table.name}, generate_series(1, {FLEET_SIZE - 1}) AS n"
        if "window_start" in table.c:
            copies += " ORDER BY window_start, n"  # as live monitors would write them
        postgres.execute(url, f"INSERT INTO driftloop.{table.name} (monitor, {columns}) {copies}")
    postgres.execute(url, "ANALYZE")


def views(scale):
    with postgres_server() as server:
        url = os.environ["DRIFTLOOP_STORE_URL"] = server.new_database()
        monitor_a_year(round(50 * scale))
        copy_monitor(url)
        for view, (time_column, *_) in VIEWS.items():
            query = f"SELECT * FROM driftloop.v_{view} WHERE monitor = 'm7'"
            if view != "fleet":  # a month that has an incident, so that its views are not timed empty
                query += f" AND {time_column} >= '{day(290)}' AND {time_column} < '{day(320)}'"
            seconds, rows = time_calls(partial(postgres.execute, url, query), REPEATS)
            report(f"v_{view}, for one monitor and month", seconds, f"{len(rows):,} rows")
        links = dict.fromkeys(["demo", *(f"m{number}" for number in range(1, FLEET_SIZE))], Links("/", "/monitor"))
        with closing(Database(url)) as database:
            seconds, html = time_calls(partial(pages.fleet_page, database, links), REPEATS)
        report(f"The fleet page, with {FLEET_SIZE} monitors", seconds, f"{len(html) // 1000} KB")


def wide_pages(scale):
    columns = round(500 * scale)
    monitor_a_year(columns)
    with closing(Database(environment.store_url())) as database:
        incident_id = MonitorHistory(database, "demo").incidents[-1].incident_id
        renderers = {
            "monitor": partial(pages.monitor_page, database, "demo"),
            "column": partial(pages.column_page, database, "demo", "x0"),
            "incident": partial(pages.incident_page, database, "demo", incident_id, may_edit=True),
        }
        for name, render in renderers.items():
            seconds, html = time_calls(partial(render, links=Links("/", "/monitor")), REPEATS)
            report(f"The {name} page, with {columns} columns and a year", seconds, f"{len(html) // 1000} KB")


PARTS = {part.__name__: part for part in (start, memory, pushdown, history, views, wide_pages)}


def main():
    parser = argument_parser(__doc__, PARTS)
    parser.add_argument("--scale", type=float, default=1, help="shrinks the data, for a quick trial")
    options = parser.parse_args()
    print_header("Scale.", "Work", "Median (range)", "Size")
    for part in options.parts:
        with scratch_folder():
            PARTS[part](options.scale)


if __name__ == "__main__":
    main()
