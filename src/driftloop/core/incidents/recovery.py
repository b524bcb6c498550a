"""Decides when a finding is back to normal."""

import math

from driftloop.core.alarms.chart_result import ChartResult
from driftloop.core.data.windows import DAY
from driftloop.core.incidents import thresholds
from driftloop.core.incidents.context import DiagnosisContext
from driftloop.core.incidents.model import Finding

_TINY = 1e-300


def update_recovery(finding: Finding, context: DiagnosisContext) -> None:
    """Take one step of a sequential test of "back to normal" against "still as far off as it has been".

    If it is still off, this window's z has the mean `shift`; if it is normal, the mean 0. For normal noise, the log
    likelihood ratio of the two is shift * (shift / 2 - z). As in a CUSUM, the sum is kept from going below zero.
    """
    result = context.chart_result(finding)
    if result is None:  # its series is no longer measured
        finding.end(context.window.start)
        return
    position = result.index[finding.key]
    z = float(finding.direction * result.z[-1, position])
    effect = float(finding.direction * result.effect[-1, position])
    if math.isnan(z):
        return
    finding.windows += 1
    finding.effect += (effect - finding.effect) * max(1 / finding.windows, thresholds.RECOVERY_EFFECT_WEIGHT)
    shift = _shift_if_still_off(finding, result)
    if effect < context.min_effect * thresholds.RECOVERED_MIN_EFFECT_SHARE:
        z = min(z, 0.0)

    finding.recovery_llr = max(finding.recovery_llr + shift * (shift / 2 - z), 0.0)
    finding.recovery_windows = finding.recovery_windows + 1 if finding.recovery_llr else 0
    # Short windows give more chances to close by mistake.
    needed_llr = thresholds.RECOVERY_LLR + max(math.log(DAY / context.calendar.size), 0)
    if finding.recovery_llr >= needed_llr and finding.recovery_windows >= thresholds.RECOVERY_MIN_WINDOWS:
        finding.end(context.window.start)


def _shift_if_still_off(finding: Finding, result: ChartResult) -> float:
    window_sigma = result.effect_sigma[result.index[finding.key]]
    sigma = window_sigma if window_sigma > 0 else finding.sigma
    effect = max(finding.effect, thresholds.RECOVERY_MIN_SHIFT_Z * finding.sigma)
    return min(effect / max(sigma, _TINY), thresholds.RECOVERY_MAX_SHIFT_Z)
