"""Which rows to train on, which to hold out, how to weigh them, and whether to start afresh."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

import numpy as np

from driftloop.core.data.arrays import Floats, Ints, nanmean, ratio
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.windows import Window, from_micros, micros
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.reference import Reference
from driftloop.core.retraining.labelled_sample import LEAST_ROWS, LabelledSample
from driftloop.core.statistics.statistic_set import between

LENGTHS = (2, 4, 8, 16)  # in rounds
LONGEST = 2 * LENGTHS[-1]
_OLDEST_WEIGHT = 0.25
_ALIKE = {"ks": 0.1, "js": 0.02, "kl": 0.1}  # two periods within all of these have the same inputs
_FAR = {"ks": 0.3, "js": 0.1, "kl": 0.5}


@dataclass(frozen=True)
class Plan:
    """Train on rows from `start` to `holdout`, leave out `excluded`, and use no label that came after `as_of`."""

    start: datetime
    holdout: datetime  # from here to `end`, rows are kept back for the gate
    end: datetime
    as_of: datetime
    excluded: list[Window]
    mode: Literal["fine_tune", "from_scratch"]
    reason: str


def not_excluded(times: Ints, spans: list[Window]) -> np.ndarray:
    return ~np.any(
        [(times >= micros(start)) & (times < micros(end)) for start, end in spans] or [times < times], axis=0
    )


def make(
    recent: LabelledSample,
    size: timedelta,
    end: datetime,
    as_of: datetime,
    change: datetime | None,
    excluded: list[Window],
) -> Plan | None:
    """`size` is a round's; `change` is when the relation between inputs and label changed, if an incident says so."""
    rows = recent.known(Window(from_micros(0), end), as_of)
    rows = rows[not_excluded(recent.arrivals.time[rows], excluded)]
    if len(rows) < 2 * LEAST_ROWS:
        return None
    times, step = recent.arrivals.time[rows], size // timedelta(microseconds=1)

    def first(moment: float) -> int:
        return int(np.searchsorted(times, moment))

    last = int(times[-1]) + 1
    held = min(first(last - step), len(rows) - max(LEAST_ROWS, (len(rows) - first(last - 4 * step)) // 8))
    changed = first(micros(change)) if change else 0
    if change and len(rows) - changed >= 2 * LEAST_ROWS:
        # The challenger must see some of the new world before it is judged on it.
        held = max(held, changed + int(0.6 * (len(rows) - changed)))
    held = first(times[max(held, len(rows) // 2)] // 1_000_000 * 1_000_000)
    origins = [held, *(at for back in (1, 2) if (at := first(times[held] - back * step)) > changed + LEAST_ROWS)]

    def tried(length: float) -> float:
        """How quick models trained on that much history did on all that followed."""
        losses = [recent.fresh_losses(rows[first(times[at] - length) : at], rows[at:]) for at in origins]
        return float(np.nan_to_num(nanmean(np.log(np.array([nanmean(each) for each in losses]) + 1e-12)), nan=np.inf))

    lengths = {length * step: first(last - length * step) for length in LENGTHS}
    lengths = dict(reversed(lengths.items()))
    candidates = {start: tried(length) for length, start in lengths.items() if start < held}
    if 0 < changed <= held - LEAST_ROWS:
        candidates = {start: loss + 0.03 * (start < changed) for start, loss in candidates.items()}
        candidates[changed] = tried(times[held] - times[changed])
    start = min(candidates, key=candidates.__getitem__, default=0)
    reason = "it is the history on which quick trial models did best"
    if start == changed > 0:
        reason = "the rows before the change no longer help"
    elif (
        not change
        and start > 0
        and start == min(candidates)
        and _within(_distances(recent, rows[:start], rows[start:]), _ALIKE)
    ):
        start, reason = 0, "older rows still help, and their inputs are like today's"

    moved = _distances(recent, rows[: changed or len(rows) // 2], rows[changed or held :])
    before, after = (nanmean(recent.served[part]) for part in (rows[: changed or len(rows) // 2], rows[held:]))
    large = not _within(moved, _FAR) or after > 1.25 * before
    sizes = ", ".join(f"{name.upper()} {value:.2f}" for name, value in moved.items())
    return Plan(
        from_micros(times[start] // 1_000_000 * 1_000_000),
        from_micros(times[held] // 1_000_000 * 1_000_000),
        end,
        as_of,
        [span for span in excluded if micros(span.end) > times[start]],
        "from_scratch" if large else "fine_tune",
        f"{reason}; the inputs moved by at most {sizes}",
    )


def _distances(recent: LabelledSample, earlier: Ints, later: Ints) -> dict[str, float]:
    """The largest over the features."""
    schema = recent.schema
    first, second = (Profile.of(schema, Chunk(recent.chunk.table.take(rows))) for rows in (earlier, later))
    found, features = between(Reference(schema, first), second), [c.name for c in schema.columns if c.role == "feature"]
    return {name: float(np.nanmax([0, *(found.get(("", column, name), 0) for column in features)])) for name in _ALIKE}


def _within(distances: dict[str, float], limits: dict[str, float]) -> bool:
    return all(distances[name] <= limit for name, limit in limits.items())


def weights(recent: LabelledSample, rows: Ints) -> Floats:
    """More for newer rows, and for the regions where the logged model has lately been weak. They average 1.

    A region is defined by inputs alone, so weighting cannot bend what is learnt of the label.
    """
    from sklearn.tree import DecisionTreeRegressor

    lately = rows[len(rows) // 2 :][-20_000:]
    lately = lately[np.isfinite(recent.served[lately])]
    found = np.geomspace(_OLDEST_WEIGHT, 1, len(rows))
    if len(lately) < 5 * LEAST_ROWS:
        return found / found.mean()
    tree = DecisionTreeRegressor(max_depth=3, min_samples_leaf=max(len(lately) // 20, LEAST_ROWS), random_state=0)
    expected = tree.fit(recent.features[lately], recent.served[lately]).predict(recent.features[rows])
    found *= np.clip(np.sqrt(ratio(expected, recent.served[lately].mean(), 1)), 0.8, 1.25)
    return np.asarray(found / found.mean())
