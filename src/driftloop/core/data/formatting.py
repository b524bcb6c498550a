"""Numbers as they are written in an incident's sentences."""

import math

_PLAIN_RANGE = (1e-4, 1e12)  # outside this, numbers get three significant digits, and an exponent if they need one
_MAX_SHARE_DECIMALS = 4
_ONE_DECIMAL_BELOW = 0.095  # where a whole percentage would have one digit


def format_pair(first: float, second: float) -> tuple[str, str]:
    """Two numbers, with just the digits that tell them apart.

    >>> format_pair(60.04, 15.58), format_pair(1200.512, 1200.749)
    (('60', '16'), ('1,200.51', '1,200.75'))
    """
    gap, largest = abs(second - first), max(abs(second), abs(first))
    if not 0 < gap < math.inf or not _PLAIN_RANGE[0] < largest < _PLAIN_RANGE[1]:
        return f"{first:.3g}", f"{second:.3g}"
    smallest = min(abs(number) for number in (gap, first, second) if number)
    decimals = min(_decimals_for(smallest, digits=2), _decimals_for(gap, digits=4))
    return f"{first:,.{decimals}f}", f"{second:,.{decimals}f}"


def format_share(share: float) -> str:
    """A share as a percentage.

    >>> format_share(0.032), format_share(0.32)
    ('3.2%', '32%')
    """
    return f"{share:.1%}" if 0 < share < _ONE_DECIMAL_BELOW else f"{share:.0%}"


def format_share_pair(first: float, second: float) -> tuple[str, str]:
    """Two shares as percentages, with more decimals where they would otherwise read alike.

    >>> format_share_pair(0.1, 0.25), format_share_pair(0.998, 0.996)
    (('10%', '25%'), ('99.8%', '99.6%'))
    """
    shown = format_share(first), format_share(second)
    for decimals in range(1, _MAX_SHARE_DECIMALS + 1):
        if shown[0] == shown[1]:
            shown = f"{first:.{decimals}%}", f"{second:.{decimals}%}"
    return shown


def capitalised(words: str) -> str:
    """As the start of a sentence. Unlike `str.capitalize`, it leaves names and months as they are."""
    return words[:1].upper() + words[1:]


def _decimals_for(number: float, digits: int) -> int:
    """How many decimals show that many significant digits of a positive number."""
    return max(digits - 1 - math.floor(math.log10(number)), 0)
