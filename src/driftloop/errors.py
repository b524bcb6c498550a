"""Errors that are shown to users. Each message names the cause and the remedy."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

from driftloop import patterns

_SECRETS = re.compile(
    r"""
    (?P<url_start> ://[^:/@\s]*: ) \S* (?=@)              # the password in scheme://user:password@host
    | (?P<key> (?:password|pwd|token|secret)= ) [^\s&;]+  # the value in password=value
    """,
    re.IGNORECASE | re.VERBOSE,
)
# A warehouse's or a model's error may quote a row. The user and host of a URL only look like an e-mail address.
_PERSONAL = re.compile(rf"(?P<url>\w://\S*)|{patterns.EMAIL}|{patterns.PERSONAL_NUMBER}")
_MAX_LISTED_CHOICES = 30


class DriftloopError(Exception):
    """An error whose message is fit to show. Any password or contact detail in it is masked."""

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
    """Mask the passwords and tokens in any URLs and connection strings, and any contact details."""
    text = _PERSONAL.sub(lambda match: match["url"] or "***", text)
    return _SECRETS.sub(lambda match: f"{match['url_start'] or match['key']}***", text)


def first_line(error: BaseException) -> str:
    """The first line of another library's error, redacted, or the error's type if it has no message."""
    return redact(str(error).strip().partition("\n")[0]) or type(error).__name__


def nearest(name: str, choices: Iterable[str]) -> str:
    """A sentence that suggests the closest valid name, or lists the valid ones."""
    names = list(choices)
    if close_names := get_close_matches(name.lower(), names, n=1):
        return f"Did you mean {close_names[0]!r}?"
    listed = ", ".join(names[:_MAX_LISTED_CHOICES])
    if len(names) > _MAX_LISTED_CHOICES:
        listed += ", ..."
    return f"Choose from: {listed}."
