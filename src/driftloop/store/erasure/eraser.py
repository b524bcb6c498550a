"""Rewrites anything that is stored under one baseline, so that it holds none of the values that are to go.

It works on decoded MessagePack and JSON, and knows each kind of object by its stored field names, which never change.
So it needs none of their classes, and keeps every field that it does not know.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from driftloop.core.privacy.personal_values import SHOWS_A_NUMBER
from driftloop.core.profiling.columns import hidden_numbers
from driftloop.core.profiling.quantiles import QuantileSketch
from driftloop.core.profiling.reference import Reference
from driftloop.store import codec
from driftloop.store.erasure import text
from driftloop.store.erasure.columns import ErasedColumn

Fields = dict[str, Any]

_NUMBERS_OF_A_FORM = ("means", "extremes", "extreme_shares", "quantiles", "finer_shares")
_NUMBERS_OF_A_ROW = ("value", "p_value", "standard_error", "center", "lower_limit", "upper_limit")
_KEY_LENGTH = 3  # a segment, a column and a metric; a stored row of results starts with them too


class Eraser:
    """Erases the personal values of every column or, if `forgotten` names one, all the values of that column."""

    def __init__(self, baseline: Fields, labels: Fields | None, salt: str, forgotten: str | None) -> None:
        self._salt, self._forgotten = salt, forgotten
        self.columns: dict[str, ErasedColumn] = {}
        self._names = self._add_columns(baseline)  # in the order of a window's profile
        self._label_names = self._add_columns(labels) if labels else []
        self._hidden_series = self._series_without_numbers(baseline["series"])
        for sliced in labels["cuts"] if labels else ():
            if (column := self.columns.get(sliced["feature"])) and column.loses_numbers:
                names = hidden_numbers.hidden_slice_names(column.name, len(sliced["names"]))
                column.slices = dict(zip(sliced["names"], names, strict=True))
        self._erased_texts: dict[str, str] = {}

    def _add_columns(self, baseline: Fields) -> list[str]:
        reference = codec.convert(baseline["reference"], Reference)
        for position, record in enumerate(reference.schema.records):
            if self._forgotten in (None, record.name):
                profile = reference.profile.column(reference.schema, position)
                self.columns[record.name] = ErasedColumn.of(record, profile, self._salt, self._forgotten is not None)
        return list(reference.schema.index)

    def _series_without_numbers(self, series: list[Fields]) -> list[int]:
        return [place for place, each in enumerate(series) if self._needs_lost_numbers(each["column"], each["metric"])]

    def _needs_lost_numbers(self, name: str, metric: str) -> bool:
        column = self.columns.get(name)
        return bool(column and column.loses_numbers and hidden_numbers.NEEDS_NUMBERS.fullmatch(metric))

    def _columns_among(self, names: list[str]) -> Iterator[tuple[int, ErasedColumn]]:
        return ((position, self.columns[name]) for position, name in enumerate(names) if name in self.columns)

    def learn_from(self, others: Iterable["Eraser"]) -> None:
        """Take in the values and columns of the monitor's other baselines."""
        for other in others:
            for name, column in other.columns.items():
                if self.columns.setdefault(name, column) is not column:
                    self.columns[name].learn_from(column)

    def shows_hidden_number(self, name: str, expectation: str) -> bool:
        """Is the result of this expectation, in the user's suite, one of the numbers that are to go?"""
        return name in self.columns and self.columns[name].new.hidden and bool(SHOWS_A_NUMBER.search(expectation))

    def erase(self, stored: Any) -> Any:
        """Any decoded blob or row, other than a label baseline. Parts of it may be changed in place."""
        if isinstance(stored, str):
            return self.erase_text(stored)
        if isinstance(stored, dict):
            return self._erase_fields(stored)
        if isinstance(stored, list | tuple):
            return self._erase_items(list(stored))
        return stored

    def erase_labels(self, labels: Fields) -> Fields:
        """A label baseline, whose schema has the label alone and so must be told of hidden segments."""
        reference = labels.pop("reference")
        self._erase_schema(reference["grid"])
        self._erase_profile(reference["profile"], self._label_names)
        hiding = [self.columns[name].new for name in reference["grid"]["segment_levels"] if name in self.columns]
        others = [each for each in reference["grid"].get("segment_records", []) if each["name"] not in self.columns]
        reference["grid"]["segment_records"] = others + [record for record in hiding if len(record.hashes)]
        return self._erase_fields(labels) | {"reference": reference}

    def _erase_items(self, items: list[Any]) -> list[Any]:
        if codec.is_packed_array(items):
            array = codec.unpack_array(items)
            if array.dtype.kind != "U":
                return items
            return codec.pack_array(np.array(self.erase(array.tolist()), str).reshape(array.shape))
        if len(items) >= _KEY_LENGTH and all(isinstance(item, str) for item in items[:_KEY_LENGTH]):
            _, name, metric = items[:_KEY_LENGTH]
            items[2] = text.rename_metric(metric, self.columns[name]) if name in self.columns else metric
        return list(map(self.erase, items))

    def _erase_fields(self, fields: Fields) -> Fields:
        if _has(fields, "columns", "segment_levels"):
            return self._erase_schema(fields)
        if _has(fields, "summaries", "unseen", "row_sums"):
            return self._erase_profile(fields, self._names)
        if "metric" in fields:
            self._erase_series(fields)
        elif _has(fields, "names", "segment_rows", "columns"):
            self._erase_form(fields)
        elif _has(fields, "names", "ranges", "remembered"):
            lost = [position for position, column in self._columns_among(fields["names"]) if column.loses_numbers]
            _assign(fields, "ranges", lost, (0, 1))  # as `without_numbers`
        elif _has(fields, "check", "column", "values", "symptoms") and (column := self.columns.get(fields["column"])):
            fields["values"] = column.rename_codes(np.array(fields["values"], float)).tolist()
        elif _has(fields, "task", "label", "scores", "rival"):
            fields["salt"] = self._salt
        elif _has(fields, "values", "sizes", "p_values"):
            _assign(fields, "values", self._hidden_series, np.nan)
        elif _has(fields, "fitted", "track", "typical_rows"):
            _assign(fields["track"], "values", (slice(None), self._hidden_series), np.nan)
        return {self._erase_key(key): self.erase(value) for key, value in fields.items()}

    def _erase_key(self, key: Any) -> Any:
        return tuple(self.erase(key)) if isinstance(key, tuple) else self.erase(key)

    def _erase_schema(self, schema: Fields) -> Fields:
        for record in schema["columns"]:
            if column := self.columns.get(record["name"]):
                record |= {name: getattr(column.new, name) for name in ("levels", "edges", "hidden", "salt", "hashes")}
        for name, levels in schema["segment_levels"].items():
            if column := self.columns.get(name):
                levels[:] = [column.names.get(level, level) for level in levels]
        if self._forgotten and self._forgotten not in schema.setdefault("forgotten", []):
            schema["forgotten"].append(self._forgotten)
        return schema

    def _erase_profile(self, profile: Fields, names: list[str]) -> Fields:
        for position, column in self._columns_among(names):
            for by_column in filter(None, (profile["unseen"], profile.get("rare"))):
                by_column[position] = column.rename_counts(by_column[position])
            if column.loses_numbers:
                sketch = codec.convert(profile["summaries"][position], QuantileSketch)
                profile["summaries"][position] = hidden_numbers.without_numbers(sketch)
                for name in ("mean", "squares"):
                    _assign(profile, name, (slice(None), position), 0)
        return profile

    def _erase_series(self, fields: Fields) -> None:
        """A series, a row of results or an incident's evidence."""
        name, metric = fields.get("column") or fields.get("column_name"), fields["metric"]
        if name not in self.columns or not isinstance(metric, str):
            return
        fields["metric"] = text.rename_metric(metric, self.columns[name])
        if self._needs_lost_numbers(name, metric) and "family" in fields:
            # It stays charted, with no values, since the charts' stored state has a place for it.
            fields |= {"center": np.nan, "sd": np.nan, "unit": 1.0}
        elif self._needs_lost_numbers(name, metric):
            fields |= {number: None for number in _NUMBERS_OF_A_ROW if number in fields}

    def _erase_form(self, form: Fields) -> None:
        arrays = form["columns"]
        for position, column in self._columns_among(form["names"]):
            if column.names or column.new.hidden:
                codes = codec.unpack_array(arrays["common_values"])[position]
                _assign(arrays, "common_values", position, column.rename_codes(codes))
            for name in _NUMBERS_OF_A_FORM if column.loses_numbers else ():
                _assign(arrays, name, position, np.nan)

    def erase_text(self, stored: str) -> str:
        """A name or a sentence. Another column may have a level of the same name, which stays."""
        if stored not in self._erased_texts:
            self._erased_texts[stored] = stored if stored in self._names else self._erase_text(stored)
        return self._erased_texts[stored]

    def _erase_text(self, stored: str) -> str:
        for column in self.columns.values():
            if name := text.rename_segment(stored, column) or text.rename_check(stored, column):
                return name
        is_about_them = self._forgotten is None
        is_sentence = " " in stored and not self._is_a_name(stored)
        for column in self.columns.values():
            if column.is_matched:
                stored = text.replace_levels(stored, column)
                is_about_them |= not self._is_a_name(stored)
            elif is_sentence and (column.loses_levels or column.new.hidden) and text.mentions(stored, column):
                stored, is_about_them = text.erase_from_sentences(stored, column), True
        return text.hash_contact_details(stored, self._salt) if is_about_them else stored

    def _is_a_name(self, stored: str) -> bool:
        """Of a segment or of a level's metric, which must go on matching its column's level."""
        is_segment = stored.partition("=")[0] in self._names and not stored.endswith(".")
        return is_segment or stored.startswith(("share:", "count:"))

    def erase_note(self, note: str) -> str:
        """What a person wrote, which may give a value without its column."""
        for column in self.columns.values():
            note = text.replace_levels(note, column)
        return self.erase_text(note)


def _has(fields: Fields, *names: str) -> bool:
    """Several are asked for, since some dicts are keyed by the user's own columns."""
    return all(name in fields for name in names)


def _assign(fields: Fields, name: str, index: Any, value: Any) -> None:
    """Change part of a stored array."""
    array = codec.unpack_array(fields[name])
    array[index] = value
    fields[name] = codec.pack_array(array)
