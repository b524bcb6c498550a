"""Messages to people, through Apprise."""

import logging

import apprise

from driftloop.errors import InputError, ServiceError

# Apprise logs the addresses that it fails on, and those hold secrets.
logging.getLogger("apprise").setLevel(logging.CRITICAL)


def parse_addresses(addresses: list[str]) -> apprise.Apprise:
    """An Apprise client for these URLs. Nothing is sent, and an invalid one is not echoed."""
    client = apprise.Apprise()
    for address in addresses:
        if not client.add(address):
            raise InputError(
                "notify: an address is not an Apprise URL; write it as slack://..., mailto://... or json://..."
            )
    return client


def send(address: str, title: str, body: str, *, urgent: bool) -> None:
    """Send plain text to one Apprise URL. An urgent message is sent as a failure, and any other as information."""
    notify_type = apprise.NotifyType.FAILURE if urgent else apprise.NotifyType.INFO
    delivered = parse_addresses([address]).notify(body, title, notify_type, body_format=apprise.NotifyFormat.TEXT)
    if not delivered:
        raise ServiceError("a notification could not be delivered; the next run sends it. Check the address in notify")
