"""The public data sets as a model would meet them: a time `ts`, its features, and the label `y`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchmarks.public_data import read, with_clock_features

DAY = pd.Timedelta(days=1)
REFERENCE = pd.Timedelta(weeks=8)


@dataclass(frozen=True)
class Dataset:
    """Rows in time order. Those before the reference train the model, and those after it are monitored."""

    rows: pd.DataFrame
    task: str
    reference_start: pd.Timestamp
    numbers: tuple[str, ...]  # the numeric features that faults are put into
    categories: tuple[str, ...]  # and the categorical ones
    segment: str | None = None

    @property
    def features(self):
        return list(self.rows.columns.drop(["ts", "y"]))

    @property
    def reference_end(self):
        return self.reference_start + REFERENCE

    @property
    def until(self):
        """The end of monitoring. The last day is left out, since it may be incomplete."""
        return self.rows["ts"].iloc[-1].floor("D")


def between(rows, start, end):
    """The rows from `start` up to `end`."""
    return rows[rows["ts"].between(start, end, inclusive="left")]


def hotels():
    """Will a booking be cancelled? Guests book in groups, and prices and lead times follow the season."""
    bookings = read("hotel_bookings")
    bookings["nights"] = bookings["stays_in_weekend_nights"] + bookings["stays_in_week_nights"]
    bookings = bookings.rename(columns={"total_of_special_requests": "requests", "is_canceled": "y"})
    features = ["hotel", "lead_time", "adr", "adults", "country", "market_segment", "deposit_type", "customer_type"]
    return Dataset(
        bookings[["ts", *features, "nights", "requests", "y"]],
        task="binary",
        reference_start=pd.Timestamp("2015-11-02"),
        numbers=("lead_time", "adr", "nights"),
        categories=("market_segment", "country"),
        segment="hotel",
    )


def bikes():
    """How many bikes are hired in an hour? There are few rows, the weather comes in spells, and the scheme grows."""
    hours = read("bike_sharing_hourly").rename(columns={"cnt": "y"})
    hours["weather"] = np.select([hours["weathersit"] == 1, hours["weathersit"] == 2], ["Clear", "Mist"], "Rain")
    return Dataset(
        hours[["ts", "hr", "workingday", "temp", "hum", "windspeed", "weather", "y"]],
        task="regression",
        reference_start=pd.Timestamp("2011-05-02"),
        numbers=("temp", "hum", "windspeed"),
        categories=("weather",),
    )


def retail():
    """Is an order line for ten items or more? One invoice can fill much of a day, and the shop is often shut."""
    lines = read("online_retail").rename(columns={"UnitPrice": "price", "Country": "country"})
    lines["hour"] = lines["ts"].dt.hour
    lines["name_length"] = lines["Description"].str.len()
    lines["buyer"] = lines["CustomerID"].notna().map({True: "Account", False: "Guest"})
    lines["y"] = lines["Quantity"].ge(10).astype(int)
    return Dataset(
        lines[["ts", "price", "country", "hour", "name_length", "buyer", "y"]],
        task="binary",
        reference_start=pd.Timestamp("2011-01-31"),
        numbers=("price", "name_length"),
        categories=("country", "buyer"),
    )


def flights():
    """Is a flight over 15 minutes late? Storms decide that, and the model cannot see them."""
    legs = read("us_flights_2001")
    legs["minute_of_day"] = 60 * legs["ts"].dt.hour + legs["ts"].dt.minute
    legs["y"] = legs["delay"].gt(15).astype(int)
    return Dataset(
        legs[["ts", "distance", "origin", "destination", "minute_of_day", "y"]],
        task="binary",
        reference_start=pd.Timestamp("2001-01-22"),
        numbers=("distance", "minute_of_day"),
        categories=("origin", "destination"),
    )


def metro():
    """How many cars pass in an hour? It has calendar columns, and hours that are logged more than once."""
    return _metro("2016-07-18", reference_start="2016-10-03", end="2018-01-01")


def metro_gaps():
    """The same road in the years when its feed really broke."""
    return _metro("2012-10-02", reference_start="2013-03-04", end="2015-08-01")


def _metro(start, reference_start, end):
    hours = with_clock_features(between(read("metro_traffic"), start, end))
    hours = hours.rename(columns={"weather_main": "weather", "traffic_volume": "y"}).assign(month=hours["ts"].dt.month)
    return Dataset(
        hours[["ts", "hour", "weekday", "month", "temp", "rain_1h", "clouds_all", "weather", "y"]],
        task="regression",
        reference_start=pd.Timestamp(reference_start),
        numbers=("temp", "clouds_all"),
        categories=("weather",),
    )


def electricity():
    """Is the price above its recent average? Prices spike, and labels come in runs."""
    half_hours = read("elec2").query("ts >= '1997-05-05'")  # Victoria's columns are constant until then
    half_hours = half_hours.assign(time_of_day=_time_of_day(half_hours), y=half_hours["class"].eq("UP").astype(int))
    numbers = ("nswprice", "nswdemand", "vicprice", "vicdemand", "transfer")
    return Dataset(
        half_hours[["ts", "day", "period", *numbers, "time_of_day", "y"]],
        task="binary",
        reference_start=pd.Timestamp("1997-08-04"),
        numbers=numbers,
        categories=("time_of_day",),
        segment="time_of_day",
    )


def bridge():
    """How many cyclists cross in an hour, given the calendar and earlier counts? It runs into the lockdown of 2020."""
    hours = with_clock_features(read("fremont_bridge").dropna().drop_duplicates("ts"))
    hours["y"] = (hours["northbound"] + hours["southbound"]).astype(float)
    riders = hours.set_index("ts")["y"]
    lags = {"two_days_ago": 2 * DAY, "week_ago": 7 * DAY}
    for name, lag in lags.items():
        hours[name] = (hours["ts"] - lag).map(riders)
    hours = hours.assign(year=hours["ts"].dt.year, month=hours["ts"].dt.month, time_of_day=_time_of_day(hours))
    hours = between(hours, "2018-01-01", "2020-07-01")
    return Dataset(
        hours[["ts", "year", "month", "weekday", "hour", *lags, "time_of_day", "y"]],
        task="regression",
        reference_start=pd.Timestamp("2019-01-07"),
        numbers=tuple(lags),
        categories=("time_of_day",),
        segment="time_of_day",
    )


def _time_of_day(rows):
    return (rows["ts"].dt.hour // 6).map(dict(enumerate(["Night", "Morning", "Afternoon", "Evening"])))


DATASETS = {build.__name__: build for build in (hotels, bikes, retail, flights, metro, electricity, bridge, metro_gaps)}
# Each group is reported apart. `metro_gaps` is in neither, since it has too many real faults to count as quiet.
GROUPS = {"main": ("hotels", "bikes", "retail", "flights"), "further": ("metro", "electricity", "bridge")}
