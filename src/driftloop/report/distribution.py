"""Lays out a column's histogram: its share of rows in each bar, in the reference and in the current profile."""

from typing import NamedTuple

import numpy as np

from driftloop.core.data.arrays import Array
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.reference import Reference
from driftloop.report.words import number


class Bar(NamedTuple):
    """One bar of the histogram."""

    label: str
    reference_share: float
    current_share: float


def distribution_bars(reference: Reference, profile: Profile, name: str) -> list[Bar]:
    """The bars of the column with this name, ending with its missing values. There are none if it is not profiled."""
    schema = reference.schema
    if name not in schema.index:
        return []
    position = schema.index[name]
    column_profiles = [reference.profile.column(schema, position), profile.column(schema, position)]
    histogram = schema.columns[position].histogram(column_profiles, number)
    reference_counts, current_counts = histogram.counts
    bars = map(
        Bar,
        [*histogram.labels, "(missing)"],
        _shares(reference_counts, reference.profile, position),
        _shares(current_counts, profile, position),
    )
    # The catch-all bars, whose labels are in brackets, are left out when they are empty.
    return [bar for bar in bars if bar.reference_share or bar.current_share or not bar.label.startswith("(")]


def _shares(counts: Array, profile: Profile, position: int) -> list[float]:
    """Counts as shares of the profile's rows, followed by the share that has no usable value."""
    unusable = profile.missing[0, position] + profile.nonfinite[0, position]
    return (np.append(counts, unusable) / max(profile.counted[0, position], 1)).tolist()
