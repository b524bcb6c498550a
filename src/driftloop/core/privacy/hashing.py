"""Salted hashes, and the names that hidden values go by."""

import hashlib
import re
import secrets
from collections.abc import Iterable

import numpy as np

from driftloop.core.data.arrays import Array

HIDDEN = "(hidden)"  # in place of a value that need not be told from any other
NOT_HASHED = 0  # in an array of hashes, for a level that has none

_HASH_BYTES = 8  # two of a column's 100,000 levels then collide less than once in a billion baselines
_SALT_BYTES = 16  # all that BLAKE2b takes
_HIDDEN_NAME = re.compile(r"\(hidden (\d+|#[\da-f]{16})\)")


def new_salt() -> str:
    return secrets.token_hex(_SALT_BYTES)


def salted_hashes(values: Iterable[str], salt: str) -> Array:
    """The BLAKE2b hash of each value, as an unsigned 64-bit number."""
    salted = hashlib.blake2b(digest_size=_HASH_BYTES, salt=bytes.fromhex(salt))
    digests = []
    for value in values:
        hasher = salted.copy()
        hasher.update(value.encode())
        digests.append(hasher.digest())
    return np.frombuffer(b"".join(digests), "<u8")


def hashed_names(values: Iterable[str], salt: str) -> list[str]:
    """Names that are equal wherever the values are, such as `(hidden #9f2c41d07b3e8a65)`."""
    return [f"(hidden #{number:016x})" for number in salted_hashes(values, salt).tolist()]


def ranked_name(rank: int) -> str:
    """The name of a reference's level by its frequency there. It is the same under any salt.

    >>> ranked_name(0)
    '(hidden 1)'
    """
    return f"(hidden {rank + 1})"


def is_hidden(name: str) -> bool:
    """Is it one of `hashed_names`, or a `ranked_name`?"""
    return _HIDDEN_NAME.fullmatch(name) is not None


def is_hashed(name: str) -> bool:
    return name.startswith("(hidden #")


def in_words(name: str) -> str:
    """A level's name for a sentence, in which a hash would tell a reader nothing."""
    return "a hidden value" if is_hashed(name) else name


def examples(names: Iterable[str]) -> list[str]:
    """Those of these levels that can serve as examples."""
    return [name for name in names if not is_hidden(name)]
