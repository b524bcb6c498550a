"""A valid monitor's text, and a way to load variations of it."""

from driftloop.config import load_monitor

GOOD = (
    "name: m\nsource:\n  path: log.csv\n  timestamp: ts\nwindow: 1d\nreference: {start: 2025-01-06, end: 2025-03-03}\n"
)


def load(tmp_path, text):
    (tmp_path / "m.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_monitor(tmp_path / "m.yaml")
