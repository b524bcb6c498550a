"""The production steps themselves, run on a past log with a scratch store and a registry in memory."""

import copy
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from driftloop.config import Monitor
from driftloop.config.sections import LabelsConfig, SourceConfig
from driftloop.core.data.arrivals import NEVER
from driftloop.core.data.windows import Window
from driftloop.pipeline.backtest.dataset import BacktestDataset
from driftloop.pipeline.baselines.fit import fit_baseline
from driftloop.pipeline.context import RunContext
from driftloop.pipeline.retraining import evaluation
from driftloop.pipeline.run import retrain
from driftloop.pipeline.sources import Sources
from driftloop.pipeline.steps.evaluate import evaluate
from driftloop.pipeline.steps.profile import profile, save_baseline
from driftloop.pipeline.steps.review import review
from driftloop.store.database import Database
from driftloop.store.store import Store
from driftloop.warehouse.engines.duckdb import DuckDB

_TIME, _ARRIVED, _VERSION = "driftloop_time", "driftloop_arrived", "driftloop_version"


class InMemoryRegistry:
    """Stands in for the model registry."""

    def __init__(self, first: Any) -> None:
        self.models, self.version = {"1": first}, "1"

    def champion(self) -> str:
        return self.version

    def has(self, version: str) -> bool:
        return version in self.models

    def newest_since(self, moment: Any) -> None:
        return None

    def set_alias(self, version: str) -> None:
        self.version = version

    def load(self, version: str) -> Any:
        return copy.deepcopy(self.models[version])

    def register(self, model: Any, monitor: str, key: str) -> str:
        self.models[version := str(len(self.models) + 1)] = model
        return version


class BacktestSimulation(ExitStack):
    def __init__(self, sources: Sources, history: BacktestDataset, first: Any) -> None:
        folder = tempfile.TemporaryDirectory(prefix="driftloop-")
        super().__init__()
        self.monitor = _stand_in(sources.monitor, history, first)
        self.callback(folder.cleanup)
        store_url = f"sqlite:///{Path(folder.name) / 'store.db'}"
        self._history, self._registry, self._engine = (
            history,
            InMemoryRegistry(first),
            DuckDB(None, self.monitor.timezone),
        )
        self.callback(self._engine.close)
        assert self.monitor.period is not None
        self._write(Window(self.monitor.period.start, history.windows[0].start))
        database = Database(store_url)
        self.callback(database.close)
        self._context = RunContext(
            self.monitor,
            Sources(self.monitor, log_engine=self._engine),
            Store(database, self.monitor.name),
            self._registry,
            None,
        )

    @property
    def trainings(self) -> int:
        """Rejected challengers included."""
        return len(self._registry.models) - 1

    def serve(self, window: Window) -> Any:
        """Log the window with the champion, then do what a run at its end would. Returns the model that served it."""
        model = self._registry.models[self._registry.version]
        self._write(window)
        if not self._context.store.baselines.entries():
            # The first model was trained on the reference, so what it says there is not out of sample.
            save_baseline(
                self._context,
                fit_baseline(self._context.sources, self.monitor.period, window.start, window.end, live=True),
                "the reference",
            )
        profile(self._context, window.end)
        self._context.store.measurements.skip_validation()
        review(self._context)
        evaluate(self._context)
        if window != self._history.windows[-1]:
            retrain(self._context)
        return model

    def _write(self, span: Window) -> None:
        history, rows = self._history, self._history.rows(span)
        if not len(rows):
            return
        frame, arrived = history.frame.iloc[rows], history.arrived[rows]
        found = evaluation.outputs(
            self._registry.models[self._registry.version], frame[history.features], history.target
        )
        found |= {
            _TIME: pa.array(history.time[rows], pa.timestamp("us", "UTC")),
            _ARRIVED: pa.array(np.where(arrived == NEVER, 0, arrived), pa.timestamp("us", "UTC"), arrived == NEVER),
            _VERSION: pa.repeat(self._registry.version, len(rows)),
        }
        self._engine.append(
            "log", pa.table({**{name: pa.array(frame[name], from_pandas=True) for name in frame}, **found})
        )


def _stand_in(monitor: Monitor, history: BacktestDataset, first: Any) -> Monitor:
    """The same monitor on the scratch log, promoting without asking."""
    assert monitor.model is not None
    assert monitor.labels is not None
    assert monitor.retrain is not None
    score = monitor.model.score if hasattr(first, "predict_proba") and monitor.model.task != "regression" else None
    model = {
        "prediction": history.target.prediction,
        "score": score,
        "version": _VERSION,
        "baseline": None,
        "cutoffs": (),
    }
    return monitor.model_copy(update={
        "source": SourceConfig(conn_id="scratch", table="log", timestamp=_TIME),
        "labels": LabelsConfig(column=monitor.labels.column, arrived_at=_ARRIVED, horizon=monitor.labels.horizon),
        "model": monitor.model.model_copy(update=model),
        "retrain": monitor.retrain.model_copy(update={"promote": "auto"}),
        "features": tuple(history.features),
        "checks": tuple(check for check in monitor.checks if check.name != "robustness"),
        **dict.fromkeys(("business", "skew", "validation", "notify", "start")),
    })  # fmt: skip
