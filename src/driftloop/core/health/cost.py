"""One sentence on what a change has cost the model, as far as the labels show."""

from msgspec import structs

from driftloop.core.health import persistence
from driftloop.core.health.harm import notable_shortfall, period_shortfall
from driftloop.core.health.measures import MEASURES, shortfall_of
from driftloop.core.health.memory import Days
from driftloop.core.health.performance import Performance
from driftloop.core.health.sentences import Wording
from driftloop.core.health.standard import Standard
from driftloop.core.performance.label_baseline import LabelBaseline

_HIGHER_LOSS_RATIO = 1.15  # a loss that is higher than this needs its explanation beside it
_MAX_SAMPLING_ERROR = 1.0  # in units of harm; with more, the labels could not tell harm from none


def describe_cost(
    days: Days, before: Days, labels: LabelBaseline, standard: Standard, wording: Wording, *, is_harmed: bool
) -> str:
    """These days against the standard or, if the model already fell short of that, against the days `before` them.

    `is_harmed` says that harm or a bad release stands.
    """
    was_poor = len(before) >= persistence.MIN_DAYS and notable_shortfall(before, standard)
    if was_poor and (is_harmed or notable_shortfall(days, standard)):
        already = Standard.of(labels, before.totals(), before.sums)
        already = structs.replace(already, design_effect=standard.design_effect)
        return _compare(days, already, wording, ": no worse than it already was.")
    if is_harmed:
        return _compare(days, standard, wording, "; another incident is open about the model's performance.")
    return _compare(days, standard, wording, ": no sign of harm.")


def _compare(days: Days, standard: Standard, wording: Wording, if_no_worse: str) -> str:
    """The figures and a verdict. `if_no_worse` is the ending where enough labels show nothing wrong."""
    if measure := notable_shortfall(days, standard):
        return f"{wording.overall(measure, days, standard)}: the model did worse."
    sums = days.sums.sum(0)
    independent = structs.replace(standard, design_effect=1.0)
    if not shortfall_of("loss", independent)(sums).standard_error <= _MAX_SAMPLING_ERROR:
        return f"{wording.period(days)} there are too few labels to tell whether the model did worse."
    for measure in MEASURES:
        if period_shortfall(measure, days, standard).size >= 1:
            return f"{wording.overall(measure, days, standard)}, which may be just one of the usual swings."
    figures = wording.overall("loss", days, standard)
    if Performance(sums).loss <= _HIGHER_LOSS_RATIO * standard.overall.loss:
        return figures + if_no_worse
    if shortfall_of("loss", standard)(sums).size >= persistence.RECOVERED_SIZE:
        return f"{figures}, which is within the usual swings."
    return f"{figures}, but these rows were harder to predict."
