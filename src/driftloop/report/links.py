"""The addresses that pages link to."""

from dataclasses import dataclass
from urllib.parse import urlencode


@dataclass(frozen=True)
class Links:
    """The addresses of the fleet's page and of one monitor's pages. A report has none, so they are all None."""

    fleet: str | None
    monitor: str | None

    def incident(self, incident_id: str) -> str | None:
        return self._below_monitor(f"/incidents/{incident_id}")

    def column(self, name: str, **query: str) -> str | None:
        """A column's page. The query may choose its `metric`, `segment` and `window`."""
        return self._below_monitor(f"/column?{urlencode({'name': name, **query})}")

    def monitor_until(self, until: str) -> str | None:
        """The monitor's page, with the windows before a time."""
        return self._below_monitor(f"?{urlencode({'until': until})}")

    def _below_monitor(self, suffix: str) -> str | None:
        return None if self.monitor is None else self.monitor + suffix


NO_LINKS = Links(fleet=None, monitor=None)
