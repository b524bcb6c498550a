"""A simulated courier firm: quiet weeks, a thermometer in the wrong unit, then roadworks that change what is late."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
from scipy.special import expit

FEATURES = ["temperature", "distance_km", "parcels", "stops_before", "vehicle", "zone"]
CELSIUS_DAYS = range(28, 32)
ROADWORKS_FROM = 42
NOTICED_BY = 50  # the day on which the demo first runs the monitor
DAYS = 64
_ROWS_A_DAY = 1500


def orders(day: int, midnight: datetime) -> pd.DataFrame:
    """One day's orders as the feed delivers them, with what became of each."""
    rng = np.random.default_rng([day + 1000])
    weekend = midnight.weekday() >= 5
    rows = rng.poisson(_ROWS_A_DAY * (0.7 if weekend else 1))
    frame = pd.DataFrame({
        "ordered_at": midnight + pd.to_timedelta(np.sort(rng.integers(0, 86_400, rows)), unit="s"),
        "temperature": np.round(rng.normal(61 + rng.normal(0, 0.2), 11, rows), 1),
        "distance_km": np.round(rng.lognormal(1.3 + 0.15 * weekend, 0.5, rows), 2),
        "parcels": 1 + rng.poisson(1.5, rows),
        "stops_before": rng.poisson(6, rows),
        "vehicle": rng.choice(["van", "bike", "car"], rows, p=[0.5, 0.3, 0.2]),
        "zone": rng.choice(["centre", "harbour", "hills"], rows, p=[0.5, 0.3, 0.2]),
    })  # fmt: skip
    by_bike = frame["vehicle"] == "bike"
    delay = (
        1.9 * (np.log(frame["distance_km"]) - 1.3)
        + 0.35 * (frame["stops_before"] - 6)
        - 0.07 * (frame["temperature"] - 61)
    )
    # Roadworks hold up everything but the bikes, which used to be the slowest.
    delay += np.where(by_bike, -1.8, 1.2) if day >= ROADWORKS_FROM else np.where(by_bike, 1.0, -0.4)
    frame["late"] = (rng.random(rows) < expit(delay - 1)).astype(int)
    frame["confirmed_at"] = frame["ordered_at"] + timedelta(days=1)
    if day in CELSIUS_DAYS:
        frame["temperature"] = np.round((frame["temperature"] - 32) / 1.8, 1)
    return frame
