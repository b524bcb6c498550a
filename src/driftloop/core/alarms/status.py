"""The one place that decides a metric row's status."""

from driftloop.core.data.results import Status

NO_LIMITS_YET = "too few windows so far to set limits"


def decide_status(
    *,
    undefined: str | None = None,
    alarm: bool = False,
    not_evaluated: str | None = None,
    warning: bool = False,
    lacks_limits: bool = False,
    note: str | None = None,
) -> tuple[Status, str | None]:
    """A row's status and reason. The first of these that holds decides:

    1. `undefined` says why the metric has no value.
    2. `alarm`. It stands even in a window that is otherwise not evaluated.
    3. `not_evaluated` says why the value cannot be called ok, such as a muted window.
    4. `warning`.
    5. `lacks_limits`: the metric should have control limits, but has none yet.

    Otherwise the row is ok. `note` is the reason given with an alert, a warning or ok.
    """
    if undefined:
        return "not_evaluated", undefined
    if alarm:
        return "alert", note
    if not_evaluated:
        return "not_evaluated", not_evaluated
    if warning:
        return "warning", note
    if lacks_limits:
        return "not_evaluated", NO_LIMITS_YET
    return "ok", note
