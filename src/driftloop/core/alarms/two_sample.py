"""A single comparison of two samples: a monitor's statistics and minimum effect, with only sampling noise to go by."""

from collections import defaultdict

import numpy as np
from scipy.special import ndtr, ndtri

from driftloop.core.alarms import budget
from driftloop.core.alarms.calibration.noise import Noise
from driftloop.core.alarms.chart_result import SINGLE_POINT, ChartResult, Signal
from driftloop.core.alarms.limits import Limits
from driftloop.core.alarms.metric_rows import metric_rows
from driftloop.core.alarms.status import decide_status
from driftloop.core.data.arrays import Array, Floats, ratio
from driftloop.core.data.results import MetricRow
from driftloop.core.data.series import VOLUME, MetricValues, Series
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.reference import Reference
from driftloop.core.statistics.base import Fitted, WindowData
from driftloop.core.statistics.changes.flagged import Flagged, describe_flagged
from driftloop.core.statistics.statistic_set import StatisticSet

FALSE_ALARM_CHANCE = 0.01  # that any column alerts when both samples come from one distribution
_AS_GOOD_AS_EXACT = 1e15  # rows
_MIN_VALUES = 20  # on each side, for a column to be called ok


def two_sample_rows(
    reference: Reference, fitted: dict[str, Fitted], current: WindowData, min_effect: float
) -> list[MetricRow]:
    """Every metric of the current sample against the reference, and then a `verdict` row for each column."""
    statistics = StatisticSet(reference, fitted)
    reference_rows = _reference_rows(reference, statistics.series)
    result = _run_tests(statistics.series, statistics.measure(current), reference_rows, min_effect)
    rows = [
        row for row in metric_rows(result, needs_limits=False) if (row.segment, row.column_name, row.metric) != VOLUME
    ]
    return rows + _verdict_rows(result, reference, current.profile)


def _reference_rows(reference: Reference, series: list[Series]) -> Floats:
    """For each series, how many of the reference's values its centre rests on; all the rows if it has no column."""
    present = dict(zip(reference.schema.index, reference.profile.present[0], strict=True))
    all_rows = reference.profile.rows[0]
    rows = np.array([present.get(each.column) or all_rows for each in series], float)
    return np.minimum(rows * np.array([each.center_efficiency for each in series]), _AS_GOOD_AS_EXACT)


def _run_tests(
    series: list[Series], metric_values: MetricValues, reference_rows: Floats, min_effect: float
) -> ChartResult:
    """A z-test of each series, which share the chance of a false alarm as a monitor's charts share its budget."""
    noise = Noise(series)
    limits = _difference_limits(noise, metric_values, reference_rows)
    side = np.array([each.side for each in series])
    has_known_noise = np.isfinite(noise.pooled) & ~noise.is_learnt
    shares = np.where(has_known_noise, budget.series_shares(series), 0)
    is_tested = shares > 0
    tail_chance = FALSE_ALARM_CHANCE * shares / shares.sum() / np.where(side == 0, 2, 1)
    # The reference's normal scores were fitted to it, which a small one does too well.
    overfit_allowance = 1 + 2 / np.sqrt(reference_rows)
    critical_z = np.where(is_tested, -ndtri(tail_chance) * overfit_allowance, np.nan)

    z = limits.standardise(np.where(is_tested, metric_values.values, np.nan))
    effect = limits.effect(metric_values.values)
    is_material = (np.abs(effect) >= min_effect) & (z * side >= 0)
    alarms = np.flatnonzero(is_material & (np.abs(z) > critical_z)).tolist()
    bounds = limits.bounds(critical_z, min_effect)
    return ChartResult(
        series=series,
        index={each.key: position for position, each in enumerate(series)},
        metric_values=metric_values,
        center=limits.center,
        lower=np.where(side > 0, np.nan, bounds.lower),
        upper=bounds.upper,
        unit=limits.unit,
        standard_error=limits.sigma,
        effect_sigma=limits.sigma / limits.unit,
        p_values=2 * ndtr(-np.abs(z)),
        near_miss=is_material & (np.abs(z) > -ndtri(budget.NEAR_MISS_FACTOR * tail_chance)),
        signals=[Signal(position, SINGLE_POINT, int(np.sign(z[position])), alarm=True) for position in alarms],
        points=[],
        z=z[np.newaxis],
        effect=effect[np.newaxis],
    )


def _difference_limits(noise: Noise, metric_values: MetricValues, reference_rows: Floats) -> Limits:
    """The distribution of each current value around the reference's, when both come from one population.

    With n current rows and m reference rows, the variance is the sampling variance of n rows times (1 + n / m). As
    in a two-sample test of proportions, a share's noise comes from both samples together.
    """
    current_rows = metric_values.sizes
    total_rows = reference_rows + current_rows
    combined = ratio(noise.pooled * reference_rows + np.nan_to_num(metric_values.values) * current_rows, total_rows)
    spread = noise.at(combined, reference_rows, current_rows, hours=np.array(1.0))
    sigma = np.sqrt(spread.sampling_variance * (1 + current_rows / reference_rows))
    # The two samples' skews cancel as far as they are of one size. A small reference turns a share's skew round, but
    # not that of normal scores, which were fitted to it.
    imbalance = (reference_rows - current_rows) / total_rows
    imbalance = np.where(noise.is_share, imbalance, np.maximum(imbalance, 0))
    return Limits(noise.pooled, sigma, imbalance * spread.row_skew * sigma / spread.scale, spread.unit)


def _verdict_rows(result: ChartResult, reference: Reference, current: Profile) -> list[MetricRow]:
    """One row for each column, which sums up its metrics and says what moved."""
    alarms, near_misses = _by_column(result, result.alarms), _by_column(result, result.near_miss)
    rows = []
    for position, column in enumerate(reference.schema.columns):
        note = None
        if flagged := alarms.get(column.name) or near_misses.get(column.name):
            before, after = (profile.column(reference.schema, position) for profile in (reference.profile, current))
            note = describe_flagged(column, before, after, flagged)
            if column.name not in alarms:
                note += ", which may be chance"
        status, reason = decide_status(
            alarm=column.name in alarms,
            not_evaluated=_why_not_comparable(position, reference, current),
            warning=column.name in near_misses,
            note=note,
        )
        rows.append(MetricRow("", column.name, "verdict", None, status=status, reason=reason))
    return rows


def _by_column(result: ChartResult, is_flagged: Array) -> dict[str, list[Flagged]]:
    """Each column's flagged series, with the largest effect first."""
    positions = np.flatnonzero(is_flagged)
    largest_first = positions[np.argsort(-np.abs(result.effect[-1, positions]), kind="stable")]
    flagged: dict[str, list[Flagged]] = defaultdict(list)
    for position in largest_first.tolist():
        series, measured = result.series[position], result.metric_values
        flagged[series.column].append(Flagged(series, float(measured.values[position]), measured.notes.get(position)))
    return flagged


def _why_not_comparable(position: int, reference: Reference, current: Profile) -> str | None:
    fewest_values = min(current.present[0, position], reference.profile.present[0, position])
    if not fewest_values:
        return reference.unavailable_reasons[position] or "no values in the current data"
    if reference.schema.columns[position].role == "identifier":
        return "it looks like an id or a date"
    if reference.schema.columns[position].calendar:
        return "it follows the calendar, and so is expected to differ"
    if fewest_values < _MIN_VALUES:
        return f"too little data: {fewest_values} values"
    return None
