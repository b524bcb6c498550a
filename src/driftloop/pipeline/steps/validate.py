"""The validate step: check each new window's exact counts, and run the user's suite on its sample."""

from itertools import groupby, repeat
from typing import TYPE_CHECKING

from driftloop.config import Monitor
from driftloop.core.alarms.monitor_charts import input_charts
from driftloop.core.data.windows import Window
from driftloop.pipeline.context import RunContext
from driftloop.pipeline.frames import to_frame
from driftloop.pipeline.scanning.window_samples import read_samples
from driftloop.quality.counts import CountChecks
from driftloop.store.records import Todo

if TYPE_CHECKING:
    from driftloop.quality.custom import UserSuite


def validate(context: RunContext) -> int:
    """Validate the windows that are waiting for it, and return how many there were."""
    with context.lock():
        if not context.validates:
            context.store.measurements.skip_validation()
            return 0
        waiting = context.store.measurements.waiting(Todo.VALIDATE)
        if not waiting:
            return 0
        user_suite = _load_user_suite(context.monitor)
        for baseline_number, records in groupby(waiting, lambda record: record.baseline):
            _validate_windows(context, baseline_number, [record.window for record in records], user_suite)
        return len(waiting)


def _load_user_suite(monitor: Monitor) -> "UserSuite | None":
    if monitor.validation is None:
        return None
    from driftloop.quality.custom import UserSuite  # imports Great Expectations

    return UserSuite(monitor.resolve(monitor.validation.suite))


def _validate_windows(
    context: RunContext, baseline_number: int, windows: list[Window], user_suite: "UserSuite | None"
) -> None:
    monitor, validations = context.monitor, context.store.validations
    baseline = context.store.baselines.load(baseline_number).baseline
    count_checks = CountChecks(baseline, input_charts(baseline, monitor.alarm_settings, monitor.calendar))
    hidden = [column.name for column in baseline.reference.schema.columns if column.hidden]
    if monitor.source.id:
        hidden.append(monitor.source.id)
    samples = read_samples(context.sources.log, baseline, windows) if user_suite else repeat(None, len(windows))
    stored = context.progress(validations.unvalidated([window.start for window in windows]), "Validating", len(windows))
    for (window, metric_values, problems), sample in zip(stored, samples, strict=True):
        rows = count_checks.validate(window, metric_values, problems)
        if user_suite is not None and sample:
            rows += user_suite.validate(to_frame(sample, context.sources.log), hidden)
        validations.save(window.start, rows)
