import numpy as np
import pytest

from driftloop.errors import ServiceError
from driftloop.store import codec


@pytest.mark.parametrize(
    "array", [np.array([[1.5, np.nan], [-np.inf, 0]]).T, np.arange(3, dtype=np.int16), np.empty((0, 4), bool)]
)
def test_an_array_comes_back_the_same_and_writable(array):
    decoded = codec.decode(codec.encode(array), np.ndarray)
    np.testing.assert_array_equal(decoded, array, strict=True)
    assert decoded.flags.writeable


def test_a_newer_format_is_refused():
    blob = bytes([codec.FORMAT + 1]) + codec.encode(1)[1:]
    with pytest.raises(ServiceError, match="upgrade"):
        codec.decode(blob, int)
