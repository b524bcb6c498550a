"""Value types that several sections of a monitor share."""

import re
from datetime import date, datetime, time, timedelta
from typing import Annotated, Any
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, WithJsonSchema

from driftloop.errors import nearest

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, str_strip_whitespace=True)

    def one_of(self, *keys: str, required: bool = True) -> None:
        given = [key for key in keys if getattr(self, key) is not None]
        if len(given) > 1:
            raise ValueError(f"{' and '.join(given)} exclude each other; keep one")
        if required and not given:
            raise ValueError(f"give one of {', '.join(keys)}")


def parse_duration(value: Any) -> timedelta:
    if isinstance(value, timedelta):
        return value
    if str(value) == "0":
        return timedelta(0)
    found = re.fullmatch(r"(\d{1,5}) ?([smhdwHDW])", str(value).strip())
    if not found:
        raise ValueError(f"{value!r} is not a duration; write a whole number and a unit, such as 15m, 1h, 1d or 1w")
    return timedelta(**{_UNITS[found[2].lower()]: int(found[1])})


def spell_duration(length: timedelta) -> str:
    units = ((letter, timedelta(**{unit: 1})) for letter, unit in reversed(_UNITS.items()))
    return next(f"{length // unit}{letter}" for letter, unit in units if not length % unit)


def parse_moment(value: Any) -> datetime:
    if isinstance(value, datetime):
        return value
    if isinstance(value, date):
        return datetime.combine(value, time())
    try:
        return datetime.fromisoformat(str(value).strip().replace("/", "-"))
    except ValueError:
        raise ValueError(f"{value!r} is not a date; write it as 2025-03-01 or 2025-03-01T12:00") from None


def _zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        zones = {zone.lower(): zone for zone in available_timezones()}
        if name.lower() in zones:
            return zones[name.lower()]
        raise ValueError(f"{name!r} is not a time zone. {nearest(name, sorted(zones.values()))}") from None
    return name


def _variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", name):
        # Not echoed: it is probably a URL with a password in it.
        raise ValueError("give the name of an environment variable that holds the URL, not the URL")
    return name


def _function(spec: str) -> str:
    if not re.fullmatch(r".+:\w+", spec):
        raise ValueError(f"{spec!r} does not name a function; write file.py:function or package.module:function")
    return spec


_DURATION = {"type": ["string", "integer"], "pattern": r"^(0|\d+ ?[smhdwHDW])$", "examples": ["15m", "1h", "1d", "1w"]}
Duration = Annotated[timedelta, BeforeValidator(parse_duration), WithJsonSchema(_DURATION)]
Moment = Annotated[
    datetime, BeforeValidator(parse_moment), WithJsonSchema({"type": "string", "examples": ["2025-03-01"]})
]
Class = Annotated[str, WithJsonSchema({"type": ["string", "number", "boolean"]})]
Zone = Annotated[str, AfterValidator(_zone)]
Variable = Annotated[str, AfterValidator(_variable)]
Function = Annotated[str, AfterValidator(_function)]
Names = Annotated[
    tuple[str, ...],
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
    WithJsonSchema({"type": ["array", "string"], "items": {"type": ["string", "number"]}}),
]
