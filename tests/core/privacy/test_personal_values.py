import pytest

from driftloop.core.privacy.personal_values import is_personal, rule_for

PERSONAL = [
    *("jane.o'hara+x@mail.example.co.uk", "Jane <jane@example.com>", "jane%40example.com"),
    *("+44 20 7946 0958", "(415) 555-0134", "415.555.0134", "020 7946 0958", "07700900123", "4155550134"),
    *("4111 1111 1111 1111", "4111111111111111", "GB82 WEST 1234 5698 7654 32", "DE89370400440532013000"),
    *("078-05-1120", "SSN-078051120", "QQ 12 34 56 C", "203.0.113.7", "2001:db8::8a2e:370:7334", "00:1a:2b:3c:4d:5e"),
    *("123e4567-e89b-12d3-a456-426614174000", "9e107d9d372bb6826bd81d3542a419d6", "cus_NffrFeUfNV2Hib9"),
    *("221B Baker Street", '{"age": 41}', "{'age': 41}", "[1, 2, 3]", "['ab']", "word " * 13),
]
ORDINARY = [
    *("enterprise", "United Kingdom", "JFK", "85123A", "SKU-004512", "Offline TA/TO", "4 wheel drive", "model@v1.2"),
    *("2025-01-06", "2025-01-06 10:30:00", "06.01.2025 10:30", "2025010610", "20250106103000", "10:30:00"),
    *("v2.14.1", "120.0.6099.109", "100000-200000", "[10, 20)", "[0.5, 1.5]", "[]", "0.123456789012345678"),
    *("MobileNetV3Large1024", "Credit reporting, credit repair services, or other personal consumer reports"),
]


@pytest.mark.parametrize("value", PERSONAL)
def test_a_personal_value_is_recognised(value):
    assert is_personal(value)


@pytest.mark.parametrize("value", ORDINARY)
def test_an_ordinary_value_is_not(value):
    assert not is_personal(value)


@pytest.mark.parametrize(("column", "value"), [("app_version", "10.2.3.1"), ("product_ean", "4006381333931")])
def test_a_columns_name_tells_a_version_or_a_code_from_an_id(column, value):
    assert [rule_for(column)(value), rule_for("plan")(value), rule_for(column)("a@b.example")] == [False, True, True]
