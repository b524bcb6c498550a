"""Logs of a simulated credit model, with a known truth: a background, and one change to it or none.

Each numeric feature is a latent standard normal, plus that day's level, bent into a realistic shape. The outcome
depends on four of them, and the model knows exactly how.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import yaml
from scipy.signal import lfilter
from scipy.special import expit

FIRST_DAY = pd.Timestamp("2024-09-02", tz="UTC")  # a Monday
DAY = pd.Timedelta(days=1)
LOG_FILE = "logs.parquet"
NOT_FEATURES = ["at", "known_at", "risk", "declined", "defaulted"]

BRANCH_SHARES = {"city": 0.34, "suburb": 0.27, "town": 0.19, "rural": 0.14, "remote": 0.06}
PARTNERS = [f"p{number}" for number in range(1, 25)]
COEFFICIENTS = {"heat": 1.15, "balance": -0.95, "visits": 0.65, "usage": 0.5}  # other features are only logged
INTERCEPT = -0.9
NAMED_FEATURES = ["age", "income", "orders", "saturation", *COEFFICIENTS]
# From a latent value to a bell, a skewed, a discrete and a bounded column. The features take them in turn.
SHAPES = [lambda z: 55 + 11 * z, lambda z: 900 * np.exp(0.7 * z), lambda z: np.round(14 + 4 * z).clip(0), expit]
LABEL_DELAY_DAYS = 2
WEEKEND_TRAFFIC = 0.6
BAD_DAY = 17
STORM_DAYS = 2


@dataclass(frozen=True)
class Background:
    """How the log behaves while nothing is wrong."""

    rows: int = 2000  # on a weekday
    numeric_features: int = 16
    wander: float = 0.0  # the sd of each feature's daily level, in its own sds
    persistence: float = 0.5  # the daily levels' autocorrelation
    tails: float | None = None  # the daily levels' degrees of freedom, if they are not normal
    weekend: float = 0.0  # how far every second feature moves at weekends, which then also have less traffic
    daily_cycle: float = 0.0  # its amplitude
    window: str = "1d"
    reference_days: int = 56
    bad_day: bool = False  # one day of the reference has data faults
    table: bool = False  # the reference is a training table, with no times or scores
    growth: float = 0.0  # of traffic, each day
    slow_negatives: int = 0  # extra days that the negative class's labels take


BACKGROUNDS = {
    "steady": Background(),
    "small": Background(rows=150),
    "large": Background(rows=20_000),
    "wobble": Background(wander=0.04),
    "weekly": Background(wander=0.04, weekend=0.4),
    "wide": Background(numeric_features=120, wander=0.04),
    "hourly": Background(wander=0.04, weekend=0.4, daily_cycle=0.3, window="1h", reference_days=28),
    "heavy_tails": Background(wander=0.04, tails=4),
    "long_swings": Background(wander=0.06, persistence=0.85),
    "bad_day": Background(wander=0.04, weekend=0.4, bad_day=True),
    "short": Background(wander=0.04, weekend=0.4, reference_days=5),
    "table": Background(wander=0.04, weekend=0.4, reference_days=28, table=True),
    "growing": Background(wander=0.04, growth=0.006),
    "slow_labels": Background(wander=0.04, weekend=0.4, slow_negatives=12),
}


class Truth(NamedTuple):
    """The right diagnosis of a change."""

    kind: str | None  # None if there should be no incident, or none that pages
    columns: tuple[str, ...] = ()  # the top column must be one of these
    actions: tuple[str, ...] = ("none", "wait", "investigate")  # the most drastic action must be one of these
    segment: str = ""
    allows_notices: bool = False  # of any kind


CHANGES = {
    "none": Truth(None),
    "trivial": Truth(None),
    "storm": Truth(None, allows_notices=True),
    "units": Truth("data_fault", ("heat",), ("fix_data",)),
    "nulls": Truth("data_fault", ("visits",), ("fix_data",)),
    "stuck": Truth("data_fault", ("heat",), ("fix_data",)),
    "spread": Truth("feature", ("income",)),
    "mix": Truth("feature", ("tier",)),
    "correlation": Truth("feature", ("orders", "saturation")),
    "shift": Truth("feature", ("age",)),
    "segment": Truth("feature", ("age",), segment="branch=remote"),
    "gradual": Truth("feature", ("age",)),
    "prediction": Truth("prediction", ("heat",)),
    "label": Truth("label", actions=("none", "wait", "investigate", "retrain")),
    "concept": Truth("concept", actions=("retrain",)),
    "reality": Truth("reality", actions=("escalate",)),
}


class SimulatedLog(NamedTuple):
    """A log's rows, and when its change begins and it ends."""

    frame: pd.DataFrame
    background: Background
    onset: pd.Timestamp
    until: pd.Timestamp

    @property
    def reference_end(self):
        return FIRST_DAY + self.background.reference_days * DAY

    @property
    def features(self):
        return [name for name in self.frame if name not in NOT_FEATURES]


