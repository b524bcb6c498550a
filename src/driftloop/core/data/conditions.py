"""Conditions: what is known to be wrong from a direct check, and not from a control chart."""

from typing import Literal, NamedTuple

from driftloop.core.data.windows import Window

# `fault` is a broken feed, `harm` a model that is lastingly worse, `release` a version that is worse than the others,
# and `feedback` retraining that has stopped working.
ConditionKind = Literal["fault", "harm", "release", "feedback"]


class Condition(NamedTuple):
    """One thing that is wrong. It pages, and it never settles.

    A check reports it in every window for as long as it holds. In a window that cannot tell, such as an empty one,
    the check repeats what it last reported. Its kind, check, column and segment identify it from window to window.
    """

    kind: ConditionKind
    check: str  # what found it, such as `nulls`
    column: str  # empty if it is about whole rows
    sentence: str  # one or more whole sentences, which name the period that their numbers describe
    rows: Window  # when the rows that show it were logged, from the first to the latest
    size: float = 1.0  # above 0, and in proportion to how bad it is, so that a worse one can be told from the same one
    segment: str = ""  # where it is confined to, as `region=north`
