"""The faults that a public data set really has."""

import pandas as pd
import pytest

from tests.support import evaluate_until, write


@pytest.mark.parametrize(
    ("date", "column", "words"), [("2014-01-31", "temp", " 0 "), ("2016-07-11", "rain_1h", "as high as 9831.3")]
)
def test_a_weather_stations_impossible_readings_are_faults(shared, tmp_path, date, column, words):
    date = pd.Timestamp(date, tz="UTC")
    rows = pd.read_parquet(shared("data/metro_traffic.parquet"), columns=["ts", "temp", "rain_1h"])
    reference = {"start": f"{date - pd.Timedelta(days=56):%F}", "end": f"{date:%F}"}
    incidents = evaluate_until(write(tmp_path, rows, reference=reference), date + pd.Timedelta(days=1)).incidents
    (fault,) = incidents[incidents["kind"] == "data_fault"].itertuples()
    assert fault.top_column == column
    assert words in fault.summary
