"""The validate step: the generated suite on every new window's counts, and the user's on its sample."""

from collections.abc import Iterator
from datetime import datetime
from itertools import groupby, islice
from typing import Any

from driftloop.core.alarms.chart_set import ControlChartSet
from driftloop.core.baseline import Baseline
from driftloop.core.data.results import Check
from driftloop.core.data.series import MetricValues
from driftloop.core.data.windows import Window
from driftloop.core.evaluator import input_charts
from driftloop.pipeline.context import RunContext
from driftloop.pipeline.frames import to_frame

_CHECKS_A_CALL = 200_000
# Each expectation with the rate that it bounds. The tolerance is that rate's alarm limit.
_RATES = {"type": "invalid_rate", "nulls": "missing_rate", "range": "out_of_range_rate", "value_set": "unseen_rate"}


def validate(context: RunContext) -> int:
    """Returns how many windows were validated."""
    with context.lock():
        waiting, monitor = context.store.measurements.waiting("validate"), context.monitor
        if waiting:
            from driftloop.quality import custom

            suite = custom.load(monitor.resolve(monitor.validation.suite)) if monitor.validation else None
            for number, group in groupby(waiting, lambda row: row.baseline):
                _validate(context, context.store.baselines.load(number)[0], [row.window_start for row in group], suite)
        return len(waiting)


def _validate(context: RunContext, baseline: Baseline, starts: list[datetime], suite: Any) -> None:
    from driftloop.quality import custom, generated

    watch = input_charts(baseline, context.monitor.alarm_settings, context.monitor.calendar)
    windows = iter(context.sources.progress(context.store.validations.unvalidated(starts), "Validating", len(starts)))
    size = max(_CHECKS_A_CALL // (4 * len(baseline.reference.schema.columns)), 1)
    for _ in range(0, len(starts), size):
        page = []
        for window, metric_values, problems, sample in islice(windows, size):
            users = custom.run(suite, to_frame(sample, context.sources.log)) if suite and sample else []
            page.append((window, list(_checks(baseline, watch, window, metric_values, problems)), users))
        results = iter(generated.run([check for _, checks, _ in page for check in checks]))
        for window, checks, users in page:
            context.store.validations.save(window.start, [*islice(results, len(checks)), *users])


def _checks(
    baseline: Baseline, watch: ControlChartSet, window: Window, metric_values: MetricValues, problems: dict[str, str]
) -> Iterator[Check]:
    if not metric_values.sizes.any():
        return
    upper = watch.limits(window, metric_values)[1]
    for name in dict.fromkeys([*baseline.reference.schema.index, *filter(None, [baseline.target.label])]):
        yield Check(
            "column", name, float(problems.get(name) == "absent"), 0.0, f"the column {name} is no longer in the logs"
        )
        for expectation, metric in _RATES.items():
            index = watch.place.get(("", name, metric))
            if expectation == "type" and problems.get(name) == "retyped":
                yield Check("type", name, 1.0, 0.0, f"the column {name} changed from numbers to text")
            elif index is not None and name not in problems and baseline.series[index].family != "none":
                yield Check(expectation, name, metric_values.values[index], upper[index], None)
