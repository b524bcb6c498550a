"""Recognises a column all of whose values are personal, by its name and by what its reference holds.

Names and addresses have no pattern of their own, and nor has a customer's number.
"""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from driftloop.core.data.arrays import Floats
from driftloop.core.data.names import words_of
from driftloop.core.data.values import is_date, is_epoch, is_placeholder
from driftloop.core.privacy.personal_values import is_sentence, rule_for

# These match a name's words. The last word decides, so that `email_domain` and `customer_type` are ordinary.
_PERSON = (
    "(?:user|customer|cust|client|patient|member|person|employee|staff|student|subscriber|applicant|borrower|buyer"
    "|seller|guest|passenger|driver|rider|agent|doctor|physician|nurse|manager|owner|holder|cardholder|author|sender"
    "|recipient|payer|payee|beneficiary|assignee|reviewer|contact|visitor|player|caller|account|acct)"
)
_PERSONS_NAME = re.compile(
    rf"(.* )?({_PERSON}|first|last|given|family|middle|maiden|full|legal|display|screen|nick|sur|fore|f|l) ?name"
    r"|name|name on .*|(.* )?(created|updated|approved|reviewed|assigned) (by|to)"
)
_PERSONS_DETAIL = re.compile(
    r"(.* )?(address|addr|street|street name|address line|dob|birth ?date|birthday|date of birth|password)( ?\d)?"
)
_PERSONS_ID = re.compile(
    rf"(.* )?({_PERSON}|session|device|cookie|household|tax|national|policy|loan) ?(id|uid|key|no|nr|num|number|ref)"
    r"|(.* )?(uid|uuid|guid|mrn)"
)
_PERSONS_NUMBER = re.compile(
    r"(.* )?(e ?mail|phone|telephone|tel|mobile|cell|fax|msisdn|imei|ssn|social security|nino|nhs|passport|licen[cs]e"
    r"|plate|iban|card|cc|pan|ip|ipv \d|token)( ?(id|no|nr|num|number|\d))?"
)
_ROLE = re.compile(rf"(.* )?({_PERSON}|name|login|handle)")
_ANY_ID = re.compile(r"(.* )?id")
_TEXT = re.compile(r"(.* )?(text|note|comment|remark|message|msg|body|review|feedback|query|prompt|transcript)s?")
# What such a column names or counts is no person, however many there are of it.
_NOT_A_PERSON = re.compile(
    r"(.* )?(product|item|sku|stock|part|article|brand|make|model|category|class|type|store|shop|merchant|company"
    r"|vendor|supplier|campaign|ad|page|movie|title|job|occupation|description|course|school|team|hotel|site|location"
    r"|zone|region|area|district|city|town|county|state|country|neighbou?rhood|station|airport|origin|destination"
    r"|route|version|ean|upc|gtin|isbn|barcode|code)( .*)?"
)
_QUANTITY = re.compile(
    r"(.* )?(amount|price|cost|revenue|sales|income|salary|balance|value|total|sum|count|size|bytes|volume|population"
    r"|date|time|duration|ms|ns)( .*)?"
)
_FLAG_VALUES = frozenset({"true", "false", "yes", "no", "y", "n", "0", "1"})

_INSPECTED_LEVELS = 200  # the commonest
_MOST = 0.5
_MANY_PEOPLE = 20  # `customer` with fewer levels says what kind of customer
_MANY_IDS = 100  # with fewer, an id is more likely a shop's or a plan's
_MIN_UNIQUE_LEVELS = 50
_UNIQUE_SHARE = 0.8  # distinct values for each row
_ONE_OFF_SHARE = 0.3  # the same, for phrases that people typed
_PHRASE_WORDS = 3
_FULL_NAME_WORDS = (2, 3)
_SMALLEST_CONTACT_NUMBER = 1e6  # `minutes_on_phone` is smaller
_SMALLEST_LONG_NUMBER = 1e8  # nine digits, as a social security number has
_LARGEST_ID = 2.0**64
_LONG_SHARE = 0.8


class _Levels(NamedTuple):
    """What the rules know of a column of levels."""

    name: str  # its words, in lower case
    common: list[str]
    distinct: int
    rows: int

    def mostly(self, holds: Callable[[str], object]) -> bool:
        """Does it hold for most of the common levels?"""
        return sum(bool(holds(level)) for level in self.common) > _MOST * len(self.common)

    @property
    def may_be_people(self) -> bool:
        return not _NOT_A_PERSON.fullmatch(self.name)


