"""The example project: a small model, its logs, and local services to run it in."""
