"""Logs of a simulated credit model, with a known truth: a background, and one change to it or none."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import yaml
from scipy.signal import lfilter
from scipy.special import expit

FIRST_DAY = pd.Timestamp("2024-09-02", tz="UTC")
DAY = pd.Timedelta(days=1)
BRANCHES = {"city": 0.34, "suburb": 0.27, "town": 0.19, "rural": 0.14, "remote": 0.06}
# The model leans on these four; the others are only logged.
LEANS_ON = {"heat": 1.15, "balance": -0.95, "visits": 0.65, "usage": 0.5}
NAMED = ["age", "income", "orders", "saturation", *LEANS_ON]


@dataclass(frozen=True)
class Background:
    rows: int = 2000  # on a weekday
    numeric: int = 16
    wander: float = 0.0  # the sd of each feature's daily level, in its own sds
    persistence: float = 0.5
    tails: float | None = None  # the daily levels' degrees of freedom, if they are not normal
    weekend: float = 0.0
    daily: float = 0.0  # the amplitude of a cycle within each day
    window: str = "1d"
    reference_days: int = 56
    bad_day: bool = False
    table: bool = False
    growth: float = 0.0  # of traffic, each day
    slow_negatives: int = 0  # extra days that the negative class's labels take


BACKGROUNDS = {
    "steady": Background(),
    "small": Background(rows=150),
    "large": Background(rows=20_000),
    "wobble": Background(wander=0.04),
    "weekly": Background(wander=0.04, weekend=0.4),
    "wide": Background(numeric=120, wander=0.04),
    "hourly": Background(wander=0.04, weekend=0.4, daily=0.3, window="1h", reference_days=28),
    "heavy_tails": Background(wander=0.04, tails=4),
    "long_swings": Background(wander=0.06, persistence=0.85),
    "bad_day": Background(wander=0.04, weekend=0.4, bad_day=True),
    "short": Background(wander=0.04, weekend=0.4, reference_days=5),
    "table": Background(wander=0.04, weekend=0.4, reference_days=28, table=True),
    "growing": Background(wander=0.04, growth=0.006),
    "slow_labels": Background(wander=0.04, weekend=0.4, slow_negatives=12),
}


class Truth(NamedTuple):
    kind: str | None
    columns: tuple[str, ...] = ()
    actions: tuple[str, ...] = ("investigate",)  # the most drastic action must be one of these
    segment: str = ""


CHANGES = {
    "none": Truth(None),
    "trivial": Truth(None),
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
    "label": Truth("label", actions=("investigate", "retrain")),
    "concept": Truth("concept", actions=("retrain",)),
    "reality": Truth("reality", actions=("escalate",)),
}


class Logs(NamedTuple):
    frame: pd.DataFrame
    background: Background
    onset: pd.Timestamp
    until: pd.Timestamp

    @property
    def reference_end(self):
        return FIRST_DAY + self.background.reference_days * DAY


def generate(background, change="none", seed=0, quiet_days=14, changed_days=21):
    """`background` is a name or a Background. Up to the onset, a seed gives the same rows whatever the change."""
    world = BACKGROUNDS.get(background, background)
    rng = np.random.default_rng([seed, *str(background).encode()])
    onset = world.reference_days + quiet_days
    days = np.arange(onset + changed_days)
    volume = world.rows * np.where((days % 7 >= 5) & (world.weekend > 0), 0.6, 1) * (1 + world.growth) ** days
    day = np.repeat(days, np.round(volume * np.exp(rng.normal(0, 0.05, len(days)))).astype(int))
    hour = rng.uniform(0, 24, len(day))
    hour = hour[np.lexsort((hour, day))]
    after = day >= onset
    levels = _levels(world, rng, len(days))[day] + world.daily * np.sin(hour * np.pi / 12)[:, None]
    frame = _rows(rng, levels, change, after, day - onset + 1)
    if (
        change == "label"
    ):  # redraw some negatives until they are positive, which leaves each class's inputs as they were
        redraw = np.flatnonzero(after & (frame["defaulted"] == 0) & (rng.random(len(day)) < 0.3))
        while len(redraw):
            fresh = _rows(rng, levels[redraw], "none", after[redraw], day[redraw]).set_axis(redraw)
            frame.loc[redraw] = fresh
            redraw = redraw[fresh["defaulted"] == 0]
    if world.bad_day:
        frame.loc[day == 17, "age"] *= 100
        frame.loc[(day == 17) & (hour < 14), "visits"] = np.nan
    frame.insert(0, "at", FIRST_DAY + pd.to_timedelta((day * 86_400 + hour * 3600).astype(int), unit="s"))
    frame["known_at"] = frame["at"] + pd.to_timedelta(2 + world.slow_negatives * (frame["defaulted"] == 0), unit="D")
    return Logs(frame, world, FIRST_DAY + onset * DAY, FIRST_DAY + len(days) * DAY)


def _levels(world, rng, days):
    shape, warm_up = (days + 50, world.numeric), 50
    shocks = (
        rng.standard_t(world.tails, shape) * (1 - 2 / world.tails) ** 0.5 if world.tails else rng.normal(size=shape)
    )
    wander = lfilter([world.wander * (1 - world.persistence**2) ** 0.5], [1, -world.persistence], shocks, axis=0)
    return wander[warm_up:] + world.weekend * np.outer(np.arange(days) % 7 >= 5, np.arange(world.numeric) % 2 == 0)


def _rows(rng, levels, change, after, age):
    count, width = levels.shape
    names = [*NAMED, *(f"extra{index}" for index in range(width - len(NAMED)))]
    on = {name: after * (change == name) for name in CHANGES}
    latent = pd.DataFrame(rng.normal(size=levels.shape), columns=names)
    latent["saturation"] = np.where(on["correlation"], -0.7, 0.7) * latent["orders"] + 0.714 * latent["saturation"]
    latent["income"] *= 1 + 0.3 * on["spread"]
    latent += levels + np.outer(on["reality"], np.where(np.arange(width) % 3 == 1, -0.8, 0.85))
    branch = rng.choice(list(BRANCHES), count, p=list(BRANCHES.values()))
    latent["age"] += 0.02 * on["trivial"] + 0.2 * on["shift"] + 0.02 * age * on["gradual"]
    latent["age"] += 0.8 * on["segment"] * (branch == "remote")
    latent["heat"] += 0.6 * on["prediction"]
    pull = sum(weight * latent[name] for name, weight in LEANS_ON.items())
    defaulted = rng.random(count) < expit(
        (pull + 1.2 * latent["balance"] * on["concept"]) * (1 - 0.9 * on["reality"]) - 0.9
    )

    shapes = [lambda z: 55 + 11 * z, lambda z: 900 * np.exp(0.7 * z), lambda z: np.round(14 + 4 * z).clip(0), expit]
    frame = pd.DataFrame({name: shapes[index % 4](latent[name]) for index, name in enumerate(names)})
    frame["heat"] = np.where(on["units"], (frame["heat"] - 32) * 5 / 9, frame["heat"])
    frame["heat"] = np.where(on["stuck"] & (rng.random(count) < 0.7), -1.0, frame["heat"])
    frame["visits"] = frame["visits"].mask(on["nulls"] & (rng.random(count) < 0.4))
    served = latent.assign(heat=(frame["heat"] - 55) / 11, visits=latent["visits"].where(frame["visits"].notna(), 0))
    risk = expit(sum(weight * served[name] for name, weight in LEANS_ON.items()) - 0.9)
    draw = rng.random(count)
    tier = np.where(draw < 0.1 + 0.15 * on["mix"], "gold", np.where(draw > 0.7, "silver", "bronze"))
    partner = np.char.add("p", np.minimum(rng.geometric(0.18, count), 24).astype(str))
    outputs = {"risk": risk, "declined": (risk > 0.5).astype(int), "defaulted": defaulted.astype(int)}
    return frame.assign(branch=branch, tier=tier, partner=partner, **outputs)


def write(folder, logs, **settings):
    """Write the logs and a monitor with default settings, but for those given; return the monitor's path."""
    folder, frame = Path(folder), logs.frame
    folder.mkdir(parents=True, exist_ok=True)
    reference = {"start": f"{FIRST_DAY:%F}", "end": f"{logs.reference_end:%F}"}
    if logs.background.table:
        early = frame["at"] < logs.reference_end
        frame[early].drop(columns=["at", "known_at", "risk", "declined"]).to_parquet(folder / "training.parquet")
        frame, reference = frame[~early], {"path": "training.parquet"}
    frame.to_parquet(folder / "logs.parquet", index=False)
    monitor = {
        "name": "credit",
        "source": {"path": "logs.parquet", "timestamp": "at"},
        "model": {"task": "binary", "score": "risk", "prediction": "declined"},
        "labels": {"column": "defaulted", "arrived_at": "known_at"},
        "segments": ["branch"],
        "window": logs.background.window,
        "reference": reference,
    }
    (folder / "monitor.yaml").write_text(yaml.safe_dump(monitor | settings))
    return folder / "monitor.yaml"
