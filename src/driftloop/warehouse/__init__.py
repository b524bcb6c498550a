"""Reads prediction logs from files and databases as streams of Arrow batches. It never writes to them."""
