"""Reads a window's form from its profile and its sample."""

from collections import Counter
from typing import Self
from zoneinfo import ZoneInfo

import msgspec
import numpy as np

from driftloop.core.data.arrays import Bools, Floats, ratio
from driftloop.core.data.chunk import Chunk
from driftloop.core.data.system_columns import TIME
from driftloop.core.data.values import padded_share
from driftloop.core.data.windows import Window, from_micros, micros
from driftloop.core.privacy.personal_values import hide_personal, is_personal_anywhere
from driftloop.core.profiling.columns.base import Column, ColumnProfile
from driftloop.core.profiling.columns.categorical import CategoricalColumn
from driftloop.core.profiling.columns.numeric import NumericColumn
from driftloop.core.profiling.form import ColumnForms, WindowForm, level_code
from driftloop.core.profiling.form_values import describe_values
from driftloop.core.profiling.profile import Profile
from driftloop.core.profiling.reference import Reference
from driftloop.core.profiling.sample import count_occurrences
from driftloop.core.statistics.forms.exact_rules import CalendarRule, DecisionRule, coded_values
from driftloop.core.statistics.forms.hidden_values import hide_common_values
from driftloop.core.statistics.forms.surrogates import Surrogate, fit_feature_surrogates, fit_output_surrogate

OUTPUT_ROLES = ("score", "prediction")

_DESCRIBED_ROWS = 1_024  # of the sample; shares are then right to about 3 points, and sorting stays cheap
_FITTED_ROWS = 10_000  # of the reference's sample
_MAIN_VERSION_SHARE = 0.3  # well under half, so that an even split does not change sides from window to window


class Relations(msgspec.Struct, frozen=True):
    """What ties the reference's columns to one another, and to the time."""

    surrogates: list[Surrogate] = msgspec.field(default_factory=list)
    calendar_rules: list[CalendarRule] = msgspec.field(default_factory=list)
    decision_rule: DecisionRule | None = None

    @classmethod
    def fit(
        cls, reference: Reference, inputs: Chunk, outputs: Chunk, influence: dict[str, float], zone: ZoneInfo
    ) -> Self:
        """From two samples in random order: of the reference's features, and of rows that this model served."""
        features = [column for column in reference.schema.columns if column.role == "feature"]
        inputs, served = (Chunk(sample.table.slice(0, _FITTED_ROWS)) for sample in (inputs, outputs))
        rules = {column.name: CalendarRule.fit(column, inputs, zone) for column in features}
        others = [column for column in features if not (rules[column.name] or column.calendar)]
        of_features = fit_feature_surrogates(reference, inputs, others)
        return cls(
            surrogates=of_features + fit_output_surrogate(reference, served, influence),
            calendar_rules=list(filter(None, rules.values())),
            decision_rule=_fit_decision_rule(reference, outputs),
        )


def _fit_decision_rule(reference: Reference, sample: Chunk) -> DecisionRule | None:
    scores = [column.name for column in reference.schema.columns if column.role == "score"]
    for _, column in reference.schema.columns_of(CategoricalColumn):
        if column.role == "prediction" and scores:
            return DecisionRule.fit(column, scores, sample)
    return None


