"""Signals from sequential detectors.

Their published thresholds alarm far too often, so a detection is only a warning until a control chart nearly agrees.
"""

from collections.abc import Sequence

import numpy as np

from driftloop.core.alarms.chart_result import ChartPoint, ChartResult, Signal
from driftloop.core.alarms.sequential import streams
from driftloop.core.data.settings import Sequential


def add_sequential_signals(
    result: ChartResult, recent: Sequence[ChartPoint], detectors: Sequence[Sequential], label: str | None
) -> None:
    """Run each detector whose series is in this result. One with no column reads the model's errors."""
    label = label or ""
    for detector in detectors:
        position = result.index.get(("", detector.column or label, detector.metric or "excess_loss"))
        if position is None:
            continue
        if detector.column is None:
            _run_on_errors(result, recent, detector.name, position, label)
        else:
            _run_on_metric(result, recent, detector.name, position)


def _run_on_errors(
    result: ChartResult, recent: Sequence[ChartPoint], name: str, loss_position: int, label: str
) -> None:
    """Run a detector on the stream of errors, and record its count of detections as the value of its own series."""
    newest = recent[-1].error_stream
    if newest is None or np.isnan(result.z[-1, loss_position]):
        return
    past = [point.error_stream for point in recent if point.error_stream is not None][:-1]
    detections = streams.detections_in_errors(name, past, newest)
    own_position = result.index["", label, name]
    result.metric_values.values[own_position] = detections
    result.metric_values.sizes[own_position] = len(newest)
    if detections:
        result.signals.append(Signal(own_position, name, direction=1, alarm=False))
        _add_detection(result, name, loss_position, direction=1, confirming_series=[loss_position])


def _run_on_metric(result: ChartResult, recent: Sequence[ChartPoint], name: str, position: int) -> None:
    values = np.array([point.metric_values.values[position] for point in recent])
    direction = streams.detection_in_metric(name, result.z[:, position], values)
    if direction:
        column = result.series[position].column
        same_column = [other for other, series in enumerate(result.series) if series.key[:2] == ("", column)]
        _add_detection(result, name, position, direction, confirming_series=same_column)


def _add_detection(result: ChartResult, name: str, position: int, direction: int, confirming_series: list[int]) -> None:
    """Add an alarm on the first confirming series that is a near miss, or else a warning at `position`."""
    near_misses = [other for other in confirming_series if result.near_miss[other]]
    if near_misses:
        position = near_misses[0]
        direction = int(np.sign(result.z[-1, position]))
    if any(signal.position == position and signal.rule == name for signal in result.signals):
        return
    lower, upper = result.lower[position], result.upper[position]
    result.signals.append(Signal(position, name, direction, alarm=bool(near_misses), lower=lower, upper=upper))
