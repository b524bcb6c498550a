"""The outcome of evaluating one window, and the rows that are stored of it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from driftloop.core.alarms.chart_result import ChartResult
from driftloop.core.alarms.metric_rows import metric_rows, signal_rows
from driftloop.core.data.results import Heat, MetricRow, SignalRow, Status, heat
from driftloop.core.incidents.model import Finding
from driftloop.core.retraining.policy import Decision


@dataclass(frozen=True)
class WindowResult:
    """Its rows are built only if they are asked for. Their limits and signals are against the reference."""

    status: Status
    reason: str | None
    in_control: bool  # nothing was wrong, so the reference's limits may be learnt from it
    decision: Decision
    inputs: ChartResult
    labels: ChartResult | None
    out_of_control: list[Finding]
    paging_columns: set[str]  # those that the incidents which page in this window name
    is_textbook: bool  # then every series that is past its limits is in alert

    @cached_property
    def metrics(self) -> list[MetricRow]:
        rows = self._metric_rows(self.inputs, from_labels=False)
        if self.labels is not None:
            rows += self._metric_rows(self.labels, from_labels=True)
        if self.inputs.metric_values.sizes.any():
            return rows
        # A gap in the logs can be long, so an empty window stores nothing about its columns.
        return [row for row in rows if not row.column_name or _is_of_arrived_labels(row)]

    @property
    def signals(self) -> list[SignalRow]:
        return signal_rows(self.inputs) + ([] if self.labels is None else signal_rows(self.labels))

    @property
    def heat(self) -> Heat:
        """The window's cells of the heat map, in which a column that is only in a notice is a warning."""
        return {
            column: ("warning" if status == "alert" and column not in self.paging_columns else status, psi)
            for column, (status, psi) in heat(self.metrics).items()
        }

    def _metric_rows(self, result: ChartResult, from_labels: bool) -> list[MetricRow]:
        not_evaluated = self.reason if self.status == "not_evaluated" else None
        return metric_rows(result, self._in_incident(result, from_labels), not_evaluated)

    def _in_incident(self, result: ChartResult, from_labels: bool) -> set[int]:
        """The series that incidents follow, and those that are past their limits in a column that an incident names."""
        findings = self.out_of_control
        keys = [finding.key for finding in findings if finding.from_labels == from_labels]
        columns = {finding.series_column for finding in findings}
        broken = [("", fault.column, "psi" if fault.column else "count") for fault in findings if fault.fault]
        past_limits = np.flatnonzero(result.alarms).tolist()
        return {result.index[key] for key in (*keys, *broken) if key in result.index} | {
            at for at in past_limits if self.is_textbook or result.series[at].column in columns
        }


def _is_of_arrived_labels(row: MetricRow) -> bool:
    return row.value is not None and row.metric.startswith(("arrived", "excess"))
