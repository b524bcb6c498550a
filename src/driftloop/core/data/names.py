"""The words of a column's name."""

import re

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")


def words_of(name: str) -> list[str]:
    """In lower case, however they are joined.

    >>> words_of("CustomerID"), words_of("day_of_week"), words_of("Unnamed: 0")
    (['customer', 'id'], ['day', 'of', 'week'], ['unnamed', '0'])
    """
    return [word.lower() for word in _WORD.findall(name)]
