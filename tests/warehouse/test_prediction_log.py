"""Scans of the log, with its joins to features and labels."""

import pandas as pd
import pyarrow as pa

from driftloop.core.data.system_columns import ARRIVED, BUSINESS, CONTROL, DELIVERY, FIRST, RAW, REPLACED, TIME
from driftloop.core.data.windows import Window, micros
from driftloop.warehouse.prediction_log import PredictionLog
from tests.support import LABELS, day, evaluate_until, logs, write
from tests.warehouse.support import open_log

LOG = pd.DataFrame({"key": [1, 2, 3], "ts": [day(0), day(1), day(2)], "Price": [10.0, 20.0, 30.0]})
FIRST_TWO_DAYS = Window(day(0), day(2))


def scan(log, *names):
    rows = pa.concat_tables(log.scan(FIRST_TWO_DAYS, list(names)))
    order = [name for name in (TIME, DELIVERY) if name in rows.column_names]
    return rows.sort_by([(name, "ascending") for name in order]).to_pydict()


def test_a_scan_gives_the_spans_rows_under_the_names_asked_for(tmp_path):
    with open_log(tmp_path, {"log": LOG}) as log:
        assert scan(log, "price", "absent") == {TIME: [micros(day(0)), micros(day(1))], "price": [10, 20]}
        assert log.locate("price").name == "Price"
        assert (log.first_time(), log.last_time()) == (day(0), day(2))


def test_a_repeated_id_takes_its_latest_features_and_only_needed_tables_are_joined(tmp_path):
    inputs = pd.DataFrame({"key": ["1", "1"], "ts": [day(0), day(1)], "age": [30, 31]})
    with open_log(tmp_path, {"log": LOG, "inputs": inputs}, {"id": "key", "join": ["inputs.parquet"]}) as log:
        assert scan(log, "age")["age"] == [31, None]
        assert "JOIN" not in log.select(FIRST_TWO_DAYS, ["price"]).sql


def test_every_delivery_of_a_label_is_kept_with_its_times(tmp_path):
    outcomes = pd.DataFrame({"key": [1, 1], "label": [0, 1], "label_ts": [day(5), day(3)]})
    labels = LABELS | {"path": "outcomes.parquet"}
    with open_log(tmp_path, {"log": LOG, "outcomes": outcomes}, {"id": "key"}, labels=labels) as log:
        rows = scan(log, "label")
    first, second = micros(day(3)), micros(day(5))
    assert rows["label"] == [1, 0, None]
    assert rows[ARRIVED] == [first, second, None]
    assert rows[REPLACED] == [second, None, None]
    assert rows[FIRST] == [first, first, None]


def test_the_business_metric_is_the_users_sql(tmp_path):
    business = {"metric": "price * 2 -- in cents", "control": "price > 15 AND 'key' <> ''"}
    with open_log(tmp_path, {"log": LOG}, business=business) as log:
        rows = scan(log, BUSINESS, CONTROL)
        assert log.business_columns == ["Price"]
    assert (rows[BUSINESS], rows[CONTROL]) == ([20, 40], [0, 1])


def test_a_sensitive_column_is_masked_in_every_spelling_unless_asked_for_raw(tmp_path):
    with open_log(tmp_path, {"log": LOG}, sensitive=["price"]) as log:
        rows = scan(log, "price", "Price", RAW + "price")
    assert rows["price"] == rows["Price"] == ["group 14", "group 31"]
    assert rows[RAW + "price"] == [10, 20]


def test_a_catch_up_is_one_scan_for_its_windows_and_one_for_its_probes(tmp_path, monkeypatch):
    path = write(tmp_path, logs(70, 30))
    evaluate_until(path, 28)
    spans, real_scan = [], PredictionLog.scan

    def recording_scan(self, span, names):
        spans.append(span)
        return real_scan(self, span, names)

    monkeypatch.setattr(PredictionLog, "scan", recording_scan)
    assert len(evaluate_until(path, 70).windows) == 42
    windows_scan, _probes_scan = spans
    assert windows_scan == (day(28), day(70))
