"""What earlier retrains say about the next one."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Literal

Outcome = Literal[
    "requested", "triggered", "awaiting_approval", "promoting", "promoted", "rejected", "declined", "failed",
    "rolling_back", "rolled_back",
]  # fmt: skip
IN_FLIGHT = ("requested", "awaiting_approval", "promoting", "rolling_back")
_PACE = 0.19  # retrains earned each round; at most two can be saved up
_RUN = 3
_POOR_GAIN = 0.15


@dataclass(frozen=True)
class Retrain:
    window_start: datetime  # of the decision
    outcome: Outcome
    settled_window: datetime | None = None  # the newest window when it was promoted
    # The gain, the better model's loss as a share of a constant guess's, and the label's and features' variances.
    measures: dict[str, float] = field(default_factory=dict)


def too_soon(history: Sequence[Retrain], now: datetime, size: timedelta, cooldown: timedelta | None) -> bool:
    """Without a cooldown, retrains are paced: two rounds apart at least, and one in five rounds on average."""
    times = [retrain.window_start for retrain in history if retrain.outcome != "failed"]
    if not times:
        return False
    if cooldown is not None:
        return now - times[-1] < cooldown
    saved = 1.0
    for earlier, later in pairwise([*times, now]):
        saved = min(max(saved - 1, 0) + _PACE * ((later - earlier) / size), 2)
    return saved < 1 or now - times[-1] < 2 * size


def detect_feedback_loop(history: Sequence[Retrain], hurt_since: datetime | None, refuted: bool) -> str | None:
    """What shows, if anything, that retraining has stopped working or is feeding on itself.

    `hurt_since` is when the oldest open incident that calls for retraining began. `refuted` says that quick
    fresh models have since done much better, round after round.
    """
    last = [retrain for retrain in history if retrain.outcome != "failed"][-_RUN:]
    if (
        hurt_since
        and not refuted
        and len(last) == _RUN
        and all(r.outcome == "rejected" and r.window_start >= hurt_since for r in last)
    ):
        return f"the last {_RUN} retrains did not bring back the old performance"
    measured = [retrain.measures for retrain in history if retrain.measures and retrain.outcome != "rolled_back"]

    def runs(name: str, step: float, total: float) -> list[float] | None:
        """The last few values, if each moved on from the one before by `step`, and all of them by `total`."""
        values = [measures[name] for measures in measured[-_RUN - 1 :] if measures.get(name, 0) > 0]
        rising = step > 1
        steady = all((b / a > step) == rising for a, b in pairwise(values))
        return values if len(values) > _RUN and steady and (values[-1] / values[0] > total) == rising else None

    # A stream that is merely restless also has runs of bad luck, but there retraining goes on paying.
    paying = refuted or any(measures.get("gain", 0) > _POOR_GAIN for measures in measured[-2:])
    if not paying and (values := runs("relative_loss", 1.03, 1.3)):
        return (
            f"the last {_RUN} retrains each recovered less than the one before: the best loss went from "
            f"{values[0]:.0%} to {values[-1]:.0%} of a constant guess's"
        )
    if (labels := runs("label_variance", 0.97, 0.7)) and (features := runs("feature_variance", 0.98, 0.85)):
        return (
            f"over the last {_RUN} retrains the label's variance shrank by {1 - labels[-1] / labels[0]:.0%} and the "
            f"features' by {1 - features[-1] / features[0]:.0%}, as if the model were choosing its own data"
        )
    return None
