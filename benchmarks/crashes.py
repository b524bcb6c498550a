"""Kills `driftloop run` at random points, and checks that the next run ends as an undisturbed one does.

python -m benchmarks.crashes [--kills 100] [--postgres]
"""

import multiprocessing
import os
import random
import shutil
import signal
import time
from contextlib import nullcontext
from typing import NamedTuple

from benchmarks.harness import argument_parser, postgres_server, scratch_folder
from driftloop.config import load_monitor
from driftloop.pipeline.context import open_context
from driftloop.pipeline.run import MONITORING_STEPS, RETRAINING_STEPS, run
from tests.notify.support import NOTIFY, webhook
from tests.support import TRAINER, Views, between, day, logs, write

DAYS = 36
# Each run is forked from a process that has imported these, so that kills land in the work and not in the imports.
PRELOADED = [
    *(step.function.partition(":")[0] for step in (*MONITORING_STEPS, *RETRAINING_STEPS)),
    "alembic.command",
    "driftloop.notify.channels",
    "driftloop.quality.generated",
    "driftloop.quality.runner",
    "driftloop.tracking.history",
    "mlflow.sklearn",
    "mlflow.store.tracking.sqlalchemy_store",
    "sklearn.ensemble",
    "tests.support",
]


class FinalState(NamedTuple):
    """What a finished run leaves in the store and the model registry."""

    views: Views
    versions: list[str]
    champion: str


class Trial(NamedTuple):
    """A run that may have been killed, and a second run that finished the work."""

    was_killed: bool
    first_run_seconds: float
    state: FinalState
    message_titles: list[str]


def _run(path, environment, results=None):
    """Run the monitor, in a child process. If given a queue, put the FinalState in it."""
    os.environ |= environment
    with open_context(load_monitor(path)) as context:
        run(context, day(DAYS))
        if results:
            versions = [str(model.version) for model in context.mlflow.tracking.client.search_model_versions()]
            results.put(FinalState(Views(path), versions, context.registry.champion()))


def _create_mlflow(database):
    from driftloop.tracking.client import Tracking

    Tracking(f"sqlite:///{database}")


class Experiment:
    """A log with a data fault and then concept drift, on which a run notifies, retrains and promotes."""

    def __init__(self, folder, server, webhook_url, received):
        self._folder = folder
        self._server = server
        self._webhook_url = webhook_url
        self._received = received
        self._processes = multiprocessing.get_context("forkserver")
        self._processes.set_forkserver_preload(PRELOADED)

        log = logs(DAYS, 300, flip_from=31)
        log.loc[between(log, 29, 30), "heat"] *= 100
        (folder / "train.py").write_text(TRAINER)
        self._path = write(folder, log, retrain={"trainer": "train.py:train", "promote": "auto"}, notify=NOTIFY)
        # MLflow's tables take seconds to create, so each trial gets a copy.
        self._start(_create_mlflow, folder / "mlflow.db").join()

    def trial(self, kill_after=None):
        """From an empty store, kill a run after so many seconds if it is still going, and then run again."""
        environment = self._new_environment()
        self._received.clear()
        started = time.perf_counter()
        first = self._start(_run, self._path, environment)
        first.join(kill_after)
        seconds = time.perf_counter() - started
        first.kill()
        first.join()

        results = self._processes.SimpleQueue()
        second = self._start(_run, self._path, environment, results)
        while second.is_alive() and results.empty():
            time.sleep(0.01)
        assert not results.empty(), f"the run after a kill at {kill_after} s failed"
        state = results.get()
        second.join()
        titles = [message["title"] for message in self._received]
        return Trial(first.exitcode == -signal.SIGKILL, seconds, state, titles)

    def _new_environment(self):
        home = self._folder / "home"
        shutil.rmtree(home, ignore_errors=True)
        home.mkdir()
        shutil.copy(self._folder / "mlflow.db", home)
        return {
            "DRIFTLOOP_HOME": str(home),
            "DRIFTLOOP_STORE_URL": self._server.new_database() if self._server else "",
            NOTIFY["url_env"]: self._webhook_url,
        }

    def _start(self, function, *arguments):
        process = self._processes.Process(target=function, args=arguments)
        process.start()
        return process


def check_kills(experiment, kills_wanted):
    undisturbed = experiment.trial()
    assert (undisturbed.state.versions, undisturbed.state.champion) == (["1"], "1")
    rng = random.Random(0)
    kills = repeated_messages = 0
    while kills < kills_wanted:
        trial = experiment.trial(kill_after=rng.uniform(0, undisturbed.first_run_seconds))
        trial.state.views.assert_same(undisturbed.state.views, Views.NAMES)
        assert (trial.state.versions, trial.state.champion) == (["1"], "1"), trial.state[1:]
        assert set(trial.message_titles) == set(undisturbed.message_titles), trial.message_titles
        repeated_messages += len(trial.message_titles) - len(undisturbed.message_titles)
        if trial.was_killed:
            kills += 1
    print(
        f"{kills} kills in a run of {undisturbed.first_run_seconds:.1f} s: the same rows, one version; "
        f"{repeated_messages} repeated messages"
    )


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--postgres", action="store_true", help="keep the store in PostgreSQL, and not SQLite")
    options = parser.parse_args()
    with (
        postgres_server() if options.postgres else nullcontext() as server,
        scratch_folder() as folder,
        webhook() as (webhook_url, received),
    ):
        check_kills(Experiment(folder, server, webhook_url, received), options.kills)


if __name__ == "__main__":
    main()
