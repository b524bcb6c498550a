"""Sends a message to one Apprise URL, in the way that its kind of service needs.

Chat, email and webhooks take each message as it is. A paging service keeps an alert open until it is resolved, so every
message about one subject must carry the same key. That key is ours, and nothing is asked of Apprise's own storage:
the next message may be sent by another process, on another machine.
"""

import textwrap
from typing import Any
from urllib.parse import quote

import apprise
import requests
from apprise import NotifyType
from apprise.plugins import jira, opsgenie, splunk

from driftloop.errors import InputError, ServiceError
from driftloop.notify.message import Message

# One of Apprise's plugins. Each has its own attributes, which Apprise's annotations leave out.
Plugin = Any


class Channel:
    """An address that takes each message as it is."""

    keeps_alerts = False

    def __init__(self, address: str) -> None:
        self._address = address

    def send(self, message: Message) -> None:
        """Raise a ServiceError unless the service took the message."""
        # A new plugin each time, since one that is used again sleeps between its messages.
        plugin = _load_plugin(self._address)
        if not self._deliver(plugin, message):
            raise ServiceError(
                f"a notification could not be delivered to {plugin.service_name}; the next run sends it. "
                "Check the address in notify"
            )

    def _deliver(self, plugin: Plugin, message: Message) -> bool:
        return _notify(plugin, message.title, message.text, NotifyType.FAILURE if message.urgent else NotifyType.INFO)


class Pager(Channel):
    """A paging service whose plugin takes a `dedup` key and, with `action=map`, resolves that alert on a success."""

    keeps_alerts = True

    def _deliver(self, plugin: Plugin, message: Message) -> bool:
        self._aim_at_alert(plugin, message)
        if message.alert_action == "resolve":
            notify_type = NotifyType.SUCCESS
        else:
            notify_type = NotifyType.FAILURE if message.urgent else NotifyType.WARNING
        title = _shorten(message.title, plugin.title_maxlen) if plugin.title_maxlen else message.title
        return _notify(plugin, title, _text_that_fits(plugin, message), notify_type)

    def _aim_at_alert(self, plugin: Plugin, message: Message) -> None:
        key_attribute = plugin.template_args["dedup"].get("alias_of", "dedup")
        setattr(plugin, key_attribute, message.alert_key)
        plugin.action = "map"


class SplunkOnCall(Pager):
    """Splunk On-Call, once VictorOps. Only a critical message is sure to page."""

    def _aim_at_alert(self, plugin: Plugin, message: Message) -> None:
        plugin.entity_id = message.alert_key
        plugin.action = "recovery" if message.alert_action == "resolve" else "critical"


class Opsgenie(Pager):
    """Opsgenie, and Jira Service Management, which has the same API.

    Apprise can close or add a note only to an alert that it remembers creating, and otherwise reports success without
    sending anything. So those two requests name the alert by its alias.
    """

    def _deliver(self, plugin: Plugin, message: Message) -> bool:
        if message.alert_action == "resolve":
            return self._act_on_alert(plugin, "close", message)
        # Creating an alert whose alias is open only counts a repeat, so a note says what has changed.
        created = super()._deliver(plugin, message)
        if created and message.alert_action == "update":
            return self._act_on_alert(plugin, "notes", message)
        return created

    def _aim_at_alert(self, plugin: Plugin, message: Message) -> None:
        plugin.alias = message.alert_key
        plugin.action = "new"
        # One request for all responders. A request for each would count as a repeat, and only the first be paged.
        plugin.batch_size = plugin.default_batch_size

    def _act_on_alert(self, plugin: Plugin, action: str, message: Message) -> bool:
        endpoints = jira.JIRA_API_LOOKUP if isinstance(plugin, jira.NotifyJira) else opsgenie.OPSGENIE_API_LOOKUP
        url = f"{endpoints[plugin.region_name]}/{quote(message.alert_key, safe='')}/{action}"
        payload = {"source": plugin.app_desc, "note": f"{message.title}\n{_text_that_fits(plugin, message)}"}
        if plugin.user:
            payload["user"] = plugin.user
        accepted, _request_id = plugin._fetch(requests.post, url, payload, {"identifierType": "alias"})
        return bool(accepted)


def open_channel(address: str) -> Channel:
    """The channel for an Apprise URL. Nothing is sent, and an invalid URL is not echoed."""
    plugin = _load_plugin(address)
    if is_opsgenie(address):
        return Opsgenie(address)
    if isinstance(plugin, splunk.NotifySplunk):
        return SplunkOnCall(address)
    options = plugin.template_args
    if "dedup" in options and "map" in options.get("action", {}).get("values", ()):
        return Pager(address)
    return Channel(address)


def is_opsgenie(address: str) -> bool:
    return isinstance(apprise.Apprise.instantiate(address), opsgenie.NotifyOpsgenie | jira.NotifyJira)


def _load_plugin(address: str) -> Plugin:
    plugin = apprise.Apprise.instantiate(address)
    if plugin is None:
        raise InputError(
            "notify: an address is not an Apprise URL; write it as slack://..., mailto://... or json://..."
        )
    plugin.optional = False  # or Apprise would report a failure as a success
    return plugin


def _notify(plugin: Plugin, title: str, text: str, notify_type: NotifyType) -> bool:
    return bool(apprise.Apprise(plugin).notify(text, title, notify_type, body_format=apprise.NotifyFormat.TEXT))


def _text_that_fits(plugin: Plugin, message: Message) -> str:
    """The text, with its body cut short if the service would refuse it. The footer is kept where there is room."""
    room = plugin.body_maxlen
    if not plugin.title_maxlen:
        room -= len(f"{message.title}\r\n")  # Apprise puts the title before the text
    room_for_body = room - len(f"\n{message.footer}")
    if room_for_body < room // 4:
        return _shorten(message.body, room)
    return message._replace(body=_shorten(message.body, room_for_body)).text


def _shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else textwrap.shorten(text, limit, placeholder=" ...")
