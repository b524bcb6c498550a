"""Whatever a log holds, a monitor gives results or a deserved refusal, and its pages render."""

import re
import tempfile
from contextlib import closing
from datetime import timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftloop.errors import InputError
from driftloop.pipeline import environment
from driftloop.report import pages
from driftloop.report.links import Links
from driftloop.store.database import Database
from tests import postgres as pg
from tests.awkward import REFERENCE, awkward
from tests.support import MODEL, day, evaluate_until, write

KINDS = [
    st.floats(),
    st.floats(0, 1),
    st.integers(0, 1),
    st.integers(-(2**63), 2**63 - 1),
    st.booleans(),
    st.sampled_from(["", " ", "a", "A", "1", "<b>", "x=y:z", "'"]),
    st.sampled_from([Decimal("3.25"), Decimal("-0.01")]),
]
# A column draws from a few values in the reference, and from a few others afterwards.
columns = st.sampled_from(KINDS).flatmap(
    lambda kind: st.tuples(*[st.lists(kind | st.none(), min_size=1, max_size=6)] * 2)
)
MODELS = [
    None,
    MODEL,
    {"task": "regression", "prediction": "prediction"},
    {"task": "multiclass", "prediction": "prediction"},
]


def assert_refusal_is_deserved(message, model, table, reference_rows):
    """The one thing that may be refused is a binary model's column of several classes, none of them positive."""
    refusal = re.fullmatch(
        r"(prediction|label) holds .*, and never '1'; set model.positive to the positive class", message
    )
    assert refusal, message
    assert model == MODEL
    values = {value for value in table[refusal[1]][:reference_rows] if value is not None}
    assert len(values) > 1
    assert not values & {1, "1"}


@settings(max_examples=25)
@given(
    st.fixed_dictionaries(dict.fromkeys(("a", "b", "group", "score", "prediction", "label"), columns)),
    st.sampled_from(MODELS),
    st.sampled_from([1, 40]),
)
def test_any_log(pools, model, rows):
    rng = np.random.default_rng(0)
    table = {"ts": [day(0) + timedelta(days=number / rows) for number in range(11 * rows)]}
    for name, sides in pools.items():
        table[name] = [
            pool[at]
            for pool, days in zip(sides, (8, 3), strict=True)
            for at in rng.integers(len(pool), size=days * rows)
        ]
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("DRIFTLOOP_HOME", folder)
        pq.write_table(pa.table(table), f"{folder}/log.parquet")
        reference = {"start": f"{day(0):%F}", "end": f"{day(8):%F}"}
        try:
            views = evaluate_until(
                write(folder, reference=reference, model=model, labels={"column": "label"}, segments=["group"]), 11
            )
        except InputError as error:
            assert_refusal_is_deserved(str(error), model, table, reference_rows=8 * rows)
            return
        assert len(views.windows) == 3
        assert (np.isfinite(views.metrics["value"].astype(float)) | views.metrics["reason"].notna()).all()
        with closing(Database(environment.store_url())) as store:
            assert "Timeline" in pages.monitor_page(store, "demo")
            assert all(pages.column_page(store, "demo", name, links=Links("/", "/x")) for name in "ab")


def test_awkward_columns_give_the_same_rows_from_postgres_as_from_files(tmp_path, postgres, monkeypatch):
    from_files = evaluate_until(write(tmp_path, frame := awkward(), reference=REFERENCE), 3)
    pg.load(postgres, "log", frame)
    monkeypatch.setenv("WAREHOUSE", postgres)
    monkeypatch.setenv("DRIFTLOOP_STORE_URL", postgres)
    source = {"url_env": "WAREHOUSE", "table": "log", "timestamp": "ts"}
    evaluate_until(write(tmp_path, frame, source=source, reference=REFERENCE), 3).assert_same(from_files)
