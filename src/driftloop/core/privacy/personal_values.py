"""Recognises a personal value in a column that is otherwise ordinary."""

import re
from collections.abc import Callable, Collection, Sequence

from driftloop import patterns
from driftloop.core.data.names import words_of
from driftloop.core.privacy.hashing import HIDDEN, hashed_names

ValueRule = Callable[[str], bool]

# In the name of an expectation whose result may be one row's number, as the least of a column of ids is.
SHOWS_A_NUMBER = re.compile(r"_(min|max|median|mean|sum|most_common_value)_")

_CLASS_TOTAL = re.compile(r"(.*?):(\d+(?:,[^;]*)?)(?:;|$)", re.DOTALL)
_SHORTEST = 6  # as a@b.co; most levels are shorter, and need no search
_PROSE_WORDS = 13  # the longest names of real categories have about ten
_PROSE_LENGTH = 100
_SENTENCE_WORDS = 6
_VERSION_WORDS = frozenset({"version", "ver", "build", "release", "firmware", "revision", "commit", "sha"})
_CODE_WORDS = frozenset({"sku", "product", "item", "stock", "part", "ean", "upc", "gtin", "isbn", "asin", "barcode"})


def is_personal_anywhere(value: str) -> bool:
    """Is it a contact detail, a payment or social security number, a whole record, or long free text?

    >>> [is_personal_anywhere(value) for value in ("jane@example.com", '{"age": 41}', "10.2.3.1", "New York")]
    [True, True, False, False]
    """
    if len(value) < _SHORTEST:
        return False
    is_prose = len(value) > _PROSE_LENGTH or len(value.split()) >= _PROSE_WORDS
    return is_prose or bool(patterns.STRUCTURE.match(value) or patterns.CONTACT_DETAIL.search(value))


def is_personal(value: str) -> bool:
    """As `is_personal_anywhere`, or an id: an IP address, a UUID, a token or a long number."""
    return _is_personal_among_codes(value) or (len(value) >= _SHORTEST and patterns.ID.search(value) is not None)


def _is_personal_among_codes(value: str) -> bool:
    return is_personal_anywhere(value) or patterns.UUID.search(value) is not None


def is_sentence(value: str) -> bool:
    """Could it be short free text? So could a category's name, which only many rows sharing it can show."""
    return len(value.split()) >= _SENTENCE_WORDS


def rule_for(column: str) -> ValueRule:
    """What counts as personal in a feature of this name. Versions and product codes may look like ids."""
    words = words_of(column)
    if not _VERSION_WORDS.isdisjoint(words):
        return is_personal_anywhere
    return is_personal if _CODE_WORDS.isdisjoint(words) else _is_personal_among_codes


def hide_personal(
    values: Sequence[str | None], salt: str, rule: ValueRule = is_personal, known: Collection[str] = ()
) -> list[str | None]:
    """The values, with a hashed name for each personal one that is not `known`."""
    personal = [value for value in values if value and value not in known and rule(value)]
    name_of: dict[str | None, str] = dict(zip(personal, hashed_names(personal, salt), strict=True))
    return [name_of.get(value, value) for value in values]


def hide_class_totals(totals: str) -> str:
    """The totals of a checksum of labels, without the name of any class that looks personal.

    >>> hide_class_totals("0:47;1:52;jane@example.com:1")
    '(hidden):1;0:47;1:52'
    """
    classes = _CLASS_TOTAL.findall(totals)
    if not any(is_personal(name) for name, _ in classes):
        return totals
    return ";".join(sorted(f"{HIDDEN if is_personal(name) else name}:{total}" for name, total in classes))
