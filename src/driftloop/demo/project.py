"""Makes the example project, and serves its model to write its logs."""

from datetime import UTC, datetime, time, timedelta
from pathlib import Path

import pandas as pd

from driftloop.demo import simulation
from driftloop.demo.simulation import FEATURES, LABEL
from driftloop.pipeline.onboarding.scaffold import EXAMPLE_MONITOR, copy_files
from driftloop.pipeline.registry import Model
from driftloop.pipeline.user_code import TrainingContext, load_function

_DATA_FOLDER = Path("include/data/deliveries")
_TRAINING_DAYS = 14


class ModelServer:
    """The example's serving system, which scores each day's orders and logs them in a file for that day.

    New logs begin `days` before today, so that they end today and a scheduler finds them fresh.
    """

    def __init__(self, project: Path, days: int = simulation.FIRST_RUN_DAY) -> None:
        self._project = project
        self._logs = project / _DATA_FOLDER / "logs"
        self.today = datetime.combine(datetime.now(UTC).date(), time(), UTC)
        oldest_log = min(self._logs.glob("*.parquet"), default=None)
        if oldest_log is None:
            self._first_midnight = self.today - timedelta(days=days)
        else:
            self._first_midnight = datetime.fromisoformat(oldest_log.stem).replace(tzinfo=UTC)

    def midnight(self, day: int) -> datetime:
        """The start of the day with this number."""
        return self._first_midnight + timedelta(days=day)

    def train_first_model(self) -> Model:
        """Train with the project's own trainer on the days before the logs begin, and save that training set."""
        orders = pd.concat([simulation.orders(day, self.midnight(day)) for day in range(-_TRAINING_DAYS, 0)])
        self._logs.mkdir(parents=True, exist_ok=True)
        orders[[*FEATURES, LABEL]].to_parquet(self._project / _DATA_FOLDER / "training.parquet", index=False)
        train = load_function("include/train.py:train", self._project)
        return train(orders[FEATURES], orders[LABEL], TrainingContext("binary"))

    def days_without_logs(self, until: datetime) -> list[int]:
        day_count = (until - self._first_midnight).days
        return [day for day in range(day_count) if not self._log_file(day).exists()]

    def serve(self, model: Model, version: str, until: datetime) -> None:
        """Score and log the orders of every day before `until` that has no log yet."""
        for day in self.days_without_logs(until):
            orders = simulation.orders(day, self.midnight(day))
            score = model.predict_proba(orders[FEATURES])[:, 1]
            log = orders.assign(score=score, prediction=(score >= 0.5).astype(int), model_version=version)
            log.to_parquet(self._log_file(day), index=False)

    def _log_file(self, day: int) -> Path:
        return self._logs / f"{self.midnight(day):%F}.parquet"


def create_example(directory: Path) -> Path:
    """Make a project with the example monitor and its logs. Returns the monitor's path."""
    copy_files(directory)
    update_example_logs(directory)
    return directory / EXAMPLE_MONITOR


def update_example_logs(project: Path) -> None:
    """Bring the example's logs up to today, if the project still has the example."""
    server = ModelServer(project)
    if (project / EXAMPLE_MONITOR).exists() and server.days_without_logs(server.today):
        server.serve(server.train_first_model(), "first", server.today)
