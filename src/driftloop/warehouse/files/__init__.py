"""Logs and tables that are held in files, which DuckDB reads."""
