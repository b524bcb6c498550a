"""Numbers as they are written in an incident's sentences."""

import math

_PLAIN_RANGE = (1e-4, 1e12)  # outside this, numbers get three significant digits, and an exponent if they need one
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


def _decimals_for(number: float, digits: int) -> int:
    """How many decimals show that many significant digits of a positive number."""
    return max(digits - 1 - math.floor(math.log10(number)), 0)
