"""A webhook on loopback, to send notifications to."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

NOTIFY = {"url_env": "DRIFT_NOTIFY"}


@contextmanager
def webhook(port=0):
    """Yields its Apprise address, and the list of the messages that it receives."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"json://127.0.0.1:{server.server_port}", received
        finally:
            server.shutdown()
