"""The kinds of fault, and how they are put into a log."""

from collections.abc import Callable
from itertools import cycle
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from benchmarks.real_logs.datasets import DAY, between

DURATION = 3 * DAY
DAYS_APART = 17  # not a whole number of weeks, so that faults begin on every weekday
MIN_DAYS_AFTER_REFERENCE = 3
MIN_DAYS_BEFORE_END = 5

Target = Literal["number", "two_numbers", "category", "outputs", "label", "label_in_segment", "rows"]
FEATURE_TARGETS = ("number", "two_numbers", "category")


class FaultKind(NamedTuple):
    """One way in which a feed breaks."""

    target: Target
    damage: Callable  # from the rows, the columns to break and a random generator, to the broken rows
    unit: str | None = None  # the conversion's name, if it is a change of unit
    suits: Callable = lambda dataset: True


class Fault(NamedTuple):
    """A fault that was put into a log."""

    kind: str
    columns: tuple[str, ...]  # those that its damage is given; none if whole rows are affected
    start: pd.Timestamp  # the first day that has broken rows

    @property
    def target(self):
        return KINDS[self.kind].target

    @property
    def broken_columns(self):
        return self.columns[:1] if self.target == "label_in_segment" else self.columns

    @property
    def deadline(self):
        """The last day on which it is found in time: its second, or its third for labels, which come a day late."""
        return self.start + (2 * DAY if "y" in self.columns else DAY)


def _convert(function):
    """Damage that passes a column through a function."""
    return lambda rows, columns, rng: rows.assign(**{columns[0]: function(rows[columns[0]])})


def _overwrite(share, value):
    """Damage that writes one value over a random share of a column."""

    def damage(rows, columns, rng):
        is_overwritten = rng.random(len(rows)) < share
        return rows.assign(**{columns[0]: rows[columns[0]].mask(is_overwritten, value)})

    return damage


def _freeze(values):
    return values.where(values.isna(), values[values.first_valid_index()])


def _round(values):
    """To the leading digit of the interquartile range: to tens, if that is 57."""
    spread = values.quantile(0.75) - values.quantile(0.25) or 1
    return values.round(-int(np.floor(np.log10(spread))))


def _shuffle(rows, columns, rng):
    order = rng.permutation(len(rows))
    return rows.assign(**{name: rows[name].to_numpy()[order] for name in columns})


def _swap(rows, columns, rng):
    first, second = columns
    return rows.assign(**{first: rows[second], second: rows[first]})


def _fall_back(rows, columns, rng):
    """Serving gives every request the same answer."""
    return rows.assign(**{name: rows[name].iloc[0] for name in columns})


def _halve_threshold(rows, columns, rng):
    return rows.assign(prediction=(rows["score"] > 0.25).astype(int))


def _zero_labels_in_segment(rows, columns, rng):
    segment = rows[columns[1]]
    return rows.assign(y=rows["y"].mask(segment == rng.choice(segment.unique()), 0))


def _load_twice(rows, columns, rng):
    return pd.concat([rows, rows])


def _is_binary(dataset):
    return dataset.task == "binary"


def _has_segments(dataset):
    return dataset.segment is not None


