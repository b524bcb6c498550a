"""Paging services on loopback. Each keeps its alerts, and refuses requests, as its documentation says."""

import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

from apprise.plugins import jira, opsgenie, pagerduty, splunk

ROUTING_KEY = "R" * 32
ADDRESSES = {
    "pagerduty": f"pagerduty://{ROUTING_KEY}@hunter2",
    "opsgenie": "opsgenie://hunter2/@ada/@bob",
    "jira": "jira://hunter2",
    "splunk": "victorops://team@hunter2",
}


@dataclass
class Alert:
    key: str | None
    texts: list[str]
    is_open: bool = True
    responders: list = field(default_factory=list)


class Service:
    """The alerts of all the services. A request is refused if it holds the text `refused`."""

    def __init__(self):
        self.alerts, self.request_count, self.refused = [], 0, None

    def states(self):
        return [(alert.key, "open" if alert.is_open else "resolved") for alert in self.alerts]

    def handle(self, url, headers, body):
        self.request_count += 1
        if self.refused is not None and self.refused in json.dumps(body):
            return 500
        name, *path = map(unquote, url.path.strip("/").split("/"))
        if name == "pagerduty":
            return self._pagerduty(body)
        if name == "splunk":
            return self._splunk(body)
        if headers["Authorization"] != "GenieKey hunter2":
            return 401
        return self._opsgenie(path, parse_qs(url.query), body)

    def _pagerduty(self, body):
        key = body.get("dedup_key")
        if body["routing_key"] != ROUTING_KEY or len(key or "") > 255:
            return 400
        if body["event_action"] == "resolve":
            self._resolve(key, "")
            return 202 if key else 400
        payload = body["payload"]
        if len(payload["summary"]) > 1024 or payload["severity"] not in ("critical", "error", "warning", "info"):
            return 400
        self._trigger(key, payload["summary"])
        return 202

    def _opsgenie(self, path, query, body):
        """It answers 202 before it looks for the alert. A second alert with an open one's alias changes nothing."""
        if not path:
            if len(body["message"]) > 130 or len(body["description"]) > 15_000:
                return 422
            if self._open_alert(body.get("alias")) is None:
                self._trigger(body.get("alias"), f"{body['message']}\n{body['description']}")
                self.alerts[-1].responders = body.get("responders", [])
        elif query.get("identifierType") == ["alias"] and (alert := self._open_alert(path[0])):
            alert.texts.append(body["note"])
            alert.is_open = {"close": False, "notes": True}[path[1]]
        return 202

    def _splunk(self, body):
        if body["message_type"] == "CRITICAL":
            self._trigger(body["entity_id"], f"{body['entity_display_name']}\n{body['state_message']}")
        elif body["message_type"] == "RECOVERY":
            self._resolve(body["entity_id"], body["state_message"])
        return 200

    def _open_alert(self, key):
        return next((alert for alert in self.alerts if key and alert.key == key and alert.is_open), None)

    def _trigger(self, key, text):
        if alert := self._open_alert(key):
            alert.texts.append(text)
        else:
            self.alerts.append(Alert(key, [text]))

    def _resolve(self, key, text):
        if alert := self._open_alert(key):
            alert.texts.append(text)
            alert.is_open = False


@contextmanager
def paging_service(monkeypatch):
    """Yields a `Service` that takes the place of every host in `ADDRESSES`."""
    service = Service()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(service.handle(urlsplit(self.path), self.headers, body))
            self.end_headers()
            self.wfile.write(json.dumps({"requestId": f"request-{service.request_count}"}).encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        root = f"http://127.0.0.1:{server.server_port}"
        tables = {"pagerduty": pagerduty.PAGERDUTY_API_LOOKUP, "opsgenie": opsgenie.OPSGENIE_API_LOOKUP}
        for name, endpoints in (tables | {"jira": jira.JIRA_API_LOOKUP}).items():
            for region in endpoints:
                monkeypatch.setitem(endpoints, region, f"{root}/{name}")
        monkeypatch.setattr(splunk.NotifySplunk, "notify_url", f"{root}/splunk")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield service
        finally:
            server.shutdown()
