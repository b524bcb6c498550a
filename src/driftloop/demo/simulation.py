"""A simulated courier firm: quiet weeks, a thermometer in the wrong unit, then roadworks that change what is late."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
from scipy.special import expit

FEATURES = ["temperature", "distance_km", "parcels", "stops_before", "vehicle", "zone"]
LABEL = "late"

# Days are numbered from the first that is logged. The first model is trained on days with negative numbers.
CELSIUS_DAYS = range(28, 32)
ROADWORKS_DAY = 42
FIRST_RUN_DAY = 50  # the demo runs the monitor on this day, and again on the last
LAST_DAY = 64

_ORDERS_PER_WEEKDAY = 1500
_SECONDS_PER_DAY = 86_400
_SEED_OF_DAY_ZERO = 1000


def orders(day: int, midnight: datetime) -> pd.DataFrame:
    """One day's orders as the feed delivers them, with whether each was late. A day's number is its seed."""
    rng = np.random.default_rng([_SEED_OF_DAY_ZERO + day])
    frame = _draw_features(rng, midnight)
    chance_of_late = _chance_of_late(frame, has_roadworks=day >= ROADWORKS_DAY)
    frame[LABEL] = (rng.random(len(frame)) < chance_of_late).astype(int)
    frame["confirmed_at"] = frame["ordered_at"] + timedelta(days=1)
    if day in CELSIUS_DAYS:
        frame["temperature"] = np.round((frame["temperature"] - 32) / 1.8, 1)
    return frame


def _draw_features(rng: np.random.Generator, midnight: datetime) -> pd.DataFrame:
    """A day's order times and features. Weekends have fewer orders, which go further."""
    is_weekend = midnight.weekday() >= 5
    count = rng.poisson(_ORDERS_PER_WEEKDAY * (0.7 if is_weekend else 1))
    seconds = np.sort(rng.integers(0, _SECONDS_PER_DAY, count))
    mean_fahrenheit = 61 + rng.normal(0, 0.2)
    mean_log_distance = 1.45 if is_weekend else 1.3
    return pd.DataFrame(
        {
            "ordered_at": midnight + pd.to_timedelta(seconds, unit="s"),
            "temperature": np.round(rng.normal(mean_fahrenheit, 11, count), 1),
            "distance_km": np.round(rng.lognormal(mean_log_distance, 0.5, count), 2),
            "parcels": 1 + rng.poisson(1.5, count),
            "stops_before": rng.poisson(6, count),
            "vehicle": rng.choice(["van", "bike", "car"], count, p=[0.5, 0.3, 0.2]),
            "zone": rng.choice(["centre", "harbour", "hills"], count, p=[0.5, 0.3, 0.2]),
        }
    )


def _chance_of_late(frame: pd.DataFrame, *, has_roadworks: bool) -> pd.Series:
    """The true relation between the features and the label, which is logistic."""
    log_odds = (
        1.9 * (np.log(frame["distance_km"]) - 1.3)
        + 0.35 * (frame["stops_before"] - 6)
        - 0.07 * (frame["temperature"] - 61)
    )
    # Roadworks hold up everything but the bikes, which are otherwise the slowest.
    by_bike = frame["vehicle"] == "bike"
    log_odds += np.where(by_bike, -1.8, 1.2) if has_roadworks else np.where(by_bike, 1.0, -0.4)
    return expit(log_odds - 1)
