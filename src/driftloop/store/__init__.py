"""The record: baselines, profiles and results, in Postgres or SQLite."""
