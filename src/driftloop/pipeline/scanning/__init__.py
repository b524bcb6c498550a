"""Reads the logs into profiles, samples and performance, streamed or pushed down."""
