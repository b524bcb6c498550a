"""The steps of a run, one to a module."""
