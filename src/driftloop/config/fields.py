"""The base class of a monitor's sections, and the value types that several of them share."""

import re
from datetime import date, datetime, time, timedelta
from typing import Annotated, get_args
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, WithJsonSchema

from driftloop.core.data.public_holidays import subdivisions_by_country
from driftloop.core.data.settings import Kind
from driftloop.errors import nearest

_UNITS = {
    "w": timedelta(weeks=1),
    "d": timedelta(days=1),
    "h": timedelta(hours=1),
    "m": timedelta(minutes=1),
    "s": timedelta(seconds=1),
}
_KIND_SCHEMA = {"enum": list(get_args(Kind))}


class Section(BaseModel):
    """A part of a monitor's file. It cannot be changed, and an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, str_strip_whitespace=True)

    def _require_at_most_one(self, *keys: str) -> None:
        given = [key for key in keys if getattr(self, key) is not None]
        if len(given) > 1:
            raise ValueError(f"{' and '.join(given)} exclude each other; keep one")

    def _require_exactly_one(self, *keys: str) -> None:
        self._require_at_most_one(*keys)
        if all(getattr(self, key) is None for key in keys):
            raise ValueError(f"give one of {', '.join(keys)}")


def parse_duration(value: object) -> timedelta:
    """Read a whole number and a unit, such as "15m". Zero needs no unit."""
    if isinstance(value, timedelta):
        return value
    if str(value) == "0":
        return timedelta(0)
    match = re.fullmatch(r"(?P<count>\d{1,5}) ?(?P<unit>[smhdwHDW])", str(value).strip())
    if not match:
        raise ValueError(f"{value!r} is not a duration; write a whole number and a unit, such as 15m, 1h, 1d or 1w")
    return int(match["count"]) * _UNITS[match["unit"].lower()]


def format_duration(length: timedelta) -> str:
    """Write a duration in the largest unit that divides it, such as "36h"."""
    return next(f"{length // unit}{letter}" for letter, unit in _UNITS.items() if not length % unit)


def parse_moment(value: object) -> datetime:
    """Read a date or a time in ISO order. It has a zone only if one was written."""
    if isinstance(value, datetime):
        return value
    if isinstance(value, date):
        return datetime.combine(value, time())
    try:
        return datetime.fromisoformat(str(value).strip().replace("/", "-"))
    except ValueError:
        raise ValueError(f"{value!r} is not a date; write it as 2025-03-01 or 2025-03-01T12:00") from None


def _parse_timezone(name: str) -> str:
    """The zone's name, with its letter case corrected if need be."""
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        zones = {zone.lower(): zone for zone in available_timezones()}
        if name.lower() in zones:
            return zones[name.lower()]
        raise ValueError(f"{name!r} is not a time zone. {nearest(name, sorted(zones.values()))}") from None
    return name


def _parse_holiday_code(code: str) -> str:
    """A country's code, or a country's and a subdivision's, with its letter case corrected if need be."""
    country, has_subdivision, subdivision = code.upper().replace("_", "-").partition("-")
    known = subdivisions_by_country()
    if country not in known:
        raise ValueError(f"no holidays are known for {code!r}; give a country's ISO 3166 code, such as GB or US-CA")
    if not has_subdivision:
        return country
    codes = {name.upper(): f"{country}-{name}" for name in known[country]}
    if subdivision not in codes:
        choices = ", ".join([country, *codes.values()])
        raise ValueError(f"no holidays are known for {code!r}. Choose from: {choices}.")
    return codes[subdivision]


def _check_variable_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", name):
        # Not echoed: it is probably a URL with a password in it.
        raise ValueError("give the name of an environment variable that holds the URL, not the URL")
    return name


def _check_function_spec(spec: str) -> str:
    if not re.fullmatch(r".+:\w+", spec):
        raise ValueError(f"{spec!r} does not name a function; write file.py:function or package.module:function")
    return spec


def _wrap_single_name(value: object) -> object:
    return [value] if isinstance(value, str) else value


Duration = Annotated[
    timedelta,
    BeforeValidator(parse_duration),
    WithJsonSchema(
        {"type": ["string", "integer"], "pattern": r"^(0|\d+ ?[smhdwHDW])$", "examples": ["15m", "1h", "1d", "1w"]}
    ),
]
Moment = Annotated[
    datetime,
    BeforeValidator(parse_moment),
    WithJsonSchema({"type": "string", "examples": ["2025-03-01"]}),
]
Names = Annotated[
    tuple[str, ...],
    BeforeValidator(_wrap_single_name),
    WithJsonSchema({"type": ["array", "string"], "items": {"type": ["string", "number"]}}),
]
ClassName = Annotated[str, WithJsonSchema({"type": ["string", "number", "boolean"]})]
TimeZone = Annotated[str, AfterValidator(_parse_timezone)]
HolidayCode = Annotated[
    str, AfterValidator(_parse_holiday_code), WithJsonSchema({"type": "string", "examples": ["GB", "US-CA"]})
]
Kinds = Annotated[
    tuple[Kind, ...],
    BeforeValidator(_wrap_single_name),
    WithJsonSchema({"anyOf": [_KIND_SCHEMA, {"type": "array", "items": _KIND_SCHEMA}]}),
]
VariableName = Annotated[str, AfterValidator(_check_variable_name)]
FunctionSpec = Annotated[str, AfterValidator(_check_function_spec)]
