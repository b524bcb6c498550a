"""Errors that are shown to users. Each message names the cause and the remedy."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

_SECRETS = re.compile(r"(://[^:/@\s]*:)\S*(?=@)|((?:password|pwd|token|secret)=)[^\s&;]+", re.IGNORECASE)


class DriftloopError(Exception):
    exit_status = 3

    def __init__(self, message: str) -> None:
        super().__init__(redact(message))


class InputError(DriftloopError, ValueError):
    """Bad configuration or data."""

    exit_status = 2


class NotReadyError(InputError):
    """The reference period is not over yet."""


class ServiceError(DriftloopError):
    """The warehouse, the store or MLflow failed."""


def redact(text: str) -> str:
    return _SECRETS.sub(lambda found: f"{found[1] or found[2]}***", text)


def first_line(error: BaseException) -> str:
    return redact(str(error).strip().partition("\n")[0]) or type(error).__name__


def nearest(name: str, choices: Iterable[str]) -> str:
    """A sentence that suggests the closest valid name, or lists the valid ones."""
    names = list(choices)
    if close := get_close_matches(name.lower(), names, n=1):
        return f"Did you mean {close[0]!r}?"
    return f"Choose from: {', '.join(names[:30])}{', ...' if len(names) > 30 else ''}."
