import pytest
import sqlalchemy as sa

from driftloop.errors import InputError, ServiceError
from driftloop.store.database import Database


def test_a_store_that_is_slow_times_out(postgres):
    with pytest.raises(ServiceError, match="timeout"):
        Database(postgres, timeout=1).read(sa.select(sa.func.pg_sleep(30)))


@pytest.mark.parametrize(("url", "message"), [("store.db", "not a URL"), ("mysql:///store", "PostgreSQL or SQLite")])
def test_a_bad_url_is_refused(url, message):
    with pytest.raises(InputError, match=message):
        Database(url)
