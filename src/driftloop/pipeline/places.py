"""Where state lives, from the environment."""

import os
from pathlib import Path


def home() -> Path:
    return Path(os.environ.get("DRIFTLOOP_HOME") or ".driftloop").expanduser().absolute()


def store_url() -> str:
    return os.environ.get("DRIFTLOOP_STORE_URL") or f"sqlite:///{home() / 'store.db'}"


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{home() / 'mlflow.db'}"
