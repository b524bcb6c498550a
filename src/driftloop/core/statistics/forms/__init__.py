"""Measures the form of a window, which `core/faults` checks."""
