"""What the feed checks know of a baseline's columns, and how they may speak of their values."""

from collections.abc import Collection

import numpy as np

from driftloop.core.baseline import Baseline
from driftloop.core.data.arrays import Bools, Floats
from driftloop.core.data.values import PLACEHOLDER_LEVELS, SPELLINGS, normalise_name
from driftloop.core.privacy.hashing import is_hidden
from driftloop.core.profiling.columns.categorical import CategoricalColumn
from driftloop.core.profiling.columns.numeric import NumericColumn
from driftloop.core.profiling.form import level_code
from driftloop.core.profiling.profile import Profile
from driftloop.core.statistics.forms.reader import OUTPUT_ROLES

_RESPELT_LEVELS = 100  # the commonest; a rarer one could not take over a window
PLACEHOLDER_CODES = np.array([level_code(spell(level)) for level in PLACEHOLDER_LEVELS for spell in SPELLINGS])


class WatchedColumns:
    """Masks and look-ups by a column's position in the schema."""

    def __init__(self, baseline: Baseline, sensitive: Collection[str]) -> None:
        self.baseline = baseline
        self.schema = baseline.reference.schema
        self.names = list(self.schema.index)
        roles = np.array([column.role for column in self.schema.columns])
        by_the_clock = [rule.column for rule in baseline.relations.calendar_rules]
        self.is_feature: Bools = roles == "feature"
        self.is_output: Bools = np.isin(roles, OUTPUT_ROLES)
        self.outputs = {column.name for column in self.schema.columns if column.role in OUTPUT_ROLES}
        self.is_numeric = self.schema.mask(NumericColumn)
        self.is_predicted_class: Bools = (roles == "prediction") & ~self.is_numeric
        self.calendar_parts = np.array([column.calendar for column in self.schema.columns])
        self.is_calendar: Bools = (self.calendar_parts != "") | np.isin(self.names, by_the_clock)
        self.surrogate_inputs = {each.column: each.inputs for each in baseline.relations.surrogates}
        self._sensitive = {normalise_name(name) for name in sensitive}
        self._known_values: dict[int, Floats] = {}

    def is_sensitive(self, position: int) -> bool:
        return normalise_name(self.names[position]) in self._sensitive

    def known_values(self, position: int) -> Floats:
        """The numbers, or the codes of the levels, that the reference is known to have had."""
        if position not in self._known_values:
            column, sketch = self.schema.columns[position], self.baseline.reference.profile.sketches[position]
            is_levels = isinstance(column, CategoricalColumn)
            codes = np.array([level_code(level) for level in column.record.levels])
            self._known_values[position] = codes if is_levels else sketch.values[sketch.exact]
        return self._known_values[position]

    def respellings(self, position: int) -> Floats:
        """The codes of the reference's commonest levels in other cases."""
        levels = self.schema.records[position].levels[:_RESPELT_LEVELS]
        return np.array([level_code(spell(level)) for level in levels for spell in SPELLINGS])

    def name_and_rows(self, position: int, value: float, profile: Profile) -> tuple[str, int]:
        """A number or a level's code as it is written, and how many of the profile's rows have it.

        The name is empty for a hidden value, and for a level that the profile counts only among others.
        """
        column, part = self.schema.columns[position], profile.column(self.schema, position)
        if not isinstance(column, CategoricalColumn):
            if column.hidden:
                return "", 0
            return format_value(value), int(part.sketch.weights[part.sketch.values == value].sum())
        own_bins = dict(zip(column.levels, part.counts[0, : column.rare_bin].tolist(), strict=False))
        for level, rows in (part.unseen | part.rare | own_bins).items():
            if level_code(level) == value:
                return "" if is_hidden(level) else level, rows
        return "", 0


def format_value(value: float) -> str:
    """A value as it was logged, up to six digits.

    >>> format_value(-9999), format_value(0.1 + 0.2), format_value(20250612.0)
    ('-9999', '0.3', '20250612')
    """
    return f"{value:.15g}" if value % 1 == 0 else f"{value:.6g}"
