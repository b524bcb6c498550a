"""Makes the example project, and serves its model to write its logs."""

import shutil
from datetime import UTC, datetime, time, timedelta
from pathlib import Path
from typing import Any

import pandas as pd

import driftloop
from driftloop.demo import world
from driftloop.errors import InputError
from driftloop.pipeline.user_code import TrainingContext, load_function

MONITOR = Path("include/monitors/deliveries.yaml")
_FILES = ("dags/*.py", "plugins/*.py", "include/train.py", str(MONITOR))
_DATA = Path("include/data/deliveries")
_TRAINING_DAYS = 14


def copy_files(directory: Path, *, example: bool = True) -> None:
    """Without the example, the folder may already be a project, whose files are kept."""
    package = Path(driftloop.__file__).parent
    source = package / "project" if (package / "project").is_dir() else package.parent.parent
    files = [path.relative_to(source) for pattern in _FILES for path in source.glob(pattern)]
    if not example:
        files = [name for name in files if name != MONITOR and not (directory / name).exists()]
    if taken := [str(directory / name) for name in files if (directory / name).exists()]:
        raise InputError(f"{taken[0]} exists, and would be overwritten; choose an empty folder")
    try:
        (directory / MONITOR.parent).mkdir(parents=True, exist_ok=True)
        for name in files:
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source / name, directory / name)
    except OSError as error:
        raise InputError(f"cannot write {error.filename}: {error.strerror}; choose another folder") from None


def create(directory: Path) -> Path:
    """Returns the example monitor's path."""
    copy_files(directory)
    write_logs(directory)
    return directory / MONITOR


class Courier:
    """The example's serving system. Its story ends today, so that a scheduler finds the logs fresh."""

    def __init__(self, project: Path, days: int = world.NOTICED_BY) -> None:
        self._project, self._logs = project, project / _DATA / "logs"
        self.today = datetime.combine(datetime.now(UTC).date(), time(), UTC)
        written = sorted(self._logs.glob("*.parquet"))
        self.first_day = (
            datetime.fromisoformat(written[0].stem).replace(tzinfo=UTC) if written else self.today - timedelta(days)
        )

    def day(self, number: int) -> datetime:
        return self.first_day + timedelta(days=number)

    def first_model(self) -> Any:
        history = pd.concat([world.orders(number, self.day(number)) for number in range(-_TRAINING_DAYS, 0)])
        self._logs.mkdir(parents=True, exist_ok=True)
        history[[*world.FEATURES, "late"]].to_parquet(self._logs.parent / "training.parquet", index=False)
        train = load_function("include/train.py:train", self._project)
        return train(history[world.FEATURES], history["late"], TrainingContext("binary"))

    def unserved(self, until: datetime) -> list[int]:
        return [
            n for n in range((until - self.first_day).days) if not (self._logs / f"{self.day(n):%F}.parquet").exists()
        ]

    def serve(self, model: Any, version: str, until: datetime) -> None:
        for number in self.unserved(until):
            frame = world.orders(number, self.day(number))
            score = model.predict_proba(frame[world.FEATURES])[:, 1]
            frame = frame.assign(score=score, prediction=(score >= 0.5).astype(int), model_version=version)
            frame.to_parquet(self._logs / f"{self.day(number):%F}.parquet", index=False)


def write_logs(project: Path) -> None:
    """Bring the example's logs up to today, if the project still has the example."""
    courier = Courier(project)
    if (project / MONITOR).exists() and courier.unserved(courier.today):
        courier.serve(courier.first_model(), "first", courier.today)
