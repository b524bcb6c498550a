"""Writes a store that has been in use, with a released version: python -m tests.stores.in_use NAME SOURCE_FOLDER

It has incidents, responses, a promotion and sent messages, and is saved for both SQLite and Postgres.
"""

import gzip
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from tests import postgres as pg
from tests.notify.support import NOTIFY, webhook
from tests.support import TRAINER, between, cli, day, write

FOLDER = Path(__file__).parent / "in_use"
ROWS_PER_DAY = 300
PROMOTION_DAY = 34
LAST_DAY = 45  # of the saved store. The fault that is open then ends a day later.
DAYS = 50


def monitor(folder):
    """Write the monitor and its log, and return the monitor's path. The log uses no random generator."""
    row = np.arange(DAYS * ROWS_PER_DAY)
    a, b, heat, chance = (np.sin(row * row * step) for step in (0.731, 1.913, 2.377, 3.079))
    frame = pd.DataFrame({"ts": day(0) + pd.to_timedelta(row * (86_400 // ROWS_PER_DAY), unit="s")})
    frame["a"], frame["b"] = a.round(3), b.round(3)
    frame["heat"] = np.where(between(frame, 15, 17) | between(frame, 43, 46), np.nan, heat.round(2))
    frame.loc[between(frame, 20), "heat"] += 1
    frame["score"] = expit(3 * a + np.where(between(frame, PROMOTION_DAY), -3, 3) * b).round(4)
    frame["prediction"] = (frame["score"] >= 0.5).astype(int)
    uniform = np.arcsin(chance) / np.pi + 0.5
    frame["label"] = (uniform < expit(3 * a + np.where(between(frame, 30), -3, 3) * b)).astype(int)
    frame["label_ts"] = frame["ts"] + pd.Timedelta(days=1)
    reference = {"start": f"{day(0):%F}", "end": f"{day(14):%F}"}
    path = write(folder, frame, reference=reference, notify=NOTIFY, retrain={"trainer": "train.py:train"})
    (path.parent / "train.py").write_text(TRAINER)
    return path


def use(path, environment):
    """Run the monitor, and answer it, as a person would. The command line is all that every version has in common."""

    def command(name, *arguments):
        done = cli(name, path, *arguments, env=environment)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def run_until(number):
        print(command("run", "--until", f"{day(number):%F}"))

    def respond(response, note):
        incidents = json.loads(command("export", "incidents", "--format", "json"))
        command(response, incidents[-1]["incident_id"], "--note", note)

    run_until(16)
    respond("acknowledge", "the sensor is down")
    run_until(27)
    respond("accept", "a new sensor")
    run_until(PROMOTION_DAY)
    command("approve")
    run_until(LAST_DAY)
    respond("acknowledge", "it is down again")


def save_stores(name, source_folder):
    def write_store(scratch, **variables):
        with webhook() as (first, _), webhook() as (second, _):
            variables |= {"PYTHONPATH": source_folder, "DRIFTLOOP_HOME": scratch, "DRIFT_NOTIFY": f"{first} {second}"}
            unset = ("DRIFTLOOP_STORE_URL", "MLFLOW_TRACKING_URI")
            use(monitor(scratch), {key: value for key, value in os.environ.items() if key not in unset} | variables)

    def save(kind, dump):
        with (FOLDER / f"{name}.{kind}.sql.gz").open("xb") as file:
            file.write(gzip.compress(dump.encode(), mtime=0))

    with tempfile.TemporaryDirectory() as scratch:
        write_store(scratch)
        with closing(sqlite3.connect(Path(scratch) / "store.db")) as connection:
            save("sqlite", "\n".join(connection.iterdump()))
    with tempfile.TemporaryDirectory() as scratch, pg.Server(pg.find()) as server:
        url = server.new_database()
        write_store(scratch, DRIFTLOOP_STORE_URL=url)
        dump = subprocess.check_output([server.binaries / "pg_dump", "--inserts", "--no-owner", url], text=True)
        save("postgres", "\n".join(line for line in dump.splitlines() if not line.startswith("\\")))  # psql's own


if __name__ == "__main__":
    save_stores(*sys.argv[1:])
