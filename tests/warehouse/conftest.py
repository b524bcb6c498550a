import pytest

from tests.warehouse.support import awkward_log, monitor_source


@pytest.fixture(scope="session")
def views_from_parquet(tmp_path_factory):
    """What monitoring `awkward_log` gives from Parquet. Every other kind of source must give the same."""
    folder = tmp_path_factory.mktemp("parquet")
    awkward_log().to_parquet(folder / "log.parquet", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DRIFTLOOP_HOME", str(folder))
        patch.delenv("DRIFTLOOP_STORE_URL", raising=False)
        return monitor_source(folder, {"path": "log.parquet"})
