"""Findings and incidents made to order, for testing one rule at a time."""

from driftloop.core.data.conditions import Condition
from driftloop.core.data.windows import Window
from driftloop.core.incidents.conditions import as_finding
from driftloop.core.incidents.model import Finding, Incident
from tests.support import START, day

TODAY = 28  # the window of the `context` fixture


def finding(column="a", metric="rank_mean", about="feature", *, in_segment="", **fields):
    """By default, a rise in a feature's level that began today."""
    defaults = {"family": "location", "partner": "", "direction": 1, "since": day(TODAY), "effect": 0.5, "sigma": 0.1}
    return Finding(key=(in_segment, column, metric), about=about, **(defaults | fields))


def loss(**fields):
    return finding("label", "excess_loss", "performance", family="loss", from_labels=True, **fields)


def label_mix(**fields):
    return finding("label", "arrived_share:1", "label", family="label", from_labels=True, **fields)


def condition(kind="fault", check="nulls", column="a", size=1.0, began=TODAY, segment=""):
    """The finding of a condition that is reported today."""
    rows = Window(day(began), day(TODAY + 1))
    return as_finding(Condition(kind, check, column, f"Its size is {size:g}.", rows, size, segment), day(TODAY))


def harm(check="loss", **fields):
    return condition("harm", check, "label", **fields)


def incident(*findings, began=TODAY, **fields):
    defaults = {"number": 1, "opened": day(began), "start": day(began), "last_off": day(began), "severity": "notice"}
    return Incident(findings=list(findings), **(defaults | fields))


def incident_list(views):
    """Each stored incident's kind, top column, and first day."""
    return [(row.kind, row.top_column, (row.opened_window - START).days) for row in views.incidents.itertuples()]
