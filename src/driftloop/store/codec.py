"""How blobs are stored: objects as compressed MessagePack, and samples as Arrow. Loading neither can run code."""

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
    version, size = _HEADER.unpack_from(blob)
    if version > FORMAT:
        raise ServiceError(f"the store holds format {version} but this Driftloop reads up to {FORMAT}; upgrade it")
    body = pa.decompress(blob[_HEADER.size :], size, "zstd", asbytes=True)
    return msgspec.msgpack.decode(body, type=expected_type, dec_hook=_unpack_array)


def decode_optional(blob: bytes | None, expected_type: type[T]) -> T | None:
    """Decode a column that may be NULL."""
    return decode(blob, expected_type) if blob else None


def encode_table(table: pa.Table) -> bytes:
    """Encode rows as a compressed Arrow stream."""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())


def decode_table(blob: bytes) -> pa.Table:
    """The inverse of `encode_table`."""
    return pa.ipc.open_stream(blob).read_all()


def _pack_numpy(value: np.ndarray | np.generic) -> object:
    """A scalar as a Python number, and an array as [dtype, shape, bytes].

    The bytes are shuffled: every element's first byte, then every element's second, and so on.
    Neighbouring numbers share their high bytes, so this compresses far better.
    """
    if isinstance(value, np.generic):
        return value.item()
    bytes_by_element = np.ascontiguousarray(value).reshape(-1).view(np.uint8).reshape(-1, value.itemsize)
    return [value.dtype.str, value.shape, bytes_by_element.T.tobytes()]


def _unpack_array(_expected_type: type, packed: list[Any]) -> np.ndarray:
    type_name, shape, shuffled = packed
    dtype = np.dtype(type_name)
    bytes_by_element = np.frombuffer(shuffled, np.uint8).reshape(dtype.itemsize, -1).T
    # A view of bytes is read-only, and callers update arrays in place.
    return np.frombuffer(bytes_by_element.tobytes(), dtype).reshape(shape).copy()
