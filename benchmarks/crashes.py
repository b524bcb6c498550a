"""Kills `driftloop run` at random points, and checks that the next run ends as an undisturbed one does.

python -m benchmarks.crashes [--kills 100] [--postgres]
"""

import argparse
import os
import random
import shutil
import signal
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from multiprocessing import get_context
from pathlib import Path

from tests import postgres
from tests.notify.support import NOTIFY, webhook
from tests.support import TRAINER, Views, between, day, logs, write

# Each run is forked from a process that has imported everything, so that kills land in the work.
WARM = [
    "driftloop.pipeline.run",
    "driftloop.pipeline.retraining.challenger",
    "driftloop.pipeline.baselines.fit",
    "driftloop.quality.generated",
]
WARM += ["driftloop.tracking.metrics", "mlflow.sklearn", "mlflow.store.tracking.sqlalchemy_store", "sklearn.ensemble"]
WARM += ["alembic.command", "driftloop.notify", "benchmarks.crashes"]


def _run(path, environment, results=None):
    from driftloop.config import load_monitor
    from driftloop.pipeline.context import open_context
    from driftloop.pipeline.run import run

    os.environ |= environment
    with open_context(load_monitor(path)) as context:
        run(context, day(36))
        if results:
            versions = context.sources.tracking.client.search_model_versions()
            results.put((Views(path), [str(one.version) for one in versions], context.sources.registry.champion()))


def _mlflow(folder):
    from driftloop.tracking.client import Tracking

    Tracking(f"sqlite:///{folder}/mlflow.db")


def main(kills, server, folder, address, received):
    context = get_context("forkserver")
    context.set_forkserver_preload(WARM)
    frame = logs(36, 300, flip_from=32)
    frame.loc[between(frame, 29, 30), "heat"] *= 100
    (folder / "train.py").write_text(TRAINER)
    path = write(folder, frame, retrain={"trainer": "train.py:train", "promote": "auto"}, notify=NOTIFY)
    (made := context.Process(target=_mlflow, args=(folder,))).start()
    made.join()

    def trial(number, kill_after):
        (home := folder / f"home{number}").mkdir()
        shutil.copy(folder / "mlflow.db", home)
        environment = {"DRIFTLOOP_HOME": str(home), "DRIFT_NOTIFY": address, "MLFLOW_TRACKING_URI": ""}
        environment["DRIFTLOOP_STORE_URL"] = server.new_database() if server else ""
        received.clear()
        began, results = time.perf_counter(), context.SimpleQueue()
        (first := context.Process(target=_run, args=(path, environment))).start()
        first.join(kill_after)
        took = time.perf_counter() - began
        first.kill()
        first.join()
        (second := context.Process(target=_run, args=(path, environment, results))).start()
        while second.is_alive() and results.empty():
            time.sleep(0.01)
        assert not results.empty(), f"the run after a kill at {kill_after} s failed"
        found = results.get()
        second.join()
        return first.exitcode == -signal.SIGKILL, took, *found, [message["title"] for message in received]

    _, took, expected, *registry, messages = trial(0, None)
    assert registry == [["1"], "1"]
    rng, accumulator = random.Random(0), Counter()
    while accumulator["kills"] < kills:
        accumulator["trials"] += 1
        killed, _, views, *found, told = trial(accumulator["trials"], rng.uniform(0, took))
        views.assert_same(expected, Views.NAMES)
        assert found == registry, found
        assert set(told) == set(messages), told
        accumulator.update(kills=killed, repeats=len(told) - len(messages))
    print(
        f"{kills} kills in a run of {took:.1f} s: the same rows, one version; {accumulator['repeats']} repeated messages"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--postgres", action="store_true")
    given = parser.parse_args()
    with ExitStack() as stack:
        running = stack.enter_context(postgres.Server(postgres.find() or postgres.fetch())) if given.postgres else None
        main(
            given.kills,
            running,
            Path(stack.enter_context(tempfile.TemporaryDirectory())),
            *stack.enter_context(webhook()),
        )
