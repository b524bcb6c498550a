"""Messages to people, through Apprise."""

import logging

import apprise

from driftloop.errors import InputError, ServiceError

# Apprise logs the addresses that it fails on, and those hold secrets.
logging.getLogger("apprise").setLevel(logging.CRITICAL)


def send(addresses: str, title: str, body: str, *, urgent: bool) -> None:
    """`addresses` are Apprise URLs, apart by spaces."""
    sender = apprise.Apprise()
    if not all(sender.add(address) for address in addresses.split()) or not len(sender):
        raise InputError(
            "notify: an address is not an Apprise URL; write it as slack://..., mailto://... or json://..."
        )
    kind = apprise.NotifyType.FAILURE if urgent else apprise.NotifyType.INFO
    if not sender.notify(body, title, kind, body_format=apprise.NotifyFormat.TEXT):
        raise ServiceError("a notification could not be delivered; the next run sends it. Check the address in notify")
