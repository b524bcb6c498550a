"""Finds broken feeds, by comparing the form of each window with that of the recent windows that had no fault."""
