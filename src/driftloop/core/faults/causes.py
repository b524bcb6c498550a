"""Tells a new breakage from a sign of one that is already known, so that each is reported once."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from driftloop.core.data.windows import Window
from driftloop.core.faults.checks.registry import CHECKS
from driftloop.core.faults.evidence import LATEST_WINDOWS
from driftloop.core.faults.state import Fault
from driftloop.core.faults.watched import WatchedColumns

_ONSET_WINDOWS = 2  # a feed that breaks part-way through a window shows all its signs only in the next
_MIN_INFLUENCE = 0.1  # a feature with less cannot change the form of the model's output
_MIN_LOST_INFLUENCE = (
    0.15  # as a share of the output's variance, for broken features to explain that it stops following
)
_WORSE_FACTOR = 1.5  # a fault this many times the size of an accepted one is news
_REWRITING_CHECKS = ("units", "precision", "swapped", "recoded")  # their faults change how every value is written


def absorb(known_faults: list[Fault], found: Fault) -> bool:
    """Is the finding a sign of one of these faults? If so, that fault notes it."""
    for place, known in enumerate(known_faults):
        if noting := _with_symptom(known, found):
            known_faults[place] = noting
            return True
    return False


def _with_symptom(known: Fault, found: Fault) -> Fault | None:
    if known.column != found.column:
        return None
    if found.check in (known.check, *CHECKS[known.check].explains, *known.symptoms):
        return known
    if "nulls" in (known.check, found.check):
        return None
    if known.windows <= _ONSET_WINDOWS or known.values == found.values != ():
        return replace(known, symptoms=(*known.symptoms, found.check))
    return None


def follows_from_others(found: Fault, broken: Mapping[str, float], watched: WatchedColumns) -> bool:
    """Do the other broken columns explain it? They do if the model, or the column's surrogate, rests on them.

    `broken` gives the share of each one's rows that are.
    """
    others = {name: share for name, share in broken.items() if name != found.column and name in watched.schema.index}
    if found.column in watched.outputs:
        return _explain_output(found.check, others, watched)
    return found.check == "shuffled" and not others.keys().isdisjoint(watched.surrogate_inputs[found.column])


def _explain_output(check: str, broken: Mapping[str, float], watched: WatchedColumns) -> bool:
    if watched.outputs & broken.keys():
        return True
    if check == "shuffled":
        influence = watched.baseline.influence
        lost = sum(share * influence.get(name, 0) ** 2 for name, share in broken.items())
        return lost >= _MIN_LOST_INFLUENCE * sum(each**2 for each in influence.values()) > 0
    if check == "nulls":  # one missing input can be enough, however little it matters otherwise
        return bool(broken)
    return check != "threshold" and outputs_are_spoilt(broken, watched)


def outputs_are_spoilt(broken: Collection[str], watched: WatchedColumns) -> bool:
    """Is an output among these columns, or a feature that the model may lean on?"""
    watched_names = [name for name in broken if name in watched.schema.index]
    return any(watched.baseline.influence.get(name, 1) >= _MIN_INFLUENCE for name in watched_names)


def is_being_learnt(accepted: Fault, window: Window) -> bool:
    """Did an accepted fault show so lately that the history does not yet hold its signs?"""
    return window.start - accepted.rows.end < LATEST_WINDOWS * (window.end - window.start)


def is_accepted(found: Fault, accepted: Fault, window: Window) -> bool:
    """Is it the change that a person called normal, the way back from it, or a sign of either?"""
    if found.column != accepted.column:
        return False
    if found.check != accepted.check:
        is_sign = found.check in (*CHECKS[accepted.check].explains, *accepted.symptoms) if found.column else False
        return is_sign and is_being_learnt(accepted, window)
    if found.check == "units":
        return bool(abs(abs(np.log(abs(found.scale))) - abs(np.log(abs(accepted.scale)))) < np.log(_WORSE_FACTOR))
    has_same_values = not accepted.values or bool(set(found.values) & set(accepted.values))
    is_no_worse = found.check in _REWRITING_CHECKS or found.size < _WORSE_FACTOR * accepted.size
    return found.segment == accepted.segment and has_same_values and is_no_worse