class _Change(NamedTuple):
    """The change in a log, and for each row the day of it: 1 on the day of its onset, and less before."""

    name: str
    day: np.ndarray

    def rows(self, name):
        """Which rows the change of this name affects: none, unless it is this one."""
        return (self.day >= 1) & (self.name == name)

    def size(self, name, changed, unchanged=0.0):
        """For each row, `changed` if the change of this name affects it."""
        return np.where(self.rows(name), changed, unchanged)


def generate(background_name, change_name="none", seed=0, quiet_days=14, changed_days=21):
    """The reference, then quiet days, then changed ones. A seed gives the same rows up to the onset in any change."""
    background = BACKGROUNDS[background_name]
    rng = np.random.default_rng([seed, *background_name.encode()])
    onset_day = background.reference_days + quiet_days
    days = onset_day + changed_days
    day, hour = _draw_times(rng, background, days)
    levels = _daily_levels(rng, background, days)[day] + background.daily_cycle * np.sin(hour * np.pi / 12)[:, None]
    change = _Change(change_name, day - onset_day + 1)
    frame = _draw_rows(rng, levels, change)
    if change_name == "label":
        _shift_labels(rng, frame, levels, change)
    if background.bad_day:
        frame.loc[day == BAD_DAY, "age"] *= 100
        frame.loc[(day == BAD_DAY) & (hour < 14), "visits"] = np.nan
    frame.insert(0, "at", FIRST_DAY + pd.to_timedelta((day * 86_400 + hour * 3600).astype(int), unit="s"))
    label_delay = LABEL_DELAY_DAYS + np.where(frame["defaulted"] == 0, background.slow_negatives, 0)
    frame["known_at"] = frame["at"] + pd.to_timedelta(label_delay, unit="D")
    return SimulatedLog(frame, background, onset=FIRST_DAY + onset_day * DAY, until=FIRST_DAY + days * DAY)


def _is_weekend(days):
    return np.arange(days) % 7 >= 5


def _draw_times(rng, background, days):
    """Each row's day and hour, in order."""
    weekly_pattern = np.where(_is_weekend(days) & (background.weekend > 0), WEEKEND_TRAFFIC, 1)
    expected_rows = background.rows * weekly_pattern * (1 + background.growth) ** np.arange(days)
    rows = np.round(expected_rows * np.exp(rng.normal(0, 0.05, days))).astype(int)
    day = np.repeat(np.arange(days), rows)
    hour = rng.uniform(0, 24, len(day))
    return day, np.concatenate([np.sort(hours) for hours in np.split(hour, rows.cumsum()[:-1])])


def _daily_levels(rng, background, days):
    """Each feature's level on each day: an AR(1) process, and the weekend's shift."""
    burn_in = 50
    shape = (burn_in + days, background.numeric_features)
    if background.tails:
        shocks = rng.standard_t(background.tails, shape) * (1 - 2 / background.tails) ** 0.5  # of unit variance
    else:
        shocks = rng.normal(size=shape)
    shock_size = background.wander * (1 - background.persistence**2) ** 0.5
    wander = lfilter([shock_size], [1, -background.persistence], shocks, axis=0)[burn_in:]
    moves_at_weekends = np.arange(background.numeric_features) % 2 == 0
    return wander + np.where(np.outer(_is_weekend(days), moves_at_weekends), background.weekend, 0)


