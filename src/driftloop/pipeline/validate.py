"""The validate step: the generated suite on every new window's counts, and the user's on its sample."""

from collections.abc import Iterator
from datetime import datetime
from itertools import groupby, islice
from typing import Any

from driftloop.core.alarms.watch import Watch
from driftloop.core.baseline import Baseline
from driftloop.core.judge import watch_inputs
from driftloop.core.results import Check
from driftloop.core.series import Readings
from driftloop.core.windows import Window
from driftloop.pipeline.frames import to_frame
from driftloop.pipeline.session import Session

_CHECKS_A_CALL = 200_000
# Each expectation with the rate that it bounds. The tolerance is that rate's alarm limit.
_RATES = {"type": "invalid_rate", "nulls": "missing_rate", "range": "out_of_range_rate", "value_set": "unseen_rate"}


def validate(session: Session) -> int:
    """Returns how many windows were validated."""
    with session.alone():
        waiting, monitor = session.measurements.waiting("validate"), session.monitor
        if waiting:
            from driftloop.quality import custom

            suite = custom.load(monitor.resolve(monitor.validation.suite)) if monitor.validation else None
            for number, group in groupby(waiting, lambda row: row.baseline):
                _validate(session, session.baselines.load(number)[0], [row.window_start for row in group], suite)
        return len(waiting)


def _validate(session: Session, baseline: Baseline, starts: list[datetime], suite: Any) -> None:
    from driftloop.quality import custom, generated

    watch = watch_inputs(baseline, session.monitor.alarm_settings, session.monitor.calendar)
    windows = iter(session.progress(session.measurements.unvalidated(starts), "Validating", len(starts)))
    size = max(_CHECKS_A_CALL // (4 * len(baseline.reference.grid.columns)), 1)
    for _ in range(0, len(starts), size):
        page = []
        for window, readings, problems, sample in islice(windows, size):
            users = custom.run(suite, to_frame(sample, session.log)) if suite and sample else []
            page.append((window, list(_checks(baseline, watch, window, readings, problems)), users))
        results = iter(generated.run([check for _, checks, _ in page for check in checks]))
        for window, checks, users in page:
            session.measurements.save_validation(window, [*islice(results, len(checks)), *users])


def _checks(
    baseline: Baseline, watch: Watch, window: Window, readings: Readings, problems: dict[str, str]
) -> Iterator[Check]:
    if not readings.sizes.any():
        return
    upper = watch.limits(window, readings)[1]
    for name in dict.fromkeys([*baseline.reference.grid.index, *filter(None, [baseline.target.label])]):
        yield Check(
            "column", name, float(problems.get(name) == "absent"), 0.0, f"the column {name} is no longer in the logs"
        )
        for expectation, metric in _RATES.items():
            index = watch.place.get(("", name, metric))
            if expectation == "type" and problems.get(name) == "retyped":
                yield Check("type", name, 1.0, 0.0, f"the column {name} changed from numbers to text")
            elif index is not None and name not in problems and baseline.series[index].family != "none":
                yield Check(expectation, name, readings.values[index], upper[index], None)
