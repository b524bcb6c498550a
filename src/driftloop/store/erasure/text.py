"""Takes a column's values out of the names of segments and metrics, and out of sentences."""

import re
from collections.abc import Iterator

from driftloop import patterns
from driftloop.core.data.values import MAX_LEVEL_LENGTH, is_placeholder
from driftloop.core.privacy import hashing
from driftloop.core.privacy.hashing import HIDDEN
from driftloop.store.erasure.columns import ErasedColumn

_CONTACT_DETAIL = re.compile(rf"{patterns.EMAIL}|(?<!\(hidden #){patterns.PERSONAL_NUMBER}")
_VALUE_START = re.compile(r"(?<![\w.#-])\S")
_VALUE_END = re.compile(r"(?<=\S)(?![\w%@]|[.,-]\d)")
# A short value, or a number, could be any word or figure. It counts only where sentences put values.
_SHORT_VALUE = re.compile(r".{1,3}|[\d.,-]{1,6}")
_BEFORE_A_VALUE = re.compile(r"(?:[=(:]|(?:\b(?:of|level|as|at|was|is|not)|,) )$")
_LONGEST_CUE = len("level ")
_NOT_A_VALUE = r"%|[\d:]|[.,-]\d| (?:rows|windows|days|hours|[A-Z][a-z]{2})"  # what follows a share, a count or a day
_AFTER_NO_VALUE = re.compile(_NOT_A_VALUE)
_NUMBER = re.compile(
    rf"(?P<before>[<>=] ?|\b(?:from|to|at|as|was|above|below|least|most) )"
    rf"-?\d[\d,]*(?:\.\d+)?(?:e[+-]?\d+)?(?!{_NOT_A_VALUE})"
)
_SLICE = r"(?:[-+\d.e]+<)?{column}(?:<=|>)[-+\d.e]+"
_CHECK_METRIC = re.compile(r"(?P<check>custom:[^:]+:)(?P<key>.+)")
_SENTENCE_END = re.compile(r"(?<=\. )")
# Where sentences name levels. Retention may have dropped the only profile that knew them.
_NAMED_LEVELS = (
    r"share of (?:the new level )?(?P<values>(?:(?! in ).)+) in {column} (?:rose|fell|went)",
    r" in {column}, such as (?P<values>.+?), (?:rose|fell)",
    r"{column} was (?:stuck at )?(?P<values>.+?) in [\d.<]+% of rows",
    r"{column} (?:had new values|(?:had values|was a value) that the reference lacks) "
    r"\((?:such as )?(?P<values>.+?)\) ",
    r"commonest values of {column} [^.(]+ were new \((?P<values>.+?)\)\.",
)
_NO_LEVEL = re.compile(r"(?:new levels|one new level|one value|a hidden value|\(hidden[^)]*\)|, )+")


def rename_segment(text: str, column: ErasedColumn) -> str | None:
    """The new name of one of the column's segments or slices, or None if the text is none that changes."""
    prefix = f"{column.name}="
    if text.startswith(prefix) and (name := column.new_name(text.removeprefix(prefix))):
        return prefix + name
    if column.loses_numbers and re.fullmatch(_SLICE.format(column=re.escape(column.name)), text):
        return column.slices.get(text) or prefix + hashing.hashed_names([text], column.new.salt)[0]
    return None


def rename_metric(metric: str, column: ErasedColumn) -> str:
    """For a metric of one level, such as `share:pro`."""
    kind, _, level = metric.partition(":")
    return f"{kind}:{column.new_name(level) or level}" if kind in ("share", "count") and level else metric


def rename_check(text: str, column: ErasedColumn) -> str | None:
    """The new name of a metric that a user's check returned for one of the column's levels, or else None."""
    if (match := _CHECK_METRIC.fullmatch(text)) and column.new_name(match["key"]):
        return match["check"] + hashing.hashed_names([match["key"]], column.new.salt)[0]
    return None


def mentions(text: str, column: ErasedColumn) -> bool:
    return column.name in text and re.search(_whole_name(column), text) is not None


def _whole_name(column: ErasedColumn) -> str:
    return rf"(?<!\w){re.escape(column.name)}(?!\w)"


def erase_from_sentences(text: str, column: ErasedColumn) -> str:
    """Shares, counts and dates stay."""
    if column.loses_numbers:
        return "".join(
            _NUMBER.sub(rf"\g<before>{HIDDEN}", sentence) if mentions(sentence, column) else sentence
            for sentence in _SENTENCE_END.split(text)
        )
    text = replace_levels(text, column)
    if column.new.hidden and not column.new.numeric:
        for template in _NAMED_LEVELS:
            text = re.sub(template.format(column=_whole_name(column)), _hide_named_levels, text)
    return text


def _hide_named_levels(match: re.Match[str]) -> str:
    if _NO_LEVEL.fullmatch(match["values"]) or is_placeholder(match["values"]):
        return match[0]
    return (
        match.string[match.start() : match.start("values")] + HIDDEN + match.string[match.end("values") : match.end()]
    )


def replace_levels(text: str, column: ErasedColumn) -> str:
    """Put its new name in the place of each level that is hidden now. In a sentence, a hash would say nothing."""
    parts, done = [], 0
    for start, end, name in _find_levels(text, column):
        parts += [text[done:start], name if column.is_matched else hashing.in_words(name)]
        done = end
    return "".join(parts) + text[done:]


def _find_levels(text: str, column: ErasedColumn) -> Iterator[tuple[int, int, str]]:
    """Where each stands, and its new name. There may be 100,000 levels, so it is runs of words that are looked up."""
    if not column.loses_levels:
        return
    ends, done = [match.start() for match in _VALUE_END.finditer(text)], 0
    for start in (match.start() for match in _VALUE_START.finditer(text)):
        if start < done:
            continue
        for end in reversed([end for end in ends if start < end <= start + MAX_LEVEL_LENGTH]):
            if (name := column.new_name(text[start:end])) and _is_a_value(text, start, end, column):
                yield start, end, name
                done = end
                break


def _is_a_value(text: str, start: int, end: int, column: ErasedColumn) -> bool:
    value, before = text[start:end], text[:start]
    if before.endswith("(hidden ") or value == column.name:
        return False
    if before.endswith(f"{column.name}=") or not _SHORT_VALUE.fullmatch(value):
        return True
    return bool(_BEFORE_A_VALUE.search(before[-_LONGEST_CUE - 1 :]) and not _AFTER_NO_VALUE.match(text, end))


def hash_contact_details(text: str, salt: str) -> str:
    """For those that no baseline or profile lists, such as a stray label or a key of a user's check."""
    return _CONTACT_DETAIL.sub(lambda match: hashing.hashed_names([match[0]], salt)[0], text)