def _draw_rows(rng, levels, change):
    """One row for each row of `levels`: its features, the model's outputs and its label."""
    count = len(levels)
    latent, branch = _draw_latent(rng, levels, change)
    signal = _linear_signal(latent) + change.size("concept", 1.2) * latent["balance"]
    # A cause that the model cannot see triples the odds of a default, and then passes.
    signal += change.size("storm", np.log(3) * (change.day <= STORM_DAYS))
    defaulted = rng.random(count) < expit(signal * (1 - change.size("reality", 0.9)) + INTERCEPT)

    frame = pd.DataFrame({name: SHAPES[index % len(SHAPES)](latent[name]) for index, name in enumerate(latent)})
    frame["heat"] = np.where(change.rows("units"), (frame["heat"] - 32) * 5 / 9, frame["heat"])
    frame["heat"] = np.where(change.rows("stuck") & (rng.random(count) < 0.7), -1.0, frame["heat"])
    frame["visits"] = frame["visits"].mask(change.rows("nulls") & (rng.random(count) < 0.4))
    # The model sees the data faults.
    served = latent.assign(heat=(frame["heat"] - 55) / 11, visits=latent["visits"].where(frame["visits"].notna(), 0))
    risk = expit(_linear_signal(served) + INTERCEPT)

    tier_draw = rng.random(count)
    gold_share = 0.1 + change.size("mix", 0.15)
    return frame.assign(
        branch=_text(list(BRANCH_SHARES), branch),
        tier=_text(["gold", "silver", "bronze"], np.select([tier_draw < gold_share, tier_draw > 0.7], [0, 1], 2)),
        partner=_text(PARTNERS, np.minimum(rng.geometric(0.18, count), len(PARTNERS)) - 1),
        risk=risk,
        declined=(risk > 0.5).astype(int),
        defaulted=defaulted.astype(int),
    )


def _text(levels, positions):
    """The level at each position. This is much quicker than converting an array of strings."""
    return pd.Series(levels).array.take(positions)


def _draw_latent(rng, levels, change):
    """The numeric features in standard deviations, with any real drift, and the position of each row's branch."""
    count, width = levels.shape
    names = [*NAMED_FEATURES, *(f"extra{index}" for index in range(width - len(NAMED_FEATURES)))]
    latent = pd.DataFrame(rng.normal(size=levels.shape), columns=names)
    correlation = change.size("correlation", -0.7, unchanged=0.7)
    latent["saturation"] = correlation * latent["orders"] + 0.714 * latent["saturation"]  # of unit variance
    latent["income"] *= 1 + change.size("spread", 0.3)
    new_population = np.where(np.arange(width) % 3 == 1, -0.8, 0.85)
    latent += levels + np.outer(change.size("reality", 1.0), new_population)
    branch = rng.choice(len(BRANCH_SHARES), count, p=list(BRANCH_SHARES.values()))
    latent["age"] += (
        change.size("trivial", 0.02) + change.size("shift", 0.2) + change.size("gradual", 0.02 * change.day)
    )
    latent["age"] += np.where(branch == list(BRANCH_SHARES).index("remote"), change.size("segment", 0.8), 0)
    latent["heat"] += change.size("prediction", 0.6)
    return latent, branch


def _linear_signal(latent):
    return sum(coefficient * latent[name] for name, coefficient in COEFFICIENTS.items())


def _shift_labels(rng, frame, levels, change):
    """Redraw 30% of the negative rows until they are positive, which leaves each class's inputs as they were."""
    negatives = np.flatnonzero(change.rows("label") & (frame["defaulted"] == 0) & (rng.random(len(frame)) < 0.3))
    while len(negatives):
        redrawn = _draw_rows(rng, levels[negatives], _Change("none", change.day[negatives])).set_axis(negatives)
        frame.loc[negatives] = redrawn
        negatives = negatives[redrawn["defaulted"] == 0]


def write(folder, log, **settings):
    """Write the log, and a monitor with default settings but for those given. Returns the monitor's path."""
    folder, frame = Path(folder), log.frame
    folder.mkdir(parents=True, exist_ok=True)
    reference = {"start": f"{FIRST_DAY:%F}", "end": f"{log.reference_end:%F}"}
    if log.background.table:
        is_reference = frame["at"] < log.reference_end
        frame.loc[is_reference, [*log.features, "defaulted"]].to_parquet(folder / "training.parquet")
        frame, reference = frame[~is_reference], {"path": "training.parquet"}
    frame.to_parquet(folder / LOG_FILE, index=False, compression=None, use_dictionary=["branch", "tier", "partner"])
    monitor = {
        "name": "credit",
        "source": {"path": LOG_FILE, "timestamp": "at"},
        "model": {"task": "binary", "score": "risk", "prediction": "declined"},
        "labels": {"column": "defaulted", "arrived_at": "known_at"},
        "segments": ["branch"],
        "window": log.background.window,
        "reference": reference,
    }
    (folder / "monitor.yaml").write_text(yaml.safe_dump(monitor | settings))
    return folder / "monitor.yaml"
