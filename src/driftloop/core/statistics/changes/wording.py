"""How a clause gives the direction and size of a change."""

from driftloop.core.data.formatting import format_pair, format_share_pair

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
    """How a share moved.

    >>> share_change(0.1, 0.25)
    'rose from 10% to 25%'
    """
    return _moved(after > before, *format_share_pair(before, after))


def _moved(rose: bool, before: str, after: str) -> str:
    return f"{'rose' if rose else 'fell'} from {before} to {after}"
