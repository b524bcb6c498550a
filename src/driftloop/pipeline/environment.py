"""Where the store and MLflow are, according to the environment variables."""

import os
from pathlib import Path
from urllib.parse import urlsplit


def home() -> Path:
    """The folder for the SQLite store and the local MLflow, which are used where no server is named."""
    return Path(os.environ.get("DRIFTLOOP_HOME") or ".driftloop").expanduser().absolute()


def store_url() -> str:
    return os.environ.get("DRIFTLOOP_STORE_URL") or f"sqlite:///{home() / 'store.db'}"


def tracking_uri() -> str:
    """The address at which the steps reach MLflow."""
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{home() / 'mlflow.db'}"


def mlflow_page() -> str | None:
    """The address at which a browser reaches MLflow, without credentials. None if MLflow is not a web server."""
    parts = urlsplit(os.environ.get("DRIFTLOOP_MLFLOW_URL") or tracking_uri())
    if parts.scheme not in ("http", "https"):
        return None
    host_and_port = parts.netloc.rpartition("@")[2]
    return f"{parts.scheme}://{host_and_port}{parts.path.rstrip('/')}"
