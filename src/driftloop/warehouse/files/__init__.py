"""Logs and tables held in files."""
