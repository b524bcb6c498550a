"""The design of the control charts: how far each chart's statistic may stray before it alarms."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from driftloop.core.alarms import budget
from driftloop.core.alarms.calibration.calibrated import Calibration
from driftloop.core.alarms.calibration.textbook import Textbook
from driftloop.core.alarms.chart_result import SINGLE_POINT
from driftloop.core.alarms.charted_series import ChartedSeries
from driftloop.core.alarms.charts.specs import CHARTS, TEXTBOOK_SIGMAS
from driftloop.core.data.arrays import Bools, Floats
from driftloop.core.data.settings import AlarmSettings

_NORMAL_FREEDOM = 1e6  # Student's t with this many degrees of freedom is the normal distribution
_THREE_SIGMA_CHANCE = 2 * stdtr(_NORMAL_FREEDOM, -TEXTBOOK_SIGMAS)
# A chart with memory asks the minimum effect of a mean of windows, which noise reaches less often than one window.
_MEMORY_CHART_FACTOR = 1.4


class ChartLimits(NamedTuple):
    """How large one chart's statistic must be, for each charted series."""

    alarm: Floats
    near_miss: Floats


@dataclass(frozen=True)
class ChartDesign:
    """All that is learnt from in-control windows. Arrays have an entry for each charted series."""

    model: Calibration | Textbook
    limits: dict[str, ChartLimits]  # by chart
    freedom: Floats  # each z follows Student's t with this many degrees of freedom
    can_alarm: Bools  # the others can only warn
    min_effect: float
    ewma_inflation: Floats  # how many times more the EWMA varies than if windows were independent


def textbook_design(model: Textbook, charted: ChartedSeries, settings: AlarmSettings) -> ChartDesign:
    """Each chart at its textbook limit, with no budget and no minimum effect."""
    limits = {}
    for name in _chart_names(settings):
        limit = np.full(len(charted), CHARTS[name].textbook_limit)
        limits[name] = ChartLimits(alarm=limit, near_miss=limit)
    is_rank_metric = np.array([series.metric.startswith("rank_") for series in charted.series], bool)
    return ChartDesign(
        model=model,
        limits=limits,
        freedom=np.full(len(charted), _NORMAL_FREEDOM),
        can_alarm=charted.always_stored & ~is_rank_metric,
        min_effect=0.0,
        ewma_inflation=np.ones(len(charted)),
    )


def calibrated_design(
    model: Calibration, charted: ChartedSeries, settings: AlarmSettings, chance_per_window: float
) -> ChartDesign:
    """Limits at which all the charts together raise a false alarm with that chance in each window.

    Each chart gets its part of the chance. Its limit is Student's t quantile for that part, widened for the
    correlation between windows.
    """
    names = _chart_names(settings)
    shares = budget.series_shares(charted.series)
    can_alarm = shares > 0
    shares_by_chart = np.tile(shares / len(names), (len(names), 1))
    chances = budget.allocate(chance_per_window, shares_by_chart, _chance_ceilings(model, names, settings.min_effect))
    # The limits are for a two-sided chance. A one-sided series spends on one tail what the others spend on two.
    chances = chances * np.where(charted.side == 0, 1, 2)
    chances = np.where(can_alarm, chances, _THREE_SIGMA_CHANCE)
    return ChartDesign(
        model=model,
        limits={name: _chart_limits(model, name, chance) for name, chance in zip(names, chances, strict=True)},
        freedom=model.freedom,
        can_alarm=can_alarm,
        min_effect=settings.min_effect,
        ewma_inflation=model.variance_inflation(CHARTS["ewma"].weights),
    )


def _chart_names(settings: AlarmSettings) -> tuple[str, ...]:
    return SINGLE_POINT, *settings.charts


def _chance_ceilings(model: Calibration, names: tuple[str, ...], min_effect: float) -> Floats:
    """By chart and series, the chance that noise alone reaches the minimum effect. No chart can spend more."""
    typical = model.typical()
    z = np.nan_to_num(np.abs(typical.standardise(typical.center + min_effect * typical.unit)))
    factors = [1 if name == SINGLE_POINT else _MEMORY_CHART_FACTOR for name in names]
    return np.array([2 * stdtr(model.freedom, -z * factor) for factor in factors])


def _chart_limits(model: Calibration, name: str, chance: Floats) -> ChartLimits:
    chart = CHARTS[name]
    chances = np.minimum([chance, budget.NEAR_MISS_FACTOR * chance], budget.MAX_CHANCE)
    sigmas = -stdtrit(model.freedom, chances / 2)
    alarm, near_miss = chart.limit(chances, sigmas) * np.sqrt(model.variance_inflation(chart.weights))
    return ChartLimits(alarm, near_miss)
