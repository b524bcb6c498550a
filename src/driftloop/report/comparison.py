"""The report of a comparison of two tables."""

from collections.abc import Sequence

from driftloop.core.data.results import MetricRow
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.reference import Reference
from driftloop.queries.comparison import SUMMARY_METRICS, column_summaries, detector_rows
from driftloop.report.distribution import distribution_bars
from driftloop.report.rendering import render

_MAX_DISTRIBUTIONS = 60


def comparison_report(title: str, rows: Sequence[MetricRow], reference: Reference, profile: Profile) -> str:
    """HTML with every column's verdict and the distributions of the worst. `profile` is the current table's."""
    summaries = column_summaries(rows)
    profiled = [summary for summary in summaries if summary.column in reference.schema.index]
    distributions = [
        (summary, distribution_bars(reference, profile, summary.column)) for summary in profiled[:_MAX_DISTRIBUTIONS]
    ]
    return render(
        "compare",
        title=title,
        summaries=summaries,
        metrics=SUMMARY_METRICS,
        detectors=detector_rows(rows),
        current_rows=profile.rows[0],
        reference_rows=reference.profile.rows[0],
        distributions=distributions,
    )
