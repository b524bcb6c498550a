"""Which rows and columns the data faults have spoilt, so that nothing else is concluded from them."""

from collections.abc import Iterable
from typing import NamedTuple

from driftloop.core.alarms.exclusions import Exclusion
from driftloop.core.baseline import Baseline
from driftloop.core.data.windows import Window
from driftloop.core.incidents import thresholds
from driftloop.core.incidents.model import Finding


class SpoiltRows(NamedTuple):
    """What the charts of the inputs, and those of the labels, must leave out."""

    inputs: list[Exclusion]
    labels: list[Exclusion]


def find_spoilt_rows(faults: Iterable[Finding], baseline: Baseline, influence: dict[str, float]) -> SpoiltRows:
    """A broken column spoils itself and, if the model depends on it, the model's outputs and performance."""
    target = baseline.target
    outputs = frozenset(column for column in target.columns if column != target.label)
    spoilt = SpoiltRows([], [])
    for fault in faults:
        rows, column = Window(fault.since, fault.rows_end or fault.since), fault.column
        if not column:
            spoilt.inputs.append(Exclusion(rows))
            spoilt.labels.append(Exclusion(rows))
        elif column == target.label:
            spoilt.labels.append(Exclusion(rows))
        elif outputs and influence.get(column, 1.0) >= thresholds.INFLUENTIAL:
            spoilt.inputs.append(Exclusion(rows, outputs | {column}))
            spoilt.labels.append(Exclusion(rows))
        else:
            spoilt.inputs.append(Exclusion(rows, frozenset([column])))
            spoilt.labels.append(Exclusion(rows, frozenset([column])))
    return spoilt
