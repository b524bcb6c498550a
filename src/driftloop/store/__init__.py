"""Stores baselines, profiles and results in Postgres or SQLite. `Store` is the way in."""
