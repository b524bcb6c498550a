"""Scores what a monitor concluded about a real log."""

import math
import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.real_logs.datasets import DAY
from benchmarks.real_logs.faults import DURATION, KINDS, Fault

DAYS_A_YEAR = 365
SMALL_GAIN, LARGE_GAIN = 0.02, 0.10

# The words in which a summary names a change of unit.
_UNIT = "(?:Celsius|Fahrenheit|Kelvin|miles|feet|inches|(?:kilo|centi)?metres|kilograms|pounds|hours|minutes|seconds)"
_POWER_OF_TEN = r"1(?:,?0)+(?![.,]?\d)"
_CONVERSION = re.compile(f"{_UNIT} to {_UNIT}|(?:multiplied|divided) by {_POWER_OF_TEN}|flipped sign")


def day_of(moment):
    """A window's start as a date of the log, whose times have no zone."""
    return pd.Timestamp(moment).tz_localize(None)


def share(flags):
    """The share of them that are true. NaN if there are none."""
    flags = list(flags)
    return sum(flags) / len(flags) if flags else math.nan


def runs_a_year(alerts):
    """How often a run of days in alert begins. Each is one message, at the least, to whoever is on call."""
    alerts = np.asarray(alerts, bool)
    alert_the_day_before = np.r_[False, alerts[:-1]]
    return np.mean(alerts & ~alert_the_day_before) * DAYS_A_YEAR


def top_column(incident):
    return incident.columns[0] if incident.columns else ""


def conversions_named(incident):
    """The changes of unit that its summary names."""
    return _CONVERSION.findall(incident.summary)


class QuietScore:
    """The figures of an EvaluatedLog with no fault put into it. Shares are of judged days unless they say otherwise."""

    def __init__(self, evaluated, gains=None):
        """`gains` are the log's fresh gains, which only the figures on retraining need."""
        self._windows, self._incidents, self._gains = evaluated.windows, evaluated.incidents, gains
        self._judged = [window for window in self._windows if window.status != "not_evaluated"]
        self._years = len(self._windows) / DAYS_A_YEAR

    def in_alert(self):
        return share(window.status == "alert" for window in self._judged)

    def in_alert_without_retrain(self):
        return share(window.status == "alert" and window.action != "retrain" for window in self._judged)

    def alert_runs_a_year(self):
        return runs_a_year([window.status == "alert" for window in self._judged])

    def notice_open(self):
        return share("notice" in window.open_severities for window in self._judged)

    def not_judged(self):
        """As a share of the days with rows."""
        return share(window.status == "not_evaluated" for window in self._windows if window.rows)

    def fix_data(self):
        return share(window.action == "fix_data" for window in self._judged)

    def pages_a_year(self):
        return sum(incident.severity == "page" for incident in self._incidents) / self._years

    def notices_a_year(self):
        return sum(incident.severity == "notice" for incident in self._incidents) / self._years

    def column_faults_a_year(self):
        faults = [incident for incident in self._incidents if incident.kind == "data_fault" and top_column(incident)]
        return len(faults) / self._years

    def units_named(self):
        return sum(bool(conversions_named(incident)) for incident in self._incidents)

    def retrains_at_small_gain(self):
        return self._retrains_on(self._gains.index[self._gains < SMALL_GAIN])

    def retrains_at_large_gain(self):
        return self._retrains_on(self._gains.index[self._gains >= LARGE_GAIN])

    def _retrains_on(self, days):
        """For each of these days, whether the decision was to retrain."""
        return [window.action == "retrain" for window in self._windows if day_of(window.start) in days]


class FaultScore(NamedTuple):
    """What followed one fault."""

    fault: Fault
    is_named: bool  # a data fault of its own opened in time, on its column
    began_during_notice: bool


def score_faults(evaluated, faults):
    days_with_notice = {day_of(window.start) for window in evaluated.windows if "notice" in window.open_severities}
    return [
        FaultScore(
            fault,
            is_named=any(_names(incident, fault, by=fault.deadline) for incident in evaluated.incidents),
            began_during_notice=fault.start - DAY in days_with_notice,
        )
        for fault in faults
    ]


def _names(incident, fault, by):
    has_right_column = not fault.columns or top_column(incident) in fault.broken_columns
    return incident.kind == "data_fault" and has_right_column and fault.start <= day_of(incident.opened) <= by


def wrongly_named_units(evaluated, faults):
    """The incidents that name a change of unit which was not made to their column at that time."""

    def is_wrong(incident):
        made = [KINDS[fault.kind].unit for fault in faults if _names(incident, fault, by=fault.start + DURATION)]
        return any(conversion not in made for conversion in conversions_named(incident))

    return list(filter(is_wrong, evaluated.incidents))
