"""Shares the monitoring of logs among worker processes, and its results among the benchmark's parts."""

from benchmarks.real_logs import monitoring, peers, serving


class Runs:
    """Each method returns a dict, by the log's name. Nothing is worked out twice."""

    def __init__(self, pool, seeds):
        self._pool = pool
        self._seeds = seeds
        self._futures = {}

    def intact(self, names, *, features_only=False):
        """The EvaluatedLog of each log as it is."""
        return _results({name: self._start(monitoring.monitor_intact, name, features_only) for name in names})

    def fresh_gains(self, names):
        return _results({name: self._start(serving.fresh_gains, name) for name in names})

    def broken(self, names, kind_group):
        """For each seed, the log's EvaluatedLog and its Faults."""
        futures = {
            name: [self._start(monitoring.monitor_broken, name, kind_group, seed) for seed in self._seeds]
            for name in names
        }
        return {name: [future.result() for future in by_seed] for name, by_seed in futures.items()}

    def tool_scores(self, names, tool):
        return _results({name: self._start(peers.score_tool, tool, name, self._seeds) for name in names})

    def _start(self, function, *arguments):
        call = function, arguments
        if call not in self._futures:
            self._futures[call] = self._pool.submit(function, *arguments)
        return self._futures[call]


def _results(futures):
    return {name: future.result() for name, future in futures.items()}
