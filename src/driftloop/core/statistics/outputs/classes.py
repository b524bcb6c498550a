"""The class counts of predictions and labels, which several statistics read."""

from collections.abc import Iterator
from typing import NamedTuple

from driftloop.core.data.arrays import Floats
from driftloop.core.profiling.columns.categorical import CategoricalColumn
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.schema import ProfileSchema

MAX_CLASSES = 50  # the most common in the reference


class ClassTable(NamedTuple):
    """How many of one column's rows have each class."""

    column: str
    classes: list[str]  # the reference's most common first
    counts: Floats
    rows: int  # with any value


def class_tables(schema: ProfileSchema, profile: Profile) -> Iterator[ClassTable]:
    """A table for each column of predictions or labels that has two or more classes in the reference."""
    for position, column in schema.columns_of(CategoricalColumn):
        if column.role in ("prediction", "label") and len(column.levels) > 1:
            classes = column.levels[:MAX_CLASSES]
            counts = profile.counts[0, schema.bins(position)][: len(classes)]
            yield ClassTable(column.name, classes, counts.astype(float), int(profile.present[0, position]))
