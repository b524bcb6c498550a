"""Replays a monitor's history under several retraining policies."""
