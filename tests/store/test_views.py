import psycopg2
import pytest

from driftloop.store import views
from driftloop.store.database import Database
from tests import postgres as pg
from tests.support import evaluate_until, features, logs, write


def test_the_bi_role_reads_the_views_and_nothing_under_them(tmp_path, postgres, monkeypatch):
    monkeypatch.setenv("DRIFTLOOP_STORE_URL", postgres)
    evaluate_until(write(tmp_path, features(logs(30, 50))), 30)
    views.grant(Database(postgres), 'B"I %s')
    as_role = 'SET ROLE "B""I %s"; '
    assert pg.execute(postgres, as_role + "SELECT COUNT(*) FROM driftloop.v_windows") == [(2,)]
    assert pg.execute(postgres, as_role + "SELECT COUNT(*) FROM driftloop.v_suite_results") == [(0,)]
    for forbidden in (
        "SELECT sample FROM driftloop.profiles",
        "SELECT * FROM driftloop.baselines",
        "DELETE FROM driftloop.v_windows",
    ):
        with pytest.raises(psycopg2.errors.InsufficientPrivilege):
            pg.execute(postgres, as_role + forbidden)


def test_every_column_of_every_view_has_a_comment(postgres):
    Database(postgres).close()
    has_comment = """
        SELECT DISTINCT col_description(c.oid, attnum) IS NOT NULL
        FROM pg_attribute JOIN pg_class AS c ON c.oid = attrelid
        WHERE relkind = 'v' AND relnamespace = 'driftloop'::regnamespace"""
    assert pg.execute(postgres, has_comment) == [(True,)]
