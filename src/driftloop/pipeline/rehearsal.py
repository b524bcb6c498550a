"""The production steps themselves, run on a past log with a scratch store and a registry in memory."""

import copy
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from driftloop.config import Monitor
from driftloop.config.sections import Labels, Source
from driftloop.core.labels.arrivals import NEVER
from driftloop.core.windows import Window
from driftloop.pipeline import serving
from driftloop.pipeline.evaluate import evaluate
from driftloop.pipeline.fit import fit_baseline
from driftloop.pipeline.history import History
from driftloop.pipeline.profile import adopt, profile
from driftloop.pipeline.review import review
from driftloop.pipeline.run import retrain
from driftloop.pipeline.session import Session, Warehouse
from driftloop.warehouse.duck import DuckDB
from driftloop.warehouse.log import Log

_TIME, _ARRIVED, _VERSION = "driftloop_time", "driftloop_arrived", "driftloop_version"


class _Shelf:
    """Stands in for the model registry."""

    def __init__(self, first: Any) -> None:
        self.models, self.version = {"1": first}, "1"

    def champion(self) -> str:
        return self.version

    def point(self, version: str) -> None:
        self.version = version

    def load(self, version: str) -> Any:
        return copy.deepcopy(self.models[version])

    def register(self, model: Any, *_: str) -> str:
        self.models[version := str(len(self.models) + 1)] = model
        return version


class Rehearsal(Session):
    def __init__(self, warehouse: Warehouse, history: History, first: Any) -> None:
        folder = tempfile.TemporaryDirectory(prefix="driftloop-")
        super().__init__(
            _stand_in(warehouse.monitor, history, first), store_url=f"sqlite:///{Path(folder.name) / 'store.db'}"
        )
        self.callback(folder.cleanup)
        self._history, self._shelf, self._engine = history, _Shelf(first), DuckDB(None, self.monitor.timezone)
        self.callback(self._engine.close)
        assert self.monitor.period is not None
        self._write(Window(self.monitor.period.start, history.windows[0].start))
        self.log, self.registry = Log(self._engine, self.monitor), self._shelf  # type: ignore[assignment]

    @property
    def trainings(self) -> int:
        """Rejected challengers included."""
        return len(self._shelf.models) - 1

    def serve(self, window: Window) -> Any:
        """Log the window with the champion, then do what a run at its end would. Returns the model that served it."""
        model = self._shelf.models[self._shelf.version]
        self._write(window)
        if not self.baselines.entries():
            # The first model was trained on the reference, so what it says there is not out of sample.
            adopt(self, fit_baseline(self, self.monitor.period, window.start, window.end, live=True), "the reference")
        profile(self, window.end)
        self.measurements.skip_validation()
        review(self)
        evaluate(self)
        if window != self._history.windows[-1]:
            retrain(self)
        return model

    def _write(self, span: Window) -> None:
        history, rows = self._history, self._history.rows(span)
        if not len(rows):
            return
        frame, arrived = history.frame.iloc[rows], history.arrived[rows]
        found = serving.outputs(self._shelf.models[self._shelf.version], frame[history.features], history.target)
        found |= {
            _TIME: pa.array(history.time[rows], pa.timestamp("us", "UTC")),
            _ARRIVED: pa.array(np.where(arrived == NEVER, 0, arrived), pa.timestamp("us", "UTC"), arrived == NEVER),
            _VERSION: pa.repeat(self._shelf.version, len(rows)),
        }
        self._engine.append(
            "log", pa.table({**{name: pa.array(frame[name], from_pandas=True) for name in frame}, **found})
        )


def _stand_in(monitor: Monitor, history: History, first: Any) -> Monitor:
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
        "source": Source(conn_id="scratch", table="log", timestamp=_TIME),
        "labels": Labels(column=monitor.labels.column, arrived_at=_ARRIVED, horizon=monitor.labels.horizon),
        "model": monitor.model.model_copy(update=model),
        "retrain": monitor.retrain.model_copy(update={"promote": "auto"}),
        "features": tuple(history.features),
        "checks": tuple(check for check in monitor.checks if check.name != "robustness"),
        **dict.fromkeys(("business", "skew", "validation", "notify", "start")),
    })  # fmt: skip