def levels_are_personal(name: str, levels: Sequence[str], rows: int) -> bool:
    """`levels` are the reference's, commonest first, and `rows` is how many of its rows have one.

    >>> levels_are_personal("last_name", ["Okafor", "Smith"], 90), levels_are_personal("city", ["Lagos", "York"], 90)
    (True, False)
    """
    common = [level for level in levels[:_INSPECTED_LEVELS] if not is_placeholder(level)]
    if common and all(level.lower() in _FLAG_VALUES for level in common):
        return False
    column = _Levels(" ".join(words_of(name)), common, len(levels), rows)
    return column.mostly(rule_for(name)) or any(rule(column) for rule in _LEVEL_RULES)


def _is_named_as_personal(column: _Levels) -> bool:
    if _PERSONS_NUMBER.fullmatch(column.name):  # unless it holds the kinds of card, or of phone
        return not column.common or column.distinct > _MANY_IDS or column.mostly(_is_like_a_number)
    return any(pattern.fullmatch(column.name) for pattern in (_PERSONS_NAME, _PERSONS_DETAIL, _PERSONS_ID))


def _is_like_a_number(level: str) -> bool:
    return "@" in level or sum(map(str.isdigit, level)) > _PHRASE_WORDS


def _names_many_people(column: _Levels) -> bool:
    if not column.may_be_people:
        return False
    if _ROLE.fullmatch(column.name):
        return column.distinct > _MANY_PEOPLE or column.mostly(_is_like_a_full_name)
    return column.distinct > _MANY_IDS and bool(_ANY_ID.fullmatch(column.name) or column.mostly(_is_like_a_full_name))


def _is_like_a_full_name(level: str) -> bool:
    words = level.split()
    return len(words) in _FULL_NAME_WORDS and all(word[0].isupper() and not word.isupper() for word in words)


def _hardly_repeats(column: _Levels) -> bool:
    is_unique = column.distinct >= max(_MIN_UNIQUE_LEVELS, _UNIQUE_SHARE * column.rows)
    return is_unique and not column.mostly(is_date)


def _is_free_text(column: _Levels) -> bool:
    has_phrases = column.mostly(lambda level: len(level.split()) >= _PHRASE_WORDS)
    if _TEXT.fullmatch(column.name):
        return has_phrases or not column.common or column.distinct > _MANY_IDS
    if column.distinct < _MIN_UNIQUE_LEVELS:
        return False
    return column.mostly(is_sentence) or (has_phrases and column.distinct > _ONE_OFF_SHARE * column.rows)


_LEVEL_RULES = (_is_named_as_personal, _names_many_people, _hardly_repeats, _is_free_text)


def numbers_are_personal(name: str, values: Floats, distinct: int) -> bool:
    """`values` are some of the reference's, in ascending order, and it has at least `distinct` different ones.

    >>> phones = np.array([4155550134.0, 6505550178.0])
    >>> numbers_are_personal("phone", phones, 2), numbers_are_personal("revenue", phones, 2)
    (True, False)
    """
    words = " ".join(words_of(name))
    if _PERSONS_ID.fullmatch(words):
        return not (values % 1).any()
    if not len(values) or (values % 1).any():
        return False
    if _PERSONS_NUMBER.fullmatch(words) or _PERSONS_DETAIL.fullmatch(words):
        return bool(values[-1] >= _SMALLEST_CONTACT_NUMBER)
    if _NOT_A_PERSON.fullmatch(words) or _QUANTITY.fullmatch(words):
        return False
    if _ANY_ID.fullmatch(words) and distinct > _MANY_IDS:
        return True
    return distinct > _MANY_PEOPLE and _are_long_numbers(values)


def _are_long_numbers(values: Floats) -> bool:
    """Nearly all have nine digits or more, and they are neither round nor times."""
    is_long = (values >= _SMALLEST_LONG_NUMBER) & (values < _LARGEST_ID)
    return bool(is_long.mean() >= _LONG_SHARE and np.mean(values % 10 == 0) < _MOST and not is_epoch(values))
