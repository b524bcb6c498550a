"""What the latest probes show: whether a fresh model would lastingly do better, or clearly would not."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import msgspec
from msgspec import structs

from driftloop.core.data.formatting import format_pair
from driftloop.core.data.settings import AlarmSettings
from driftloop.core.data.windows import Calendar, Window
from driftloop.core.incidents.model import Incident, Resolution
from driftloop.core.retraining.probe import DayLosses, RetrainProbe
from driftloop.core.retraining.probe_losses import LOSS_NAMES, ProbeLoss

STORM_DAYS = 3  # a change that is over within this many days is no reason to retrain
# A fault or a bad release that ended like this turned out to be none, so its rows are fit to use.
DISREGARDED: tuple[Resolution, ...] = ("accepted", "dismissed", "withdrawn")

_KEPT_PROBES = 4  # on real logs, four weeks' gain foretold the next two weeks' better than two or eight did
_RECENT_PROBES = 2
# Gains are shares of the logged loss.
_NEGLIGIBLE_GAIN = 0.02
_WORTHWHILE_GAIN = 0.05  # enough to train a challenger, which the gate then tests
_ADVISED_GAIN = 0.08  # advice has no gate, and on real logs smaller gains were often gone two weeks later
_LARGE_GAIN = 0.15  # over the recent probes, it need not wait for the older ones to be forgotten
_TRIAL_GAIN = 0.1  # in the latest probe alone; waiting for a second cost backtests up to 7% more loss
_OVERWHELMING_GAIN = 0.2
_STANDARD_ERRORS = 2  # by which a gain must differ from a bound to be beyond chance
_MAX_UNFIT_SHARE = 0.1  # of a model's training period; with more, its failure may be the fault's
_UNATTAINED_DECAY = 0.9  # with each probe, so that a rejection is forgotten in time


@dataclass(frozen=True)
class Comparison:
    """Fresh models against the logged outputs, over some days."""

    loss: ProbeLoss | None
    days: list[DayLosses]  # in time order

    @property
    def gain(self) -> float:
        """The share of the logged loss that fresh models saved."""
        return self._share_of_logged(sum(day.logged - day.fresh for day in self.days))

    @property
    def margin(self) -> float:
        """How far chance alone could move the gain."""
        return _STANDARD_ERRORS * self._share_of_logged(math.sqrt(sum(day.squared_difference for day in self.days)))

    @property
    def lasting_gain(self) -> float:
        """The gain without the fresh models' best days, which may have been a storm's.

        A log that has rows on only a few days keeps half of them.
        """
        worst_first = sorted(self.days, key=lambda day: day.logged - day.fresh)
        kept = max(len(self.days) - STORM_DAYS, len(self.days) // 2)
        return Comparison(self.loss, worst_first[:kept]).gain

    def describe(self, calendar: Calendar) -> str:
        """Both losses with their rows and period, as a clause. There must be at least one day."""
        assert self.loss is not None
        weight, rows = sum(day.weight for day in self.days), sum(day.rows for day in self.days)
        fresh, logged = format_pair(
            sum(day.fresh for day in self.days) / weight, sum(day.logged for day in self.days) / weight
        )
        period = calendar.period(Window(self.days[0].day.start, self.days[-1].day.end))
        return (
            f"on {rows:,} of the rows logged {period}, the {LOSS_NAMES[self.loss]} was {fresh} for quick models "
            f"trained on earlier rows, against {logged} for the logged outputs"
        )

    def _share_of_logged(self, amount: float) -> float:
        logged = sum(day.logged for day in self.days)
        return amount / logged if logged else 0.0


class GainEvidence(msgspec.Struct):
    """The latest probes, and which of their rows cannot be trusted. It is stored with each window."""

    probes: list[RetrainProbe] = msgspec.field(default_factory=list)  # oldest first
    unfit: dict[str, Window] = msgspec.field(default_factory=dict)  # the rows of faults and bad releases, by incident
    # Models trained mostly on rows from after this time did no better, and none has done better since.
    no_gain_after: datetime | None = None
    unattained_gain: float = 0.0  # what probes showed but the trainer could not deliver
    last_retrain: datetime | None = None  # the latest that reset the evidence, by its decision's window

    def update(self, probe: RetrainProbe | None, incidents: Sequence[Incident], settings: AlarmSettings) -> None:
        """Take in a window's probe, if it has one, and its incidents, both open and just closed."""
        for incident in incidents:
            if incident.resolution in DISREGARDED:
                self.unfit.pop(incident.name, None)
            elif incident.is_fault or incident.kind == "release":
                self.unfit[incident.name] = incident.rows
        if probe is None:
            return
        unmuted = structs.replace(probe, days=[day for day in probe.days if not settings.muted(day.day)])
        earlier = [kept for kept in self.probes if kept.tested.end <= probe.tested.start]
        self.probes = [*earlier, unmuted][-_KEPT_PROBES:]
        self.unattained_gain *= _UNATTAINED_DECAY
        self._forget_old_faults()
        self._update_no_gain()

    def reset_after(self, retrain: datetime, rejected: bool) -> None:
        """Start again, once for each finished retrain. After a rejection, the same gain is no reason for another."""
        if retrain == self.last_retrain:
            return
        self.last_retrain = retrain
        self.unattained_gain = max(self.recent.lasting_gain, 0.0) if rejected else 0.0
        self.probes = []

    @property
    def overall(self) -> Comparison:
        return self._compare(self.probes)

    @property
    def recent(self) -> Comparison:
        return self._compare(self.probes[-_RECENT_PROBES:])

    def gain_worth_retraining(self) -> Comparison | None:
        """The comparison which shows that a fresh model would lastingly do better, if one does."""
        return self._lasting(_ADVISED_GAIN)

    def gain_worth_trying(self) -> Comparison | None:
        """A smaller lasting gain, or else one good probe: enough to train a challenger, but not to advise."""
        latest = self._compare(self.probes[-1:])
        return self._lasting(_WORTHWHILE_GAIN) or (latest if self._shows(latest, _TRIAL_GAIN) else None)

    def _lasting(self, gain: float) -> Comparison | None:
        overall, recent = self.overall, self.recent
        has_gone = bool(recent.days) and recent.gain < _NEGLIGIBLE_GAIN
        if self._shows(overall, gain) and not has_gone:
            return overall
        return recent if self._shows(recent, _LARGE_GAIN) else None

    def shows_no_gain_since(self, change: datetime) -> bool:
        """Whether fresh models that have had time to learn a change clearly do no better."""
        return self.no_gain_after is not None and self.no_gain_after >= change

    @property
    def is_overwhelming(self) -> bool:
        """Whether fresh models have done so much better that retraining cannot be said to have stopped working."""
        return len(self.probes) > _RECENT_PROBES and self._shows(self.overall, _OVERWHELMING_GAIN)

    def _shows(self, comparison: Comparison, gain: float) -> bool:
        return comparison.lasting_gain >= gain + self.unattained_gain and comparison.gain > comparison.margin

    def _compare(self, probes: list[RetrainProbe]) -> Comparison:
        """The probes' fit days. If the loss has changed, only those with the latest one can be added up."""
        fit_days = [(probe.loss, day) for probe in probes for day in probe.days if not self._unfit_share(day.day)]
        latest_loss = fit_days[-1][0] if fit_days else None
        return Comparison(latest_loss, [day for loss, day in fit_days if loss == latest_loss])

    def _unfit_share(self, span: Window) -> float:
        """How much of a span the unfit rows cover. Where two incidents overlap, both count."""
        overlaps = (Window(max(span.start, rows.start), min(span.end, rows.end)) for rows in self.unfit.values())
        return sum(max(overlap.hours, 0) for overlap in overlaps) / span.hours

    def _forget_old_faults(self) -> None:
        oldest = min((probe.trained or probe.tested).start for probe in self.probes)
        self.unfit = {name: rows for name, rows in self.unfit.items() if rows.end > oldest}

    def _update_no_gain(self) -> None:
        """It takes clear evidence to set `no_gain_after` and a worthwhile gain to clear it, so it does not flap."""
        recent = self.recent
        if recent.gain >= _WORTHWHILE_GAIN:
            self.no_gain_after = None
            return
        trained = [probe.trained for probe in self.probes[-_RECENT_PROBES:] if probe.trained]
        well_trained = [span for span in trained if self._unfit_share(span) <= _MAX_UNFIT_SHARE]
        is_clear = bool(recent.days) and recent.gain + recent.margin < _NEGLIGIBLE_GAIN
        if is_clear and len(well_trained) == _RECENT_PROBES:
            start, end = well_trained[0]
            self.no_gain_after = start + (end - start) / 2
