"""Trains and runs users' models for the gate and for probation, with no users' code in this process.

A model is passed around as its saved files, and loaded afresh for each use. So what is judged is what would serve.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, TypeVar

from driftloop.config.sections import RetrainConfig
from driftloop.core.data.arrays import Ints
from driftloop.pipeline.context import RunContext
from driftloop.pipeline.registry import SavedModel
from driftloop.pipeline.retraining import jobs
from driftloop.pipeline.retraining.evaluation import ModelData
from driftloop.pipeline.retraining.isolation import Isolation
from driftloop.pipeline.retraining.outputs import Outputs
from driftloop.pipeline.user_code import TrainingContext, UserCodeError, file_of

T = TypeVar("T")


class RunnableModel(NamedTuple):
    """A saved model, and what is needed to run it."""

    saved: SavedModel
    subject: str  # what errors call it, such as "version 3"
    features: list[str]
    code_folder: Path | None = None  # whose files it may import


class ModelRunner:
    """Runs trainers and models, which between them may take `retrain.timeout`. Any failure is a `UserCodeError`."""

    def __init__(self, context: RunContext, settings: RetrainConfig, scratch: Path) -> None:
        self._context = context
        self._trainer_spec = settings.trainer or ""
        self._isolation = Isolation(settings.timeout)
        self._new_folders = (scratch / str(number) for number in count())

    def train(
        self, data: ModelData, rows: Ints, training_context: TrainingContext, champion: SavedModel | None
    ) -> RunnableModel:
        """Call the monitor's trainer on these rows."""
        saved = self._context.registry.place_for_model(next(self._new_folders))
        job = partial(
            jobs.train,
            trainer_spec=self._trainer_spec,
            folder=self._context.monitor.file.parent,
            features=data.features_of(rows),
            labels=data.labels_of(rows),
            context=training_context,
            champion=champion,
            destination=saved,
        )
        self._call(job, "the trainer")
        return RunnableModel(saved, "the challenger", data.features)

    def fetch(self, version: str) -> SavedModel | None:
        """A registered version's files, if they can be had."""
        return self._context.registry.fetch(version, next(self._new_folders))

    def registered(self, version: str, default_features: list[str], *, is_new: bool = False) -> RunnableModel:
        """A registered version, with the features that it names or else the default ones.

        One that is not new may import the files beside the trainer. A new one must load without them, as in serving.
        """
        subject, saved = f"version {version}", self.fetch(version)
        if saved is None:
            raise UserCodeError(f"{subject} could not be downloaded", "Check that it and its files are in MLflow")
        folder = self._context.monitor.file.parent
        trainer_file = file_of(self._trainer_spec, folder) if self._trainer_spec else None
        if trainer_file:
            folder = trainer_file.parent
        code_folder = None if is_new else folder
        names = self._call(partial(jobs.feature_names, saved, subject, code_folder), f"loading {subject}")
        # A model that was fitted to a bare array may have made up names, such as Column_0.
        if not names or not any(self._context.sources.log.locate(name) for name in names):
            names = default_features
        return RunnableModel(saved, subject, names, code_folder)

    def outputs(self, model: RunnableModel, data: ModelData, rows: Ints) -> Outputs:
        """The model's outputs for these rows, each of which has been checked."""
        features, reader = data.features_of(rows, model.features), data.output_reader(model.subject)
        return self._call(partial(jobs.predict, model.saved, features, reader, model.code_folder), model.subject)

    def _call(self, job: Callable[[], T], subject: str) -> T:
        return job() if self._context.registry.is_in_memory else self._isolation.call(job, subject)


@contextmanager
def open_runner(context: RunContext, settings: RetrainConfig) -> Iterator[ModelRunner]:
    """A runner whose models' files are deleted when the block ends."""
    with TemporaryDirectory(prefix="driftloop-") as scratch:
        yield ModelRunner(context, settings, Path(scratch))
