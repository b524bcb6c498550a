"""Where state lives, from the environment."""

import os
from pathlib import Path
from urllib.parse import urlsplit


def home() -> Path:
    return Path(os.environ.get("DRIFTLOOP_HOME") or ".driftloop").expanduser().absolute()


def store_url() -> str:
    return os.environ.get("DRIFTLOOP_STORE_URL") or f"sqlite:///{home() / 'store.db'}"


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{home() / 'mlflow.db'}"


def mlflow_page() -> str | None:
    """Where a browser finds MLflow, which need not be where tasks do."""
    parts = urlsplit(os.environ.get("DRIFTLOOP_MLFLOW_URL") or tracking_uri())
    address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
    return address if parts.scheme in ("http", "https") else None
