"""Replays a monitor's history under Driftloop's retraining policy and three simple ones.

It changes nothing outside a temporary folder.
"""

from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from driftloop.core.data.arrays import Floats, Ints
from driftloop.core.data.windows import Window
from driftloop.core.tasks.registry import Loss, task_spec
from driftloop.errors import InputError
from driftloop.pipeline.backtest.dataset import BacktestDataset
from driftloop.pipeline.backtest.simulation import open_simulation
from driftloop.pipeline.context import Progress, silent
from driftloop.pipeline.registry import Model
from driftloop.pipeline.sources import Sources
from driftloop.pipeline.user_code import Trainer, TrainingContext, call_trainer, load_function

# The periodic policy is averaged over this many offsets, so that it gains or loses nothing by lucky timing.
_PHASES = 5

Schedule = set[int]  # the positions of the windows after which a policy retrains


class PolicyResult(NamedTuple):
    """How one retraining policy did."""

    policy: str
    retrains: int
    losses: Floats  # summed in each window


class Backtest(NamedTuple):
    """How each policy did over the same windows."""

    loss: Loss
    windows: list[Window]
    labelled: Ints  # rows in each window
    results: list[PolicyResult]

    def rows(self) -> list[dict[str, Any]]:
        """For each policy: its name, its number of retrains, and its mean loss over all the labelled rows."""
        return [
            {"policy": policy, "retrains": retrains, "loss": float(losses.sum() / self.labelled.sum())}
            for policy, retrains, losses in self.results
        ]


def backtest(
    sources: Sources, until: datetime | None = None, loss: Loss | None = None, progress: Progress = silent
) -> Backtest:
    """Train a first model on the reference, then replay the windows after it under each policy."""
    monitor = sources.monitor
    if not (monitor.retrain and monitor.retrain.trainer and monitor.period):
        raise InputError(
            "a backtest needs retrain.trainer, and a reference with start and end to train the first model on"
        )
    trainer = load_function(monitor.retrain.trainer, monitor.file.parent)
    dataset = BacktestDataset(sources, monitor.period, until)
    loss = loss or monitor.retrain.loss or task_spec(dataset.task_name).prediction_loss

    reference_rows = dataset.labelled_rows(monitor.period, as_of=dataset.windows[0].start)
    if len(reference_rows) == 0:
        raise InputError("no label of the reference had arrived by its end, so there is no first model; lengthen it")
    first_model = _train(dataset, trainer, reference_rows)

    with open_simulation(monitor, dataset, first_model) as simulation:
        windows = progress(dataset.windows, "Replaying", len(dataset.windows))
        losses = [dataset.total_loss(simulation.serve(window), window, loss) for window in windows]
        retrains = simulation.retrain_count

    opportunities = len(dataset.windows) - 1  # a model trained after the last window would never serve
    schedules = [set(), set(range(opportunities)), *_periodic_schedules(retrains, opportunities)]
    never, always, *periodic = _replay_schedules(dataset, schedules, trainer, first_model, loss, progress)
    return Backtest(
        loss=loss,
        windows=dataset.windows,
        labelled=np.array([len(dataset.labelled_rows(window)) for window in dataset.windows]),
        results=[
            PolicyResult("driftloop", retrains, np.array(losses)),
            PolicyResult("never", 0, never),
            PolicyResult("always", opportunities, always),
            PolicyResult("periodic", retrains, np.mean(periodic, axis=0)),
        ],
    )


def _train(dataset: BacktestDataset, trainer: Trainer, rows: Ints) -> Model:
    """Train from scratch, with equal weights."""
    training_context = TrainingContext(dataset.task_name, weights=np.ones(len(rows)))
    return call_trainer(trainer, dataset.data.features_of(rows), dataset.data.labels_of(rows), training_context)


def _periodic_schedules(retrains: int, opportunities: int) -> list[Schedule]:
    """Schedules of this many evenly spaced retrains, one for each phase."""
    offsets = [(phase + 0.5) / _PHASES for phase in range(_PHASES)]
    return [{int((number + offset) * opportunities / retrains) for number in range(retrains)} for offset in offsets]


def _replay_schedules(
    dataset: BacktestDataset,
    schedules: list[Schedule],
    trainer: Trainer,
    first_model: Model,
    loss: Loss,
    progress: Progress,
) -> list[Floats]:
    """Each schedule's loss in each window. A retrain uses the newest labelled rows, over the reference's length.

    Schedules that retrain after the same window share the model, which is trained and run only once.
    """
    training_length = dataset.reference.end - dataset.reference.start
    serving = [first_model] * len(schedules)
    losses = np.zeros((len(schedules), len(dataset.windows)))
    for position, window in enumerate(progress(dataset.windows, "Simple policies", len(dataset.windows))):
        distinct_models = {id(model): model for model in serving}
        loss_by_model = {key: dataset.total_loss(model, window, loss) for key, model in distinct_models.items()}
        losses[:, position] = [loss_by_model[id(model)] for model in serving]

        retraining = [number for number, schedule in enumerate(schedules) if position in schedule]
        training_rows = dataset.newest_labelled_rows(window.end, training_length)
        if retraining and len(training_rows):
            fresh_model = _train(dataset, trainer, training_rows)
            for number in retraining:
                serving[number] = fresh_model
    return list(losses)
