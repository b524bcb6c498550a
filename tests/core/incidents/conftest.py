"""One small log with a differently damaged day for each scenario, measured once for all the tests here."""

import pandas as pd
import pytest

from driftloop.config import load_monitor
from driftloop.core.alarms.monitor_charts import ChartedWindow, MonitorCharts
from driftloop.core.incidents.context import DiagnosisContext
from driftloop.pipeline.context import open_context
from driftloop.pipeline.steps.profile import profile
from tests.support import REFERENCE_DAYS, between, day, logs, write


def every(rows, step):
    return rows.index % step == 0


SCENARIOS = {
    "unchanged": lambda rows: rows,
    "shifted": lambda rows: rows.assign(heat=rows["heat"] + 8),
    "spread": lambda rows: rows.assign(a=rows["a"] * 1.4),
    "new mix": lambda rows: rows.assign(plan=rows["plan"].mask(every(rows, 2), "pro")),
    "doubled": lambda rows: pd.concat([rows, rows]),
    "nulls": lambda rows: rows.assign(a=rows["a"].mask(every(rows, 4))),
    "new level": lambda rows: rows.assign(plan=rows["plan"].mask(every(rows, 5), "gold")),
}


@pytest.fixture(scope="session")
def context_of(tmp_path_factory):
    """Gives a new diagnosis context of a scenario's day, charted as if it were the first after the reference."""
    folder = tmp_path_factory.mktemp("scenarios")
    days = {name: REFERENCE_DAYS + number for number, name in enumerate(SCENARIOS)}
    end = REFERENCE_DAYS + len(SCENARIOS)
    frame = logs(end, 200).drop(columns=["label", "label_ts"])
    damaged = [SCENARIOS[name](frame[between(frame, number, number + 1)]) for name, number in days.items()]
    frame = pd.concat([frame[between(frame, 0, REFERENCE_DAYS)], *damaged])
    monitor = load_monitor(write(folder, frame, fairness={"groups": ["region"]}))
    with open_context(monitor, store_url=f"sqlite:///{folder / 'store.db'}") as run:
        profile(run, day(end))
        number = run.store.baselines.all()[-1].number
        baseline = run.store.baselines.load(number).baseline
        measured = run.store.measurements.window_measurements([day(each) for each in days.values()], number)
        windows = {name: (each, each.load_profile()) for name, each in zip(days, measured, strict=True)}

    def build(scenario):
        measurement, window_profile = windows[scenario]
        charts = MonitorCharts(baseline, None, monitor.alarm_settings, monitor.calendar)
        against_reference = charts.against_reference(ChartedWindow(measurement.window, measurement.metric_values, None))
        return DiagnosisContext(
            window=measurement.window,
            calendar=monitor.calendar,
            baseline=baseline,
            influence={"a": 1.0, "b": 1.0, "heat": 0.0, "plan": 0.0, "region": 0.0},
            inputs=charts.recent_inputs.evaluate(against_reference.inputs, []),
            labels=None,
            load_profile=lambda: window_profile,
            describe_cost=lambda rows: None,
            departures=[],
            settings=monitor.alarm_settings,
        )

    return build


@pytest.fixture
def context(context_of):
    """A window in which nothing is wrong."""
    return context_of("unchanged")
