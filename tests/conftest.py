import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests import postgres as postgres_server

# Two test workers already fill two cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
settings.register_profile(
    "quick", max_examples=40, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """No test touches a real store."""
    for name in ("DRIFTLOOP_STORE_URL", "MLFLOW_TRACKING_URI"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("DRIFTLOOP_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def empty_mlflow(tmp_path_factory):
    from driftloop.tracking.client import Tracking

    path = tmp_path_factory.mktemp("mlflow") / "mlflow.db"
    Tracking(f"sqlite:///{path}")
    return path.read_bytes()


@pytest.fixture
def mlflow(home, empty_mlflow):
    """Copies MLflow's tables, which take seconds to create."""
    home.mkdir(exist_ok=True)
    (home / "mlflow.db").write_bytes(empty_mlflow)


@pytest.fixture(scope="session")
def shared():
    """Finds a public data set or a published table, which are kept outside the project."""

    def find(name):
        if not (SHARED / name).exists():
            pytest.skip(f"../shared/{name} is absent")
        return SHARED / name

    return find


@pytest.fixture(scope="session")
def server():
    binaries = postgres_server.find() or postgres_server.fetch()
    if binaries is None:
        message = "PostgreSQL was not found and could not be fetched; install it, or micromamba"
        pytest.fail(message) if os.environ.get("CI") == "true" else pytest.skip(message)
    with postgres_server.Server(binaries) as running:
        yield running


@pytest.fixture
def postgres(server):
    """The URL of a new, empty database."""
    return server.new_database()


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, monkeypatch):
    if request.param == "postgres":
        monkeypatch.setenv("DRIFTLOOP_STORE_URL", request.getfixturevalue("postgres"))
    return request.param
