"""Reads logs from files and databases as streams of Arrow batches. Never writes."""
