"""Fits baselines, and decides which one each window is evaluated against."""
