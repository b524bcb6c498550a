"""Messages to people, through Apprise."""

import logging

import apprise

from driftloop.errors import InputError, ServiceError

# Apprise logs the addresses that it fails on, and those hold secrets.
logging.getLogger("apprise").setLevel(logging.CRITICAL)


def sender(addresses: list[str]) -> apprise.Apprise:
    found = apprise.Apprise()
    if not all(found.add(address) for address in addresses):
        raise InputError(
            "notify: an address is not an Apprise URL; write it as slack://..., mailto://... or json://..."
        )
    return found


def send(address: str, title: str, body: str, *, urgent: bool) -> None:
    kind = apprise.NotifyType.FAILURE if urgent else apprise.NotifyType.INFO
    if not sender([address]).notify(body, title, kind, body_format=apprise.NotifyFormat.TEXT):
        raise ServiceError("a notification could not be delivered; the next run sends it. Check the address in notify")