MAIN_KINDS = {
    "nulls": FaultKind("number", _overwrite(0.3, np.nan)),
    "times_100": FaultKind("number", _convert(lambda values: 100 * values), unit="multiplied by 100"),
    "pounds": FaultKind("number", _convert(lambda values: 2.204623 * values), unit="kilograms to pounds"),
    "default": FaultKind("number", _overwrite(0.3, -1)),
    "frozen": FaultKind("number", _convert(_freeze)),
    "clipped": FaultKind("number", _convert(lambda values: np.minimum(values, values.median()))),
    "lower_case": FaultKind("category", _convert(lambda values: values.str.lower())),
    "unknown": FaultKind("category", _overwrite(0.4, "unknown")),
    "outputs_on_wrong_rows": FaultKind("outputs", _shuffle),
    "labels_all_zero": FaultKind("label", _convert(np.zeros_like)),
}
FURTHER_KINDS = {
    "kilometres": FaultKind("number", _convert(lambda values: 1.609344 * values), unit="miles to kilometres"),
    "fahrenheit": FaultKind("number", _convert(lambda values: 1.8 * values + 32), unit="Celsius to Fahrenheit"),
    "rounded": FaultKind("number", _convert(_round)),
    "flipped_sign": FaultKind("number", _convert(np.negative), unit="flipped sign"),
    "zeros_for_nulls": FaultKind("number", _overwrite(0.3, 0)),
    "swapped_columns": FaultKind("two_numbers", _swap),
    "padded": FaultKind("category", _convert(lambda values: values + " ")),
    "constant_outputs": FaultKind("outputs", _fall_back),
    "changed_threshold": FaultKind("outputs", _halve_threshold, suits=_is_binary),
    "flipped_labels": FaultKind("label", _convert(lambda labels: 1 - labels), suits=_is_binary),
    "labels_zero_in_segment": FaultKind("label_in_segment", _zero_labels_in_segment, suits=_has_segments),
    "double_load": FaultKind("rows", _load_twice),
}
KINDS = MAIN_KINDS | FURTHER_KINDS
KIND_GROUPS = {"main": MAIN_KINDS, "further": FURTHER_KINDS}


class _Span(NamedTuple):
    """The rows of a few days, and the fault that they are to get."""

    rows: pd.DataFrame
    fault: Fault


def break_log(log, kinds, seed):
    """A ServedLog's rows with faults of these kinds, which take turns, and the list of those Faults."""
    rng = np.random.default_rng(seed)
    suitable = [name for name, kind in kinds.items() if kind.suits(log.dataset)]
    turns = cycle(map(str, rng.permutation(suitable)))
    # The model sees broken features, so those faults go in first. The others damage what it has logged.
    broken, after_scoring = [], []
    for start, kind in zip(_start_days(log.dataset, rng), turns, strict=False):
        rows = between(log.rows, start, start + DURATION)
        if rows.empty:
            continue
        span = _Span(rows, Fault(kind, _choose_columns(log, KINDS[kind].target, rng), rows["ts"].iloc[0].floor("D")))
        if span.fault.target in FEATURE_TARGETS:
            broken.append(span._replace(rows=log.model.score(_damage(span, rng))))
        else:
            after_scoring.append(span)
    broken += [span._replace(rows=_damage(span, rng)) for span in after_scoring]

    # Rounding a column of small whole numbers, for one, breaks nothing.
    broken = [span for span in broken if not span.rows.equals(log.rows.loc[span.rows.index.unique()])]
    broken_rows = pd.concat([span.rows for span in broken])
    rows = pd.concat([log.rows.drop(broken_rows.index), broken_rows]).sort_index(kind="stable")
    return rows, sorted((span.fault for span in broken), key=lambda fault: fault.start)


def _start_days(dataset, rng):
    first = dataset.reference_end + rng.integers(MIN_DAYS_AFTER_REFERENCE, DAYS_APART) * DAY
    return pd.date_range(first, dataset.until - MIN_DAYS_BEFORE_END * DAY, freq=DAYS_APART * DAY)


def _choose_columns(log, target, rng):
    match target:
        case "number":
            return (str(rng.choice(log.dataset.numbers)),)
        case "two_numbers":
            return tuple(map(str, rng.choice(log.dataset.numbers, 2, replace=False)))
        case "category":
            return (str(rng.choice(log.dataset.categories)),)
        case "outputs":
            return tuple(name for name in ("score", "prediction") if name in log.rows)
        case "label":
            return ("y",)
        case "label_in_segment":
            return ("y", log.dataset.segment)
    return ()


def _damage(span, rng):
    return KINDS[span.fault.kind].damage(span.rows, span.fault.columns, rng)