class FormReader:
    """Measures forms on one baseline's schema. Of identifiers and versions it measures only the nulls."""

    def __init__(self, reference: Reference, relations: Relations) -> None:
        self._reference, self._schema, self._relations = reference, reference.schema, relations
        roles = np.array([column.role for column in self._schema.columns])
        self._is_output = np.isin(roles, OUTPUT_ROLES)
        self._is_described = ~np.isin(roles, ("identifier", "version"))
        self._is_numeric = self._schema.mask(NumericColumn) & self._is_described
        self._is_numeric &= ~np.array([column.hidden for column in self._schema.columns])

    def read(self, window: Window, profile: Profile, sample: Chunk, repeated_share: float) -> WindowForm:
        """`repeated_share` is the sampler's estimate, which is used if the window is larger than its sample."""
        form = self._of_all_rows(window, profile)
        if not len(sample):
            return form
        values = np.array([coded_values(column, sample) for column in self._schema.columns])
        times = sample.table[TIME].to_numpy()
        occurrences = count_occurrences(np.vstack([times, values]))
        is_first = occurrences > 0
        version, is_main_version = self._main_version(sample)
        values[~self._is_described] = np.nan
        values[np.ix_(self._is_output, ~is_main_version)] = np.nan
        describe_values(values[:, np.flatnonzero(is_first)[:_DESCRIBED_ROWS]], self._is_numeric, form.columns)
        for position in np.flatnonzero(self._is_described).tolist():
            hide_common_values(self._schema.columns[position], sample, form.columns.common_values[position])
        self._measure_relations(sample, is_first, is_main_version, form.columns)
        if len(sample) == form.rows:
            repeated_share = 1 - float(np.mean(occurrences == 1))
        silence = _longest_silence(window, times)
        return msgspec.structs.replace(form, version=version, silence=silence, repeated_share=repeated_share)

    def read_profile(self, window: Window, profile: Profile) -> WindowForm:
        """As much as a profile can tell, for rows of which no sample is left."""
        form = self._of_all_rows(window, profile)
        values = np.full((len(self._schema.columns), min(form.rows, _DESCRIBED_ROWS)), np.nan)
        for position in np.flatnonzero(self._is_described & (profile.present[0] > 0)).tolist():
            column, part = self._schema.columns[position], profile.column(self._schema, position)
            if column.hidden and isinstance(column, NumericColumn):
                continue
            count = min(profile.present[0, position], _DESCRIBED_ROWS)
            values[position, :count] = _typical_values(column, part, (np.arange(count) + 0.5) / count)
        describe_values(values, self._is_numeric, form.columns)
        # A sketch's pooled points have more decimals than any row had.
        form.columns.finer_shares[[not sketch.exact.all() for sketch in profile.sketches]] = np.nan
        return form

    def _of_all_rows(self, window: Window, profile: Profile) -> WindowForm:
        schema = self._schema
        columns = ColumnForms.unknown(len(schema.columns), len(schema.segments))
        columns.null_shares[:] = ratio(profile.missing + profile.nonfinite, profile.counted).T
        for position in np.flatnonzero(self._is_numeric & (profile.present[0] > 0)).tolist():
            points = profile.sketches[position].values
            columns.means[position] = profile.mean[0, position]
            columns.extremes[position] = points[0], points[-1]
        return WindowForm(window, list(schema.index), schema.segments, profile.rows.tolist(), columns)

    def _main_version(self, sample: Chunk) -> tuple[str, Bools]:
        """The model version whose outputs are described, and its rows. Another version is free to differ."""
        for column in self._schema.columns:
            if column.role == "version":
                codes, levels = sample.levels(column.name)
                names = np.array([level or "" for level in levels])[codes]
                rows_of = Counter(names.tolist())
                enough = min(_MAIN_VERSION_SHARE * len(sample), max(rows_of.values()))
                version = min(name for name, rows in rows_of.items() if rows >= enough)
                (shown,) = hide_personal([version], column.record.salt, is_personal_anywhere)
                return shown or "", names == version
        return "", np.ones(len(sample), bool)

    def _measure_relations(self, sample: Chunk, is_first: Bools, is_main_version: Bools, forms: ColumnForms) -> None:
        index, columns = self._schema.index, self._schema.columns
        for surrogate in self._relations.surrogates:
            position = index[surrogate.column]
            rows = is_first & is_main_version if self._is_output[position] else is_first
            forms.agreement[position] = surrogate.agreement(self._reference, sample, rows)
        for position, column in self._schema.columns_of(CategoricalColumn):
            if column.role == "feature" and column.name in sample.names:
                forms.mismatch[position] = padded_share(sample.table[column.name])
        for rule in self._relations.calendar_rules:
            forms.mismatch[index[rule.column]] = rule.mismatch(columns[index[rule.column]], sample)
        if decision := self._relations.decision_rule:
            position = index[decision.column]
            forms.mismatch[position] = decision.mismatch(columns[position], sample, is_main_version)


def _typical_values(column: Column, profile: ColumnProfile, ranks: Floats) -> Floats:
    """The coded values at these ranks, from 0 to 1. Levels that the profile does not name are left out."""
    if not isinstance(column, CategoricalColumn):
        return profile.sketch.at_rank(ranks)
    rows_of = dict(zip(column.levels, profile.counts[0, : column.rare_bin], strict=False)) | profile.unseen
    codes = np.array([*map(level_code, rows_of), np.nan])
    return np.asarray(codes[np.searchsorted(np.cumsum(list(rows_of.values())), ranks * profile.counts[0].sum())])


def _longest_silence(window: Window, times: Floats) -> Window:
    moments = np.concatenate([[micros(window.start)], np.sort(times), [micros(window.end)]])
    before = int(np.diff(moments).argmax())
    return Window(from_micros(moments[before]), from_micros(moments[before + 1]))
