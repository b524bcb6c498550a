"""The figures that show how a model is doing, in words."""

from collections.abc import Sequence
from dataclasses import dataclass

from driftloop.core.data.arrays import Floats
from driftloop.core.data.formatting import capitalised, format_share
from driftloop.core.data.windows import DAY, Calendar
from driftloop.core.health.memory import Batch, Days, overlaps
from driftloop.core.health.performance import Performance
from driftloop.core.health.standard import Standard
from driftloop.core.tasks.registry import Loss

LOSS_NAMES: dict[Loss, str] = {"brier": "Brier score", "error": "error rate", "mae": "mean absolute error"}
_NEGLIGIBLE_SHARE = 0.01  # of a period's labels, which a sentence may leave out without saying so


def format_losses(loss_name: Loss, first: float | Floats, second: float | Floats) -> tuple[str, str]:
    """Two losses, with three significant digits or so.

    >>> format_losses("brier", 0.1512, 0.1488), format_losses("error", 0.3, 0.003), format_losses("mae", 1250.4, 61.2)
    (('0.151', '0.149'), ('30.0%', '0.3%'), ('1,250', '61.2'))
    """
    if loss_name == "error":
        return f"{first:.1%}", f"{second:.1%}"
    return format_figure(float(first)), format_figure(float(second))


def format_figure(number: float) -> str:
    """With three significant digits, or more where it has more before the point."""
    return f"{number:,.0f}" if 100 <= abs(number) < 1e12 else f"{number:#.3g}"


def format_rate(share: float | Floats) -> str:
    """A share as a percentage, with two digits however small it is.

    >>> format_rate(0.3125), format_rate(0.00031)
    ('31%', '0.031%')
    """
    return format_share(float(share)) if share >= 0.01 else f"{100 * share:.2g}%"


@dataclass(frozen=True)
class Wording:
    """Writes the sentences of one window. They have no full stop, so that a verdict can follow."""

    calendar: Calendar
    remembered: Sequence[Batch]  # every batch, of which a sentence's days may have left some out

    def period(self, days: Days) -> str:
        """When the days' rows were logged, at the start of a sentence."""
        return capitalised(self.calendar.period(days.logged)) + self._left_out(days)

    def _left_out(self, days: Days) -> str:
        """The clause that follows a period with gaps, such as those of a fault."""
        in_period = Days(batch for batch in self.remembered if overlaps(batch.logged, [days.logged]))
        if days.label_count >= (1 - _NEGLIGIBLE_SHARE) * in_period.label_count:
            return ""
        if self.calendar.size != DAY or len(days) == len(in_period):
            return ", leaving out part of that time,"
        missing = len(in_period) - len(days)
        return f", leaving out {missing} {'day' if missing == 1 else 'days'},"

    def overall(self, measure: str, days: Days, standard: Standard) -> str:
        """One measure over all the rows of these days, beside the standard's."""
        when, then = self.period(days), self.calendar.period(standard.period)
        performance = Performance(days.sums.sum(0))
        if measure == "roc_auc":
            roc_auc = Performance(days.pooled_sums).roc_auc
            return f"{when} the ROC AUC was {roc_auc:.2f}, against {standard.roc_auc:.2f} {then}"
        if measure == "recall":
            recall, usual = format_share(float(performance.recall)), format_share(standard.recall)
            return f"{when} recall was {recall}, against {usual} {then}"
        if measure == "calibration":
            rate, score = format_rate(performance.positive_rate), format_rate(performance.mean_score)
            usual_rate, usual_score = format_rate(standard.positive_rate), format_rate(standard.mean_score)
            return (
                f"{when} the labels were {rate} positive where the scores predicted {score}, "
                f"against {usual_rate} and {usual_score} {then}"
            )
        loss, usual = format_losses(standard.loss_name, performance.loss, standard.overall.loss)
        return f"{when} the {LOSS_NAMES[standard.loss_name]} was {loss}, against {usual} {then}"
