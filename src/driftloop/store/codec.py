"""The stored form of baselines and profiles: compressed MessagePack. Loading one cannot run code."""

import struct
from typing import Any, TypeVar

import msgspec
import numpy as np
import pyarrow as pa

from driftloop.errors import ServiceError

FORMAT = 1
_HEADER = struct.Struct("<HQ")
T = TypeVar("T")


def encode(value: Any) -> bytes:
    body = msgspec.msgpack.encode(value, enc_hook=_pack)
    return _HEADER.pack(FORMAT, len(body)) + pa.compress(body, "zstd", asbytes=True)


def decode(blob: bytes, kind: type[T]) -> T:
    version, size = _HEADER.unpack_from(blob)
    if version > FORMAT:
        raise ServiceError(f"the store holds format {version} but this Driftloop reads up to {FORMAT}; upgrade it")
    body = pa.decompress(blob[_HEADER.size :], size, "zstd", asbytes=True)
    return msgspec.msgpack.decode(body, type=kind, dec_hook=_unpack)


def _pack(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    # Like bytes of neighbouring numbers are stored together, which compresses far better.
    planes = np.ascontiguousarray(value).reshape(-1).view(np.uint8).reshape(-1, value.itemsize).T
    return [value.dtype.str, value.shape, planes.tobytes()]


def _unpack(_kind: type, packed: Any) -> Any:
    dtype, shape, planes = np.dtype(packed[0]), packed[1], np.frombuffer(packed[2], np.uint8)
    return np.frombuffer(planes.reshape(dtype.itemsize, -1).T.tobytes(), dtype).reshape(shape).copy()
