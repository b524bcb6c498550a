"""How a clause gives the direction and size of a change."""

from driftloop.core.data.formatting import format_pair, format_share

_MAX_DECIMALS = 4  # of a percentage
_MAX_WRITTEN_OUT = 1e12  # a larger whole number gets an exponent


def value_change(before: float, after: float) -> str:
    """How a number moved.

    >>> value_change(41, 37)
    'fell from 41 to 37'
    """
    if before % 1 == after % 1 == 0 and max(abs(before), abs(after)) < _MAX_WRITTEN_OUT:
        return _moved(after > before, f"{before:,.0f}", f"{after:,.0f}")
    return _moved(after > before, *format_pair(before, after))


def share_change(before: float, after: float) -> str:
    """How a share moved, with more decimals where the two would otherwise read alike.

    >>> share_change(0.1, 0.25), share_change(0.998, 0.996)
    ('rose from 10% to 25%', 'fell from 99.8% to 99.6%')
    """
    shown = format_share(before), format_share(after)
    for decimals in range(1, _MAX_DECIMALS + 1):
        if shown[0] == shown[1]:
            shown = f"{before:.{decimals}%}", f"{after:.{decimals}%}"
    return _moved(after > before, *shown)


def _moved(rose: bool, before: str, after: str) -> str:
    return f"{'rose' if rose else 'fell'} from {before} to {after}"
