"""Files, saved the ways that people save them, give the same results as Parquet or are refused with the cause."""

import pytest

from driftloop.errors import InputError
from tests.support import between, evaluate_until, features, logs, write
from tests.warehouse.support import DAYS, awkward_log, monitor_source, without_zones

LOG = awkward_log()


def csv(frame=LOG, **options):
    return without_zones(frame).to_csv(index=False, **options)


def saved_as(case, text, name="log.csv", **source):
    return pytest.param(text, source | {"path": name}, id=case)


@pytest.mark.parametrize(
    ("text", "source"),
    [
        saved_as("csv", LOG.to_csv(index=False)),
        saved_as("european", "\ufeff" + csv(sep=";", decimal=",", lineterminator="\r\n", date_format="%d.%m.%Y %H:%M")),
        saved_as("title and blanks", "Export of the log\n\n" + csv(sep="\t") + "\n" + "\t" * 10 + "\n", "log.tsv"),
        saved_as(
            "padded title and other case",
            "Export,,,,,,,,,,\n" + csv(LOG.rename(columns={"ts": " TS ", "score": "Score"}), na_rep="NA"),
        ),
        saved_as("declared dates", csv(date_format="%d/%m/%Y %H:%M"), timestamp_format="%d/%m/%Y %H:%M"),
        saved_as("trailing separator", csv().replace("\n", ",\n").replace(",-", ",\N{MINUS SIGN}")),
        saved_as("mixed line ends", csv().replace("\n", "\r\n", 9)),
        saved_as("lines of spaces", csv().replace("\n", "\n  \n", 9)),
        saved_as(
            "json lines", LOG.to_json(orient="records", lines=True, date_format="iso", double_precision=15), "log.jsonl"
        ),
    ],
)
def test_a_text_file_gives_what_parquet_does(text, source, tmp_path, views_from_parquet):
    (tmp_path / source["path"]).write_bytes(text.encode())
    monitor_source(tmp_path, source).assert_same(views_from_parquet, ["windows", "metrics"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ts,x\n04/05/2025,1\n23/05/2025,2\n", "ambiguous.*timestamp_format"),
        ("ts,x\n1736121600,1\n", "epoch_s"),
        ("ts;x\n2025-01-06;1,234\n2025-01-07;2,500\n", "decimal"),
        ("when,x\n2025-01-06,1\n", "source.timestamp is 'ts'.*Choose from: when, x"),
        ("ts,x\n2030-01-06,1\n", "no rows from 6 January 2025"),
        pytest.param("ts,x\n" + "2025-01-06,1\n" * 300 + "Total,300\n", "Total", id="a row of totals"),
        ("ts,x,X\n2025-01-06,1,2\n", "two columns"),
    ],
)
def test_an_ambiguous_file_is_refused_with_the_cause(text, message, tmp_path):
    (tmp_path / "log.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        evaluate_until(write(tmp_path, source={"path": "log.csv", "timestamp": "ts"}), DAYS)


@pytest.mark.parametrize("name", ["a", "z"], ids=["read first", "read last"])
def test_a_file_that_lacks_a_column_gives_missing_values(name, tmp_path):
    frame = features(logs(29, 50))
    lacks_column = between(frame, 28) & (frame.index % 2 == 0)
    frame[lacks_column].drop(columns="heat").to_parquet(tmp_path / f"{name}.parquet")
    frame[~lacks_column].to_parquet(tmp_path / "m.parquet")
    views = evaluate_until(write(tmp_path, source={"path": "*.parquet", "timestamp": "ts"}), 29)
    assert views.metric("missing_rate", "heat")["value"].tolist() == [0.5]
