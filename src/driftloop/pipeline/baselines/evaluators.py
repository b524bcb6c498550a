"""Makes a baseline's evaluator and retraining policy from the monitor's settings."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from driftloop.config import Monitor
from driftloop.core.baseline import Baseline
from driftloop.core.data.series import Series
from driftloop.core.data.settings import Threshold
from driftloop.core.data.windows import EPOCH
from driftloop.core.detector import Detector
from driftloop.core.evaluator import WindowEvaluator
from driftloop.core.incidents.identity import IncidentNames
from driftloop.core.incidents.model import Answer
from driftloop.core.performance.label_baseline import LabelBaseline
from driftloop.core.profiling.hidden_settings import with_hidden_names
from driftloop.core.retraining.feedback import Retrain
from driftloop.core.retraining.policy import Policy
from driftloop.core.retraining.rounds import round_calendar
from driftloop.errors import InputError, nearest


def policy_for(
    monitor: Monitor, baseline: Baseline, history: tuple[Retrain, ...] = (), feedback_start: datetime = EPOCH
) -> Policy:
    """The monitor's retraining policy. Without a `retrain` section, its decisions are only advice."""
    round_size = round_calendar(monitor.calendar, baseline.typical_rows).size
    advisory = Policy(monitor.calendar, round_size, baseline.first_start, feedback_start)
    settings = monitor.retrain
    if settings is None:
        return advisory
    return replace(
        advisory,
        can_retrain=True,
        history=history,
        cooldown=settings.cooldown,
        min_labels=settings.min_labels,
        every=settings.every,
        max_per_month=settings.max_per_month,
        when=monitor.retrain_rules,
    )


def evaluator_for(
    monitor: Monitor,
    baseline: Baseline,
    labels: LabelBaseline | None,
    policy: Policy,
    answers: Sequence[Answer] = (),
    names: IncidentNames | None = None,
) -> WindowEvaluator:
    """A new evaluator with the monitor's settings."""
    settings = with_hidden_names(monitor.alarm_settings, baseline.reference.schema)
    detector = Detector(
        baseline,
        labels,
        settings,
        monitor.calendar,
        horizon=monitor.horizon,
        influence=_configured_influence(monitor, baseline),
        sensitive=monitor.sensitive,
    )
    return WindowEvaluator(detector, policy, answers, names)


def _configured_influence(monitor: Monitor, baseline: Baseline) -> dict[str, float] | None:
    """Each column's `model.importance` as a share of the largest, or None if the monitor gives none."""
    importance = monitor.model.importance if monitor.model else None
    if not importance:
        return None
    largest = max(importance.values())
    if largest == 0:
        return None
    return {name: importance.get(name, 0) / largest for name in baseline.reference.schema.index}


def check_alarm_settings(monitor: Monitor, baseline: Baseline, labels: LabelBaseline | None) -> None:
    """Raise an `InputError` if a threshold or a mute applies to nothing that the baseline measures."""
    # Until the label baseline is fitted, it is not known which series of performance there will be.
    if labels is not None or monitor.labels is None:
        all_series = [*baseline.series, *(labels.series if labels else ())]
        for threshold in with_hidden_names(monitor.alarm_settings, baseline.reference.schema).thresholds:
            _check_threshold(monitor, threshold, all_series)
    _check_muted_columns(monitor, baseline)


def _check_muted_columns(monitor: Monitor, baseline: Baseline) -> None:
    """Raise an `InputError`, with the nearest name, if a mute names a column that is not watched."""
    columns = dict.fromkeys(series.column for series in baseline.series if series.column)
    if monitor.labels:
        columns[monitor.labels.column] = None
    for mute in monitor.alarm_settings.muted_columns:
        if not any(mute.names(column) for column in columns):
            hint = nearest(mute.column, columns)
            raise InputError(f"{monitor.file}: alarms.mute: there is no column {mute.column!r}. {hint}")


def _check_threshold(monitor: Monitor, threshold: Threshold, all_series: list[Series]) -> None:
    """Raise an `InputError`, with the nearest column or metric that there is, if the threshold covers no series."""
    if any(threshold.covers(*series.key) for series in all_series):
        return
    metrics = [series.metric.removeprefix("arrived_") for series in all_series]
    columns = [series.column for series, metric in zip(all_series, metrics, strict=True) if metric == threshold.metric]
    if columns:
        hint = nearest(threshold.column or "", dict.fromkeys(columns))
    else:
        hint = nearest(threshold.metric, dict.fromkeys(metrics))
    subject = threshold.column or "any column"
    if threshold.segment:
        subject += f" in {threshold.segment}"
    raise InputError(f"{monitor.file}: alarms.thresholds: there is no {threshold.metric} of {subject}. {hint}")
