"""A shop's log with every kind of column, and a checker that is given its days without a store."""

import tempfile
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import expit

from driftloop.config import load_monitor
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.system_columns import TIME
from driftloop.core.faults.checker import FeedChecker
from driftloop.core.faults.state import FeedState
from driftloop.core.profiling.profile import Profile
from driftloop.pipeline.baselines.fit import fit_baseline
from driftloop.pipeline.context import open_context
from driftloop.pipeline.scanning.scanner import WindowScan
from driftloop.store import codec
from tests.support import MODEL, REFERENCE_DAYS, day, write

ROWS = 300
COUNTRY_OF_CITY = {"Leeds": "UK", "York": "UK", "Lyon": "France", "Nice": "France", "Bonn": "Germany"}


def shop(number, rows=ROWS):
    """One day's rows. The model rests on `heat` and `price`."""
    rng = np.random.default_rng(number)
    times = pd.Timestamp(day(number)) + pd.to_timedelta(np.sort(rng.integers(0, 86_400, rows)), unit="s")
    city = rng.choice(list(COUNTRY_OF_CITY), rows)
    frame = pd.DataFrame(
        {
            "ts": times,
            "price": rng.lognormal(3, 0.5, rows).round(2),
            "heat": rng.normal(60, 10, rows),
            "age": rng.integers(18, 80, rows).astype(float),
            "items": rng.poisson(3, rows).astype(float),
            "rain": np.where(rng.random(rows) < 0.2 * (number % 3 == 0), rng.exponential(1, rows).round(1), 0),
            "plan": rng.choice(["Free", "Basic", "Pro", "unknown"], rows, p=[0.5, 0.3, 0.18, 0.02]),
            "weather": np.where(np.arange(rows) < rows * (number % 4) / 3, "Clear", "Mist"),
            "city": city,
            "country": [COUNTRY_OF_CITY[name] for name in city],
            "region": rng.choice(["north", "south", "isles"], rows, p=[0.5, 0.4, 0.1]),
            "weekday": times.day_name(),
            "is_weekend": (times.day_of_week >= 5).astype(int),
            "month": times.month_name(),
            "year": times.year,
            "version": "1",
        }
    )
    return scored(frame)


def scored(frame):
    logit = (frame["heat"].fillna(60) - 60) / 8 + 2 * (np.log(frame["price"].fillna(20).clip(lower=1)) - 3)
    return frame.assign(score=expit(logit), prediction=(logit >= 0).astype(int))


def some(frame, share):
    """A mask of that share of the rows, spread over the day."""
    return np.arange(len(frame)) % 100 < 100 * share


@cache
def fitted(reference="period", rows=ROWS):
    """The calendar and the baseline. The reference is a `period`, a `table`, or a period of `workdays` alone."""
    days = [shop(number, rows) for number in range(REFERENCE_DAYS + 1)]
    frame = pd.concat([each for number, each in enumerate(days) if reference != "workdays" or number % 7 < 5])
    settings = {"model": MODEL | {"version": "version"}, "segments": ["region"]}
    with tempfile.TemporaryDirectory() as folder:
        if reference == "table":
            frame.drop(columns=["ts", "score", "prediction", "version"]).to_parquet(f"{folder}/training.parquet")
            frame, settings["reference"] = days[-1], {"path": "training.parquet"}
        monitor = load_monitor(write(folder, frame, **settings))
        with open_context(monitor, store_url=f"sqlite:///{folder}/store.db") as context:
            return monitor.calendar, fit_baseline(context, monitor.period, None, day(REFERENCE_DAYS + 1))


class Feed:
    """Checks and learns one day after another, from the first after the reference."""

    def __init__(self, reference="period", rows=ROWS, sensitive=()):
        self.calendar, self.baseline = fitted(reference, rows)
        self.checker = FeedChecker(self.baseline, self.calendar, sensitive)
        self.today, self.rows, self.forms = REFERENCE_DAYS, rows, []
        self.frame = None  # the latest day's rows

    def day(self, damage=lambda frame: frame, *, learns=True, has_form=True, **options):
        """The conditions of the next day, whose rows pass through `damage`."""
        window, schema = self.calendar.at(day(self.today)), self.baseline.reference.schema
        self.frame = damage(shop(self.today, self.rows))
        self.today += 1
        scan = WindowScan(window)
        if len(self.frame):
            times = pa.array(self.frame["ts"].dt.as_unit("us").astype("int64").to_numpy())
            table = pa.Table.from_pandas(self.frame, preserve_index=False).append_column(TIME, times)
            scan.add_inputs(schema, Profile.of(schema, Chunk(table)), table)
        data = scan.data(schema, None)
        self.forms.append(scan.form(self.baseline.form_reader, data))
        form = self.forms[-1] if has_form else None
        options = {"expected_rows": self.rows} | options
        conditions = self.checker.check(window, form, data.profile.for_storage, **options)
        if learns:
            self.checker.learn(conditions)
        return conditions

    def found(self, damage=lambda frame: frame, days=1, **options):
        """For each of the next days, the check and the column of each fault."""
        return [[(each.check, each.column) for each in self.day(damage, **options)] for _ in range(days)]

    def restart(self, baseline=None):
        """Carry on with a new checker, from only what a store would give it."""
        state = codec.decode(codec.encode(self.checker.state), FeedState)
        self.baseline = baseline or self.baseline
        self.checker = FeedChecker(self.baseline, self.calendar)
        self.checker.resume(state, [form for form in self.forms if form.window.start in state.replayed_starts])


def change(column, function, rescore=True):
    """Damage that passes a column through a function, by default before the model sees it."""

    def damage(frame):
        changed = frame.assign(**{column: function(frame[column])})
        return scored(changed) if rescore else changed

    return damage


def overwrite(column, value, share):
    return change(column, lambda values: values.mask(some(values, share), value))


def shuffle(*columns):
    def damage(frame):
        order = np.random.default_rng(0).permutation(len(frame))
        return frame.assign(**{name: frame[name].to_numpy()[order] for name in columns})

    return damage


def both(first, second):
    return lambda frame: second(first(frame))


def no_rows(frame):
    return frame[:0]
