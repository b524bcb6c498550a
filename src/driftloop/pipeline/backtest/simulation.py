"""Runs the production steps on a past log, with a scratch log, a scratch store and a registry in memory."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa

from driftloop.config import Monitor
from driftloop.config.sections import LabelsConfig, SourceConfig
from driftloop.core.data.arrivals import NEVER
from driftloop.core.data.windows import Window
from driftloop.core.tasks.registry import task_spec
from driftloop.pipeline.backtest.dataset import BacktestDataset
from driftloop.pipeline.backtest.registry import InMemoryRegistry
from driftloop.pipeline.baselines import manager
from driftloop.pipeline.context import RunContext
from driftloop.pipeline.registry import Model
from driftloop.pipeline.run import run
from driftloop.pipeline.sources import Sources
from driftloop.store.database import Database
from driftloop.store.store import Store
from driftloop.warehouse.engines.duckdb import DuckDB

# The scratch log, and the columns that it has beside the features, the label and the model's outputs.
_LOG_TABLE = "log"
_TIME_COLUMN = "driftloop_time"
_LABEL_TIME_COLUMN = "driftloop_arrived"
_VERSION_COLUMN = "driftloop_version"
_TIME_TYPE = pa.timestamp("us", "UTC")


class BacktestSimulation:
    """Plays the serving system: it logs each window with the champion, and then starts a run."""

    def __init__(
        self, context: RunContext, dataset: BacktestDataset, registry: InMemoryRegistry, log_engine: DuckDB
    ) -> None:
        self._context = context
        self._dataset = dataset
        self._registry = registry
        self._log_engine = log_engine

    @property
    def retrain_count(self) -> int:
        """How many challengers have been trained, rejected ones included."""
        return len(self._registry.models) - 1

    def serve(self, window: Window) -> Model:
        """Serve the dataset's next window, and return the model that did so."""
        model = self._registry.models[self._registry.champion()]
        if window == self._dataset.windows[-1]:
            return model  # nothing that a run did after it could matter
        if window == self._dataset.windows[0]:
            self._log_predictions(model, Window(self._dataset.reference.start, window.start))
            self._log_predictions(model, window)
            manager.adopt_first_model(self._context, self._dataset.reference, window)
        else:
            self._log_predictions(model, window)
        run(self._context, until=window.end)
        return model

    def _log_predictions(self, champion: Model, span: Window) -> None:
        """Append the span's rows to the scratch log, with the champion's outputs."""
        dataset, rows = self._dataset, self._dataset.rows(span)
        if len(rows) == 0:
            return
        frame, label_times = dataset.data.frame.iloc[rows], dataset.label_times[rows]
        unlabelled = label_times == NEVER
        columns = {name: pa.array(frame[name], from_pandas=True) for name in frame}
        columns |= dataset.outputs(champion, rows)
        columns[_TIME_COLUMN] = pa.array(dataset.times[rows], _TIME_TYPE)
        columns[_LABEL_TIME_COLUMN] = pa.array(np.where(unlabelled, 0, label_times), _TIME_TYPE, mask=unlabelled)
        columns[_VERSION_COLUMN] = pa.repeat(self._registry.champion(), len(rows))
        self._log_engine.append(_LOG_TABLE, pa.table(columns))


@contextmanager
def open_simulation(monitor: Monitor, dataset: BacktestDataset, first_model: Model) -> Iterator[BacktestSimulation]:
    """A simulation whose context validates and publishes nothing, and leaves nothing behind."""
    scratch_monitor = _scratch_monitor(monitor, dataset, first_model)
    registry = InMemoryRegistry(first_model)
    with (
        TemporaryDirectory(prefix="driftloop-") as folder,
        closing(Database(f"sqlite:///{Path(folder) / 'store.db'}")) as database,
        closing(DuckDB(None, monitor.timezone)) as log_engine,
        Sources(scratch_monitor, log_engine=log_engine) as sources,
    ):
        context = RunContext(
            monitor=scratch_monitor,
            sources=sources,
            store=Store(database, monitor.name),
            registry=registry,
            mlflow=None,
            validates=False,
        )
        yield BacktestSimulation(context, dataset, registry, log_engine)


def _scratch_monitor(monitor: Monitor, dataset: BacktestDataset, first_model: Model) -> Monitor:
    """The same monitor on the scratch log. It promotes without asking, and lacks what needs other data or people."""
    assert monitor.model and monitor.labels and monitor.retrain  # a monitor with a trainer has all three
    has_scores = hasattr(first_model, "predict_proba") and not task_spec(monitor.model.task).numeric
    model = monitor.model.model_copy(
        update={
            "prediction": dataset.data.prediction_column,
            "score": monitor.model.score if has_scores else None,
            "version": _VERSION_COLUMN,
            "baseline": None,
            "cutoffs": (),
        }
    )
    labels = LabelsConfig(column=monitor.labels.column, arrived_at=_LABEL_TIME_COLUMN, horizon=monitor.labels.horizon)
    return monitor.model_copy(
        update={
            "source": SourceConfig(conn_id="scratch", table=_LOG_TABLE, timestamp=_TIME_COLUMN),
            "labels": labels,
            "model": model,
            "retrain": monitor.retrain.model_copy(update={"promote": "auto"}),
            "features": tuple(dataset.features),
            "checks": tuple(check for check in monitor.checks if check.name != "robustness"),
            "business": None,
            "skew": None,
            "validation": None,
            "notify": None,
            "start": None,
        }
    )
