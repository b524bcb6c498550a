import pytest

from driftloop.store.records import Origin, OriginKind


@pytest.mark.parametrize(
    ("text", "origin", "is_model_change"),
    [
        ("the reference", Origin(OriginKind.REFERENCE), False),
        ("the monitor changed", Origin(OriginKind.MONITOR_CHANGED), False),
        ("accepted promoted-20250203-0000-1", Origin(OriginKind.ACCEPTED, "promoted-20250203-0000-1"), False),
        ("promoted 2025-02-03T00:00:00+00:00", Origin(OriginKind.PROMOTED, "2025-02-03T00:00:00+00:00"), True),
        ("rolled_back 2025-02-03T00:00:00+00:00", Origin(OriginKind.ROLLED_BACK, "2025-02-03T00:00:00+00:00"), True),
    ],
)
def test_an_origin_keeps_its_stored_text(text, origin, is_model_change):
    assert Origin.parse(text) == origin
    assert str(origin) == text
    assert origin.is_model_change == is_model_change
