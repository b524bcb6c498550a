import re
from contextlib import closing

import numpy as np
import pytest
import sqlalchemy as sa
from click.testing import CliRunner

from driftloop.cli.main import driftloop
from driftloop.errors import InputError
from driftloop.pipeline import environment
from driftloop.store import tables
from driftloop.store.database import Database
from tests.personal_logs import BURST_FROM, DAYS, free_pages, personal_logs, personal_monitor, stored_text
from tests.support import Views, between, day, evaluate_until, run

WARDS = re.compile(r"oncology|maternity|psychiatry|(?<![\da-f.])73219(?![\da-f])")  # not part of a random hash


def forget(*arguments, answer=""):
    return CliRunner().invoke(driftloop, ["forget", *map(str, arguments)], input=answer, catch_exceptions=False).output


def ward_monitor(folder, **settings):
    """A new ward and one stuck dose, neither of which looks personal."""
    frame = personal_logs()[["ts", "a", "plan", "score", "prediction", "label", "label_ts"]].copy()
    frame["ward"] = np.where(np.sin(frame.index**2 * 3.3) > 0.3, "oncology", "maternity")
    frame["dose"] = (73_000 + 900 * np.sin(frame.index**2 * 4.1)).round()
    frame.loc[between(frame, BURST_FROM) & (frame.index % 5 < 3), ["ward", "dose"]] = "psychiatry", 73219
    return personal_monitor(folder, frame, segments=["ward"], **settings)


def monitors_by_table():
    with closing(Database(environment.store_url())) as database:
        return {name: database.read(sa.select(table.c.monitor)) for name, table in tables.metadata.tables.items()}


def test_a_monitor_is_forgotten_only_after_a_yes_and_others_are_untouched(tmp_path, store):
    evaluate_until(ward_monitor(tmp_path / "other", name="other"), 15, read=False)
    only_other, path = monitors_by_table(), ward_monitor(tmp_path)
    first = evaluate_until(path, BURST_FROM + 1)
    for answer in ("", "n\n"):
        with pytest.raises(InputError, match="nothing was deleted"):
            forget(path, answer=answer)
    Views(path).assert_same(first)
    (tmp_path / "log.parquet").unlink()
    assert f"{first.incidents['incident_id'][0]} is open, and nobody will be told" in forget("demo", answer="y\n")
    assert monitors_by_table() == only_other
    with pytest.raises(InputError, match="has no results of 'demo'"):
        forget(path, "--yes")
    evaluate_until(ward_monitor(tmp_path), BURST_FROM + 1).assert_same(first)


def test_a_columns_values_go_from_the_store_and_mlflow_and_never_come_back(tmp_path, home, mlflow):
    from driftloop.tracking.client import Tracking

    def files():
        return b"".join(file.read_bytes() for file in home.rglob("*") if file.is_file()).decode("latin1")

    path = ward_monitor(tmp_path)
    before = run(path, BURST_FROM + 2)
    assert set(WARDS.findall(files())) == {"oncology", "maternity", "psychiatry", "73219"}
    with pytest.raises(InputError, match=r"never watched a column 'wards'.*Did you mean 'ward'"):
        forget(path, "--column", "wards", "--yes")
    for column in ("Ward", "dose"):
        forget(path, "--column", column, "--yes")
    assert not re.findall("oncology|maternity|psychiatry|at 73219", files())
    assert free_pages(home / "store.db") == 0
    forgotten = Views(path)
    assert forgotten.incidents["summary"].str.startswith("dose was stuck at (hidden) in 60% of rows").any()
    assert forgotten.metric("share:free").equals(before.metric("share:free"))

    after = evaluate_until(path, DAYS)
    assert after.incidents["incident_id"].tolist() == before.incidents["incident_id"].tolist()
    assert after.incidents["closed_window"].isna().all()
    assert after.metric("share:(hidden 1)", "ward")["value"].notna().sum() == len(after.windows)
    evaluate_until(ward_monitor(tmp_path, bins=8), DAYS, read=False, restate_from=day(DAYS - 1))
    assert not WARDS.findall(stored_text())

    client = Tracking(environment.tracking_uri()).client
    experiment = client.get_experiment_by_name("driftloop.demo").experiment_id
    retrain = client.create_run(experiment, tags={"driftloop.key": "retrain-20250101"})
    assert "mlflow gc" in forget(path, "--yes")
    assert [each.info.run_id for each in client.search_runs([experiment])] == [retrain.info.run_id]
