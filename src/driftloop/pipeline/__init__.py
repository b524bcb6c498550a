"""The steps, written once and called by both the DAGs and the command line."""
