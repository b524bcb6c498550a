"""Replays a monitor's history under four retraining policies. It changes nothing outside a temporary folder."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import numpy as np

from driftloop.core.data.arrays import Floats, Ints
from driftloop.core.data.settings import Loss
from driftloop.core.data.windows import Window
from driftloop.errors import InputError
from driftloop.pipeline.backtest.dataset import BacktestDataset
from driftloop.pipeline.backtest.simulation import BacktestSimulation
from driftloop.pipeline.context import Progress, silent
from driftloop.pipeline.sources import Sources
from driftloop.pipeline.user_code import TrainingContext, load_function

_PHASES = 5


class Result(NamedTuple):
    policy: str
    retrains: int
    losses: Floats  # summed in each window


class Backtest(NamedTuple):
    loss: Loss
    windows: list[Window]
    labelled: Ints  # rows in each window
    results: list[Result]

    def rows(self) -> list[dict[str, Any]]:
        return [
            {"policy": policy, "retrains": retrains, "loss": float(losses.sum() / self.labelled.sum())}
            for policy, retrains, losses in self.results
        ]


def backtest(
    sources: Sources, until: datetime | None = None, loss: Loss | None = None, progress: Progress = silent
) -> Backtest:
    monitor = sources.monitor
    if not (monitor.retrain and monitor.retrain.trainer and monitor.period):
        raise InputError(
            "a backtest needs retrain.trainer, and a reference with start and end to train the first model on"
        )
    trainer, history = load_function(monitor.retrain.trainer, monitor.file.parent), BacktestDataset(sources, until)
    loss = loss or monitor.retrain.loss or ("mae" if history.target.task == "regression" else "error")
    length, windows = monitor.period.end - monitor.period.start, history.windows

    def train(rows: Ints) -> Any:
        return history.train(trainer, rows, TrainingContext(history.target.task or "", weights=np.ones(len(rows))))

    reference = history.labelled(monitor.period, windows[0].start)
    if not len(reference):
        raise InputError("no label of the reference had arrived by its end, so there is no first model; lengthen it")
    first = train(reference)
    with BacktestSimulation(sources, history, first) as simulation:
        ours = np.array(
            [
                history.loss(simulation.serve(window), window, loss)
                for window in progress(windows, "Replaying", len(windows))
            ]
        )
        retrains = simulation.trainings
    chances = len(windows) - 1  # a model trained after the last window would never serve
    phases = [(phase + 0.5) / _PHASES for phase in range(_PHASES)]
    periodic = [{int((count + phase) * chances / retrains) for count in range(retrains)} for phase in phases]
    never, always, *phased = _scheduled(
        sources, history, [set(), set(range(chances)), *periodic], first, train, length, loss
    )
    labelled = np.array([len(history.labelled(window)) for window in windows])
    results = [
        ("driftloop", retrains, ours),
        ("never", 0, never),
        ("always", chances, always),
        ("periodic", retrains, np.mean(phased, axis=0)),
    ]
    return Backtest(loss, windows, labelled, [Result(*result) for result in results])


def _scheduled(
    sources: Sources, history: BacktestDataset, schedules: list[set[int]], first: Any, train: Callable[[Ints], Any],
    length: timedelta, loss: Loss,
) -> list[Floats]:  # fmt: skip
    """Each schedule's losses. They retrain after the windows that they list, and share the models that they can."""
    serving, losses = [first] * len(schedules), np.zeros((len(schedules), len(history.windows)))
    for index, window in enumerate(sources.progress(history.windows, "Simple policies", len(history.windows))):
        by_model = {id(model): model for model in serving}
        found = {key: history.loss(model, window, loss) for key, model in by_model.items()}
        losses[:, index] = [found[id(model)] for model in serving]
        if any(index in schedule for schedule in schedules) and len(rows := history.trailing(window.end, length)):
            fresh = train(rows)
            serving = [
                fresh if index in schedule else model for schedule, model in zip(schedules, serving, strict=True)
            ]
    return list(losses)
