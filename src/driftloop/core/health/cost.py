"""One sentence on what a change has cost the model, as far as the labels show."""

from driftloop.core.health.harm import NOTABLE_Z
from driftloop.core.health.measures import MEASURES, shortfall_of
from driftloop.core.health.memory import Days
from driftloop.core.health.performance import Performance
from driftloop.core.health.persistence import RECOVERED_SIZE
from driftloop.core.health.sentences import Wording
from driftloop.core.health.standard import Standard

_HIGHER_LOSS_RATIO = 1.15  # a loss that is higher than this needs its explanation beside it
_MAX_STANDARD_ERROR = 1.0  # in units of harm; with more, the labels could not tell harm from none


def describe_cost(days: Days, standard: Standard, wording: Wording, is_harmed: bool) -> str:
    """`is_harmed` says that harm or a bad release stands."""
    sums = days.sums.sum(0)
    shortfalls = {measure: shortfall_of(measure, standard)(sums) for measure in MEASURES}
    for measure, shortfall in shortfalls.items():
        if shortfall.size >= RECOVERED_SIZE and shortfall.z >= NOTABLE_Z:
            return f"{wording.overall(measure, days, standard)}: the model did worse."
    figures = wording.overall("loss", days, standard)
    if is_harmed:
        return f"{figures}; another incident is open about the model's performance."
    could_be_harm = any(shortfall.size >= 1 for shortfall in shortfalls.values())
    sampling_error = shortfalls["loss"].standard_error / standard.design_effect**0.5
    if could_be_harm or not sampling_error <= _MAX_STANDARD_ERROR:
        return f"{wording.period(days)} there are too few labels to tell whether the model is worse."
    if Performance(sums).loss > _HIGHER_LOSS_RATIO * standard.overall.loss:
        if shortfalls["loss"].size >= RECOVERED_SIZE:
            return f"{figures}, which is within what chance allows."
        return f"{figures}, which is about what rows like these should give."
    return f"{figures}: no sign of harm."
