"""What pages say of statuses, rules, metrics and actions, and how they write numbers and times."""

import json
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from driftloop.core.incidents.model import Resolution
from driftloop.store.records import IncidentRecord

# Each status has a shape as well as a colour.
MARKS = {"alert": "✖", "stale": "◷", "warning": "▲", "not_evaluated": "?", "ok": "✓"}
RULES = {
    "we1": "one point beyond the limit",
    "we2": "two of three points beyond 2 sigma",
    "we3": "four of five points beyond 1 sigma",
    "we4": "eight points on one side",
    "nelson2": "nine points on one side",
    "nelson3": "six points rising or falling",
    "nelson4": "fourteen points alternating",
    "nelson7": "fifteen points within 1 sigma",
    "nelson8": "eight points beyond 1 sigma, on both sides",
    "ewma": "the weighted average of recent points is off",
    "cusum": "small departures have added up",
    "moving_average": "the average of seven points is off",
    "threshold": "beyond a fixed limit",
    "stale": "no rows, where some were due",
}
METRICS = {
    "rank_mean": "level, in reference standard deviations",
    "rank_spread": "spread, against the reference's",
    "excess_loss": "loss beyond what the inputs explain",
    "repeat_rate": "share of rows with the commonest value",
    "extreme_rate": "share of rows far outside the reference's range",
    "level_shift": "shift over all levels",
    "level_surge": "largest rise of a small level",
    "level_drop": "largest fall of a small level",
    "count": "rows",
}
RESOLUTIONS: dict[Resolution, str] = {
    "recovered": "Things are back to normal.",
    "settled": "The change has lasted, and is now the recent normal.",
    "accepted": "A person accepted the change as the new normal.",
    "dismissed": "It was set aside as not worth raising.",
    "retrained": "A retrained model was promoted.",
    "withdrawn": "The rows were restated, and no longer show it.",
}
_NEXT_STEPS_BY_ACTION = {
    "fix_data": "Find who owns the feed and have it fixed. Retraining stays blocked, and these rows are left out of "
    "it. The incident closes by itself once the values are back; accept it only if the change was meant.",
    "investigate": "Find out whether this change is expected. Nothing shows that retraining would help. If it is "
    "here to stay, accept it as the new normal.",
    "wait": "Nothing yet: the next windows' labels will show whether retraining is needed.",
    "retrain": "Retrain. If the monitor has a retrain block, that starts by itself, and the new model must pass the "
    "gate before it is promoted.",
    "escalate": "Bring in the model's owner before anything is retrained, and consider a fallback meanwhile.",
}
_NEXT_STEP_FOR_RELEASE = (
    "Roll this version back. The others do better on the same windows, so the release is at fault, and nothing is "
    "retrained."
)
_NEXT_STEP_FOR_NOTICE = "None is needed. Nothing shows lasting harm, and a notice closes once it passes or settles."


def next_step(incident: IncidentRecord) -> str:
    """What a person should do about an open incident."""
    if incident.kind == "release":
        return _NEXT_STEP_FOR_RELEASE
    if not incident.pages and incident.action != "retrain":
        return _NEXT_STEP_FOR_NOTICE
    return _NEXT_STEPS_BY_ACTION.get(incident.action, _NEXT_STEPS_BY_ACTION["investigate"])


def mute_example(column: str) -> str:
    """The lines of a monitor's file that mute a column. JSON's quoting is also YAML's."""
    return f"alarms:\n  mute: [{{column: {json.dumps(column, ensure_ascii=False)}, reason: say why}}]"


def number(value: float | None) -> str:
    """A number to three significant figures, or a large one as a whole number. A dash stands for no value."""
    if value is None:
        return "\N{EN DASH}"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e10 else f"{value:.3g}"


def local_time(moment: datetime | None, timezone: str = "UTC") -> str:
    """A time such as "3 Feb 2025 14:00". Midnight is written as the date alone."""
    if moment is None:
        return ""
    local = moment.astimezone(ZoneInfo(timezone))
    return f"{local.day} {local:%b %Y %H:%M}".removesuffix(" 00:00")


def age(moment: datetime | None) -> str:
    """How long ago a time was, in the largest unit of which at least two have passed."""
    if moment is None:
        return "never"
    elapsed = datetime.now(UTC) - moment
    for unit, length in (("days", timedelta(days=1)), ("hours", timedelta(hours=1))):
        if elapsed >= 2 * length:
            return f"{elapsed // length:,} {unit} ago"
    return f"{max(elapsed // timedelta(minutes=1), 0)} min ago"
