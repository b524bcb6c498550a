"""How blobs are stored: as compressed MessagePack, whose loading cannot run code."""

import struct
from typing import Any, TypeVar

import msgspec
import numpy as np
import pyarrow as pa

from driftloop.errors import ServiceError

FORMAT = 1
_HEADER = struct.Struct("<HQ")  # the format, then the body's size before compression
T = TypeVar("T")


def encode(value: object) -> bytes:
    """Encode anything that msgspec can, and NumPy arrays and scalars."""
    body = msgspec.msgpack.encode(value, enc_hook=_pack_numpy)
    return _HEADER.pack(FORMAT, len(body)) + pa.compress(body, "zstd", asbytes=True)


def decode(blob: bytes, expected_type: type[T]) -> T:
    """The inverse of `encode`. Stored fields that the type lacks are skipped."""
    return msgspec.msgpack.decode(_body(blob), type=expected_type, dec_hook=lambda _type, packed: unpack_array(packed))


def decode_untyped(blob: bytes) -> Any:
    """As dicts and lists, with every stored field. Arrays stay packed."""
    return msgspec.msgpack.decode(_body(blob))


def _body(blob: bytes) -> bytes:
    version, size = _HEADER.unpack_from(blob)
    if version > FORMAT:
        raise ServiceError(f"the store holds format {version} but this Driftloop reads up to {FORMAT}; upgrade it")
    return bytes(pa.decompress(blob[_HEADER.size :], size, "zstd", asbytes=True))


def decode_optional(blob: bytes | None, expected_type: type[T]) -> T | None:
    """Decode a column that may be NULL."""
    return decode(blob, expected_type) if blob else None


def convert(decoded: object, expected_type: type[T]) -> T:
    """Part of what `decode_untyped` gave, as its own type."""
    return decode(encode(decoded), expected_type)


def _pack_numpy(value: np.ndarray | np.generic) -> object:
    return value.item() if isinstance(value, np.generic) else pack_array(value)


def pack_array(value: np.ndarray) -> list[Any]:
    """An array as [dtype, shape, bytes].

    The bytes are shuffled: every element's first byte, then every element's second, and so on.
    Neighbouring numbers share their high bytes, so this compresses far better.
    """
    bytes_by_element = np.ascontiguousarray(value).reshape(-1).view(np.uint8).reshape(-1, value.itemsize)
    return [value.dtype.str, value.shape, bytes_by_element.T.tobytes()]


def is_packed_array(items: list[Any]) -> bool:
    match items:
        case [str(), list() | tuple(), bytes()]:
            return True
    return False


def unpack_array(packed: list[Any]) -> np.ndarray:
    type_name, shape, shuffled = packed
    dtype = np.dtype(type_name)
    bytes_by_element = np.frombuffer(shuffled, np.uint8).reshape(dtype.itemsize, -1).T
    # A view of bytes is read-only, and callers update arrays in place.
    return np.frombuffer(bytes_by_element.tobytes(), dtype).reshape(shape).copy()
