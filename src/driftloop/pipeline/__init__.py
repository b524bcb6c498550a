"""The work of a run, written once for the DAGs, the command line and the backtest. Start reading at `run`."""
