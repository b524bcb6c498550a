import subprocess
import sys
from datetime import UTC, datetime

import pytest

from driftloop.errors import InputError
from tests.config.support import GOOD, load


def settings_and_window(tmp_path, alarms, more=""):
    monitor = load(tmp_path, f"{GOOD}{more}alarms: {alarms}")
    return monitor.alarm_settings, lambda text: monitor.calendar.at(monitor.calendar.utc(datetime.fromisoformat(text)))


@pytest.mark.parametrize(
    ("alarms", "message"),
    [
        ("{page_on: [features]}", "'feature'.*not 'features'"),
        ("{holidays: England}", "no holidays are known for 'England'; give a country's ISO 3166 code"),
        ("{holidays: GB-London}", "Choose from: GB, GB-ENG, GB-NIR"),
        ("{mute: [{start: 2025-01-02}]}", "give start and end to mute whole windows, or column"),
        ("{mute: [{start: 2025-01-02, end: 2025-01-03, segment: a=b}]}", "segment needs column"),
        ("{mute: [{column: a, start: 2025-01-02, end: 2025-01-01}]}", "end must be after start"),
        ("{mute: [{column: a, segment: north}]}", "'north' is not a segment"),
        ("{mute: [{column: a, segment: plan=pro}]}", "'plan=pro' is not a segment"),
    ],
)
def test_a_wrong_setting_is_explained(tmp_path, alarms, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, f"{GOOD}segments: [region]\nalarms: {alarms}")


def test_none_of_them_needs_a_new_baseline(tmp_path):
    edited = load(tmp_path, GOOD + "alarms: {page_on: feature, holidays: GB, mute: [{column: a}]}")
    assert edited.alarm_settings.page_on == {"feature"}
    assert edited.fingerprint == load(tmp_path, GOOD).fingerprint


@pytest.mark.parametrize(
    ("code", "day", "name"),
    [
        ("NO", "2025-05-17", "Constitution Day"),  # YAML would read NO as false
        ("us-ca", "2025-03-31", "Cesar Chavez Day"),
        ("US", "2025-03-31", None),
        ("GB", "2025-04-21", "Easter Monday"),  # everywhere but in Scotland
        ("GB-SCT", "2025-04-21", None),
        ("GB", "2025-12-24", None),
    ],
)
def test_holidays_are_named(tmp_path, code, day, name):
    settings, window = settings_and_window(tmp_path, f"{{holidays: {code}}}")
    assert settings.holiday(window(day)) == name


def test_a_holiday_is_on_the_monitors_clock(tmp_path):
    monitor = load(tmp_path, GOOD.replace("1d", "1h") + "timezone: Asia/Tokyo\nalarms: {holidays: JP}")
    last_of_year, first_of_year = (monitor.calendar.at(datetime(2024, 12, 31, hour, tzinfo=UTC)) for hour in (14, 15))
    assert monitor.alarm_settings.holiday(last_of_year) is None
    assert monitor.alarm_settings.holiday(first_of_year) == "New Year's Day"


def test_a_week_overlaps_any_holiday_in_it(tmp_path):
    monitor = load(tmp_path, GOOD.replace("1d", "1w") + "alarms: {holidays: US}")
    assert monitor.alarm_settings.holiday(monitor.calendar.at(datetime(2024, 12, 30, tzinfo=UTC))) == "New Year's Day"


def test_holidays_are_imported_only_when_asked_for():
    script = "import sys, driftloop.config; sys.exit('holidays' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_muting_a_column_mutes_no_window(tmp_path):
    mutes = "{column: Promo}, {column: age, segment: region=north, start: 2025-04-02, end: 2025-04-03}"
    settings, window = settings_and_window(tmp_path, f"{{mute: [{mutes}]}}", "segments: [region]\n")
    assert settings.muted(window("2025-04-02")) is None
    assert [len(settings.column_mutes(window(f"2025-04-0{day}"))) for day in (1, 2, 3)] == [1, 2, 1]
    promo, age = settings.column_mutes(window("2025-04-02"))
    assert promo.covers("promo") and promo.covers("PROMO", "region=south") and not promo.covers("age")
    assert age.covers("age", "region=north") and not age.covers("age") and not age.covers("age", "region=south")
