"""The one way that anything here is timed: an untimed warm-up, then some repeats, given as their median and range.

The peers' environments import this too, so it needs only the standard library.
"""

import statistics
import time
from collections import defaultdict
from contextlib import contextmanager


class Stopwatch:
    """Collects the seconds that each named phase took, one entry for each repeat."""

    def __init__(self):
        self.seconds = defaultdict(list)

    @contextmanager
    def phase(self, name):
        started = time.perf_counter()
        yield
        self.seconds[name].append(time.perf_counter() - started)


def time_phases(work, warm_up_input, real_input, repeats):
    """Call `work(stopwatch, input)` once on a small input, which pays for late imports, and then on the real one.

    Returns the seconds of each phase in each repeat, and the last repeat's result.
    """
    work(Stopwatch(), warm_up_input)
    stopwatch = Stopwatch()
    for _ in range(repeats - 1):
        work(stopwatch, real_input)  # its result is dropped, so that it adds nothing to the next repeat's memory
    result = work(stopwatch, real_input)
    return dict(stopwatch.seconds), result


def time_calls(function, repeats):
    """Call `function()` once to warm up, and then `repeats` times. Returns their seconds, and the last result."""

    def work(stopwatch, _):
        with stopwatch.phase("call"):
            return function()

    seconds, result = time_phases(work, None, None, repeats)
    return seconds["call"], result


def total(seconds, *phases):
    """Each repeat's seconds in these phases together."""
    return [sum(repeat) for repeat in zip(*(seconds[phase] for phase in phases), strict=True)]


def format_seconds(seconds):
    """The median and the range, as in "0.53 s (0.51 to 0.60)"."""
    if len(seconds) == 1:
        return f"{seconds[0]:.3g} s (one run)"
    return f"{statistics.median(seconds):.3g} s ({min(seconds):.3g} to {max(seconds):.3g})"


def format_ratio(seconds, our_seconds):
    """How many times as long as ours: the ratio of the medians, and the least and greatest of any two runs."""
    ratio = statistics.median(seconds) / statistics.median(our_seconds)
    if len(seconds) == 1:
        return f"{ratio:.3g}x"
    least, greatest = min(seconds) / max(our_seconds), max(seconds) / min(our_seconds)
    return f"{ratio:.3g}x ({least:.3g} to {greatest:.3g})"
