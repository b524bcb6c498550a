"""Public holidays, from the `holidays` package. It is imported only for a monitor that names a country."""

from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from driftloop.core.data.windows import DAY, Window

# Otherwise names follow the locale, and two machines would store different sentences.
_LANGUAGE = "en_US"


@dataclass(frozen=True)
class PublicHolidays:
    """The holidays of a country, such as `US`, or of a subdivision, such as `US-CA`, on one time zone's clock."""

    code: str
    zone: ZoneInfo

    def during(self, window: Window) -> str | None:
        """The name of the first holiday that overlaps the window, if one does."""
        day = window.start.astimezone(self.zone).date()
        last_day = (window.end - timedelta(microseconds=1)).astimezone(self.zone).date()
        while day <= last_day:
            if name := _holidays_in(self.code, day.year).get(day):
                return name
            day += DAY
        return None


def subdivisions_by_country() -> dict[str, list[str]]:
    """Every country's code, with the codes of its subdivisions."""
    import holidays

    return holidays.list_supported_countries()


@lru_cache(maxsize=64)
def _holidays_in(code: str, year: int) -> dict[date, str]:
    """A year's holidays. A whole country also has those that most of it keeps, such as Easter Monday in GB."""
    import holidays

    country, _, subdivision = code.partition("-")
    official = holidays.country_holidays(country, subdivision or None, year, language=_LANGUAGE)
    if subdivision:
        return dict(official)
    regional = [holidays.country_holidays(country, part, year, language=_LANGUAGE) for part in official.subdivisions]
    regions_keeping = Counter(day for region in regional for day in region)
    names = {day: name for region in regional for day, name in region.items()}
    widely_kept = {day: names[day] for day, count in regions_keeping.items() if count > len(regional) / 2}
    return widely_kept | dict(official)
