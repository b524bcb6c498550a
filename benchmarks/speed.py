"""Times Driftloop beside NannyML, Evidently and whylogs on the same data: python -m benchmarks.speed [CASE ...]

  small, medium, wide, large   compare two tables that are already in memory
  window                       monitor one window of a million rows in PostgreSQL
  catch_up                     fit a baseline and monitor 112 days, as a whole process

In each case every tool gets a process of its own, one untimed warm-up on a small input, and the same number of timed
repeats. A time is their median, with their range. All the cases together take about 15 minutes on two cores.
"""

import os
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import psycopg2

from benchmarks import logs
from benchmarks.agreement import OUR_TOLERANCE, PEER_TOLERANCE, ExactAnswers
from benchmarks.harness import argument_parser, postgres_server, print_header, print_row, scratch_folder
from benchmarks.jobs import run_job
from benchmarks.tables import daily_log, feature_table
from benchmarks.timing import format_ratio, format_seconds, time_phases, total
from tests import postgres
from tests.support import REFERENCE_DAYS, cli, day, write


class Shape(NamedTuple):
    """The size of the two tables in a comparison."""

    rows: int
    reference_rows: int
    columns: int


SHAPES = {
    "small": Shape(rows=1000, reference_rows=100_000, columns=50),
    "medium": Shape(rows=50_000, reference_rows=100_000, columns=50),
    "wide": Shape(rows=10_000, reference_rows=10_000, columns=1000),
    "large": Shape(rows=1_000_000, reference_rows=100_000, columns=50),
}
WARM_UP = Shape(rows=2000, reference_rows=2000, columns=10)
WINDOW = Shape(rows=1_000_000, reference_rows=100_000, columns=50)
CATCH_UP_DAYS = 112
# Fewer where the slowest tool takes about a minute.
REPEATS = {"small": 5, "medium": 3, "wide": 2, "large": 2, "window": 2, "catch_up": 3}


class TimingTable:
    """Prints one case's timings, each beside the first, which is Driftloop's."""

    def __init__(self, title, repeats):
        columns = ["Tool", "Pays for fitting the reference", "Median (range)", "Times Driftloop's", "Peak memory"]
        print_header(f"{title}. Repeats: {repeats}.", *columns, "Largest error in any column")
        self._our_seconds = None

    def add(self, tool, seconds, *, fits, result=None, errors=""):
        ratio = format_ratio(seconds, self._our_seconds) if self._our_seconds else ""
        memory = f"{result['peak_mb']:,} MB" if result else ""
        print_row(tool, "yes" if fits else "no", format_seconds(seconds), ratio, memory, errors)
        self._our_seconds = self._our_seconds or seconds


def shrink(shape, scale):
    """A smaller shape, for trying the benchmark out. No size goes below the warm-up's."""
    if scale == 1:
        return shape
    return Shape(*(max(round(size * scale), least) for size, least in zip(shape, WARM_UP, strict=True)))


def save_tables(folder, name, shape):
    """Write a reference and a current table in which one column has moved. Returns their paths and exact answers."""
    reference = feature_table(shape.reference_rows, shape.columns)
    current = feature_table(shape.rows, shape.columns, seed=1, shift=0.3)
    paths = [folder / f"{name}_reference.parquet", folder / f"{name}_current.parquet"]
    reference.to_parquet(paths[0])
    current.to_parquet(paths[1])
    return paths, ExactAnswers(reference, current)


def compare(folder, shape, repeats):
    """Univariate drift between two tables. Memory includes the tables."""
    warm_up_paths, _ = save_tables(folder, "warm_up", WARM_UP)
    paths, exact = save_tables(folder, "timed", shape)
    arguments = {"warm_up_paths": warm_up_paths, "paths": paths, "repeats": repeats}
    title = f"Comparing {shape.rows:,} x {shape.columns:,} with a reference of {shape.reference_rows:,} rows"
    table = TimingTable(title, repeats)

    def add(label, tool, phases, *, fits=True, **options):
        result = run_job(tool, "compare", **arguments, **options)
        errors = exact.check(label, result["answers"], OUR_TOLERANCE if tool == "driftloop" else PEER_TOLERANCE)
        table.add(label, total(result["seconds"], *phases), fits=fits, result=result, errors=errors)
        return result

    add("Driftloop, from pandas", "driftloop", ["compare"], library="pandas")
    add("Driftloop, from Arrow", "driftloop", ["compare"], library="arrow")
    nannyml = add("NannyML, fit and calculate", "nannyml", ["fit", "calculate"])
    table.add("NannyML, calculate alone", nannyml["seconds"]["calculate"], fits=False)
    add("Evidently's drift preset", "evidently", ["compare"])
    add("whylogs, which only profiles the current table", "whylogs", ["profile"], fits=False)


