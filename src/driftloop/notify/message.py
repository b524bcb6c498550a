"""What is sent to an address."""

from typing import Literal, NamedTuple

# What a message does to its subject's alert, in a service that keeps alerts open until they are resolved.
AlertAction = Literal["open", "update", "resolve"]


class Message(NamedTuple):
    """Plain text about one incident or retrain."""

    alert_key: str  # the same in every message about its subject, and unique over all monitors
    alert_action: AlertAction
    title: str
    body: str
    urgent: bool = False
    footer: str = ""  # where to read more

    @property
    def text(self) -> str:
        return f"{self.body}\n{self.footer}"
