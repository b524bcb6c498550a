"""Fits baselines, and decides which one judges which window."""