def load_window(url, table, shape):
    """Fill a table with a reference period and one more day. Returns that day's exact answers."""
    reference = daily_log(0, REFERENCE_DAYS, shape.reference_rows // REFERENCE_DAYS, shape.columns)
    current = daily_log(REFERENCE_DAYS, 1, shape.rows, shape.columns)
    postgres.load(url, table, reference)
    postgres.load(url, table, current)
    postgres.execute(url, f"CREATE INDEX ON {table} (ts)")
    postgres.execute(url, f"VACUUM ANALYZE {table}")
    return ExactAnswers(reference.drop(columns="ts"), current)


def time_bare_copy(url, repeats):
    """The seconds that PostgreSQL takes just to send the window, which no tool can beat."""

    def copy(stopwatch, table):
        query = f"COPY (SELECT * FROM {table} WHERE ts >= '{day(REFERENCE_DAYS)}') TO STDOUT (FORMAT binary)"
        with closing(psycopg2.connect(url)) as connection, Path(os.devnull).open("wb") as sink, stopwatch.phase("copy"):
            connection.cursor().copy_expert(query, sink)

    seconds, _ = time_phases(copy, "warm_up", "log", repeats)
    return seconds["copy"]


def window(folder, shape, repeats):
    """One window read from PostgreSQL. Driftloop also evaluates it, and writes to the store and MLflow."""
    with postgres_server() as server:
        url = server.new_database()
        load_window(url, "warm_up", WARM_UP)
        exact = load_window(url, "log", shape)
        monitors = {
            name: write(folder / name, source={"url_env": "WAREHOUSE", "table": name, "timestamp": "ts"})
            for name in ("warm_up", "log")
        }
        driftloop = run_job(
            "driftloop",
            "window",
            environment={"WAREHOUSE": url, "DRIFTLOOP_STORE_URL": url},
            warm_up_path=monitors["warm_up"],
            path=monitors["log"],
            repeats=repeats,
        )
        nannyml = run_job("nannyml", "window", url=url, reference_end=day(REFERENCE_DAYS), repeats=repeats)
        copy_seconds = time_bare_copy(url, repeats)
        [(profile_bytes,)] = postgres.execute(url, "SELECT MAX(LENGTH(profile)) FROM driftloop.profiles")

    title = f"One window of {shape.rows:,} x {shape.columns} from PostgreSQL"
    our_errors = exact.check("Driftloop", driftloop["answers"], OUR_TOLERANCE)
    nannyml_errors = exact.check("NannyML", nannyml["answers"], PEER_TOLERANCE)
    table = TimingTable(title, repeats)
    table.add("Driftloop", driftloop["seconds"]["window"], fits=False, result=driftloop, errors=our_errors)
    seconds = total(nannyml["seconds"], "read", "calculate")
    table.add("pandas.read_sql and NannyML", seconds, fits=False, result=nannyml, errors=nannyml_errors)
    table.add("NannyML, without the reading", nannyml["seconds"]["calculate"], fits=False)
    table.add("A bare binary COPY", copy_seconds, fits=False)
    table = TimingTable(f"{title}, and its reference of {shape.reference_rows:,} rows", repeats)
    table.add("Driftloop", total(driftloop["seconds"], "fit", "window"), fits=True)
    table.add("pandas.read_sql and NannyML", total(nannyml["seconds"], "fit", "read", "calculate"), fits=True)
    print(f"\nThe stored profile is {profile_bytes / 1000:.0f} KB.")


class CatchUp(NamedTuple):
    """A simulated log on disk, with its monitor."""

    monitor_path: Path
    log: logs.SimulatedLog


def save_catch_up(folder, background, days):
    log = logs.generate(background, quiet_days=days, changed_days=0)
    return CatchUp(logs.write(folder, log), log)


def catch_up(folder, days, repeats):
    """Whole processes, imports included. Driftloop also creates its store and MLflow's, and writes every result."""
    warm_up = save_catch_up(folder / "warm_up", "small", days=3)
    timed = save_catch_up(folder / "timed", "weekly", days)

    def run_both(stopwatch, case):
        with scratch_folder(), stopwatch.phase("driftloop"):
            process = cli("run", case.monitor_path, "--until", case.log.until)
        if process.returncode:
            raise SystemExit(process.stderr)
        path = case.monitor_path.with_name(logs.LOG_FILE)
        with stopwatch.phase("nannyml"):
            nannyml = run_job("nannyml", "catch_up", path=path, reference_end=f"{case.log.reference_end:%F}")
        stopwatch.seconds["nannyml without fit"].append(stopwatch.seconds["nannyml"][-1] - nannyml["fit_seconds"])

    seconds, _ = time_phases(run_both, warm_up, timed, repeats)
    table = TimingTable(f"A baseline and {days} daily windows, as a whole process", repeats)
    table.add("Driftloop", seconds["driftloop"], fits=True)
    table.add("NannyML's univariate, reconstruction, performance and CBPE", seconds["nannyml"], fits=True)
    table.add("The same, less the time in `fit`", seconds["nannyml without fit"], fits=False)


def main():
    parser = argument_parser(__doc__, REPEATS, "cases")
    parser.add_argument("--repeats", type=int, help="for every tool in every case, in place of each case's own number")
    parser.add_argument("--scale", type=float, default=1, help="shrinks the data, for a quick trial")
    options = parser.parse_args()
    for case in options.cases:
        repeats = options.repeats or REPEATS[case]
        with scratch_folder() as folder:
            if case == "catch_up":
                catch_up(folder, max(round(CATCH_UP_DAYS * options.scale), 3), repeats)
            elif case == "window":
                window(folder, shrink(WINDOW, options.scale), repeats)
            else:
                compare(folder, shrink(SHAPES[case], options.scale), repeats)


if __name__ == "__main__":
    main()
