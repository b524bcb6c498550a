"""The figures that show how a model is doing, in words."""

from collections.abc import Sequence
from dataclasses import dataclass

from driftloop.core.data.arrays import Floats
from driftloop.core.data.formatting import capitalised, format_pair, format_share
from driftloop.core.data.windows import Calendar
from driftloop.core.health.memory import Batch, Days, overlaps
from driftloop.core.health.performance import Performance, with_class_sums
from driftloop.core.health.standard import Standard
from driftloop.core.tasks.registry import Loss

LOSS_NAMES: dict[Loss, str] = {"brier": "Brier score", "error": "error rate", "mae": "mean absolute error"}
LEFT_OUT = ", leaving out faults, mutes and holidays,"  # follows a period that has gaps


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


def format_rates(first: float | Floats, second: float | Floats) -> tuple[str, str]:
    """Two shares as percentages, with the digits that tell them apart however small they are."""
    first_text, second_text = format_pair(100 * float(first), 100 * float(second))
    return f"{first_text}%", f"{second_text}%"


@dataclass(frozen=True)
class Wording:
    """Writes the sentences of one window. They have no full stop, so that a verdict can follow."""

    calendar: Calendar
    remembered: Sequence[Batch]  # every batch, of which a sentence's days may have left some out

    def period(self, days: Days) -> str:
        """When the days' rows were logged, at the start of a sentence."""
        span = days.logged
        in_span = sum(overlaps(batch.logged, [span]) for batch in self.remembered)
        left_out = LEFT_OUT if in_span > len(days.batches) else ""
        return capitalised(self.calendar.period(span)) + left_out

    def overall(self, measure: str, days: Days, standard: Standard) -> str:
        """One measure over all the rows of these days, beside the standard's."""
        when, then = self.period(days), self.calendar.period(standard.period)
        performance = Performance(days.sums.sum(0))
        if measure == "roc_auc":
            return f"{when} the ROC AUC was {pooled_roc_auc(days):.2f}, against {standard.roc_auc:.2f} {then}"
        if measure == "recall":
            recall, usual = format_share(float(performance.recall)), format_share(standard.recall)
            return f"{when} recall was {recall}, against {usual} {then}"
        if measure == "calibration":
            rate, score = format_rates(performance.positive_rate, performance.mean_score)
            usual_rate, usual_score = format_rates(standard.positive_rate, standard.mean_score)
            return (
                f"{when} the labels were {rate} positive where the scores predicted {score}, "
                f"against {usual_rate} and {usual_score} {then}"
            )
        loss, usual = format_losses(standard.loss_name, performance.loss, standard.overall.loss)
        return f"{when} the {LOSS_NAMES[standard.loss_name]} was {loss}, against {usual} {then}"


def pooled_roc_auc(days: Days) -> float:
    """Of all the days' rows together, which is what a reader would compute."""
    totals = days.totals()
    return float(Performance(with_class_sums(days.batches[0].task, totals.losses[0], totals.accumulator)).roc_auc)
