"""How a statistic reports values: in blocks that name their series, and are checked against those it declared."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from driftloop.core.data.series import Key, MetricValues, Note


class SeriesMismatchError(RuntimeError):
    """A statistic's values do not match the series that it declared. This is a bug in the statistic."""


@dataclass(kw_only=True, slots=True)
class Block:
    """One window's values of some series.

    Where there are many series, build `keys` once, as a tuple, and yield the same tuple for every window. It then
    needs checking only once.
    """

    keys: Sequence[Key]
    values: ArrayLike  # one for each key
    sizes: ArrayLike  # the rows behind the values: one number for all, or one for each key
    p_values: ArrayLike = np.nan  # one for all, or one for each key
    note: Note | None = None  # on every value
    notes: Mapping[int, Note] | None = None  # on single values, by their place in the block

    @classmethod
    def single(
        cls, key: Key, value: ArrayLike, size: float, *, p_value: float = np.nan, note: Note | None = None
    ) -> Self:
        """The block of one series."""
        return cls(keys=(key,), values=np.ravel(value), sizes=size, p_values=p_value, note=note)

    @classmethod
    def undefined(cls, keys: Sequence[Key], size: float = 0, note: Note | None = None) -> Self:
        """The block of series that have no value in this window."""
        return cls(keys=keys, values=np.full(len(keys), np.nan), sizes=size, note=note)


class BlockCollector:
    """Joins one statistic's blocks, and refuses them unless they give exactly its declared series, in order."""

    def __init__(self, statistic_name: str, declared: Sequence[Key]) -> None:
        self._statistic_name = statistic_name
        self._declared = declared
        self._accepted_keys: list[tuple[Key, ...]] | None = None  # of the last window's blocks

    def collect(self, blocks: Iterable[Block]) -> MetricValues:
        """The value of each declared series. An infinite value becomes undefined."""
        blocks = list(blocks)
        self._check_keys(blocks)
        values, sizes, p_values = np.empty((3, len(self._declared)))
        notes: dict[int, Note] = {}
        start = 0
        for block in blocks:
            self._check_shapes(block)
            end = start + len(block.keys)
            values[start:end] = block.values
            sizes[start:end] = block.sizes
            p_values[start:end] = block.p_values
            if block.note:
                notes |= dict.fromkeys(range(start, end), block.note)
            if block.notes:
                notes |= {start + place: note for place, note in block.notes.items()}
            start = end
        values[np.isinf(values)] = np.nan
        return MetricValues(values=values, sizes=sizes, p_values=p_values, notes=notes)

    def _check_keys(self, blocks: list[Block]) -> None:
        keys = [tuple(block.keys) for block in blocks]
        # Lists compare their items by identity first, so a tuple that is reused costs one comparison however long.
        if keys == self._accepted_keys:
            return
        for reported, declared in zip_longest(chain.from_iterable(keys), self._declared):
            if reported == declared:
                continue
            if declared is None:
                raise self._error(f"gave a surplus value, for {reported}")
            if reported is None:
                raise self._error(f"gave no value for {declared}")
            raise self._error(f"gave a value for {reported} where it declared {declared}")
        self._accepted_keys = keys

    def _check_shapes(self, block: Block) -> None:
        one_each = (len(block.keys),)
        if np.shape(block.values) != one_each:
            raise self._shape_error(block, "values", block.values)
        for field, array in (("sizes", block.sizes), ("p_values", block.p_values)):
            if np.shape(array) not in (one_each, ()):
                raise self._shape_error(block, field, array)

    def _shape_error(self, block: Block, field: str, array: ArrayLike) -> SeriesMismatchError:
        first = f", starting with {block.keys[0]}" if block.keys else ""
        return self._error(f"gave {field} of shape {np.shape(array)} for {len(block.keys)} series{first}")

    def _error(self, problem: str) -> SeriesMismatchError:
        return SeriesMismatchError(
            f"the statistic {self._statistic_name!r} {problem}; "
            "its measure() must yield one value for each of its series(), in the same order"
        )
