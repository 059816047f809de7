"""Receives Postrider's callbacks with the stock standardwebhooks[asymmetric] library.

Usage: python3 receiver.py SERVER PRINCIPAL [PORT], with any token in PUSH_TOKEN.
"""

import hashlib
import hmac
import json
import math
import os
import sys
import threading
import time
from collections import OrderedDict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.request import urlopen

from standardwebhooks import WebhookAsymmetric, WebhookVerificationError

SERVER_URL, PRINCIPAL = sys.argv[1:3]
TOKEN = os.environ.get("PUSH_TOKEN", "").encode()
MAX_BODY = 17 << 20

lock = threading.Lock()  # One event at a time, so a duplicate learns what came of its twin.
handled: OrderedDict[str, int] = OrderedDict()  # The last number, by the prefix of the webhook-id.
keys: list[str] = []
fetched_at = -math.inf


def handle(number: int, event: dict[str, Any]) -> None:
    """Your work goes here; a ping's number is 0. If it raises, Postrider sends the event again."""
    print(json.dumps({"number": number, "event": event}), flush=True)


def verify(body: bytes, headers: dict[str, str], max_age: float) -> Any:
    """Returns the event, or None if keys no older than max_age seconds do not verify it."""
    global keys, fetched_at
    if time.monotonic() - fetched_at > max_age:
        keys, fetched_at = [], time.monotonic()
        with urlopen(f"{SERVER_URL}/.well-known/webhook-keys.json", timeout=5) as response:
            keys = json.load(response)["keys"]
    try:
        return WebhookAsymmetric(ENDPOINT_ID, keys).verify(body, headers) if keys else None
    except WebhookVerificationError:
        return None


class Handler(BaseHTTPRequestHandler):
    timeout = 30

    def do_POST(self) -> None:
        self.send_response(self.receive())
        self.end_headers()

    def receive(self) -> int:
        if TOKEN and not hmac.compare_digest(self.headers.get("X-A2A-Notification-Token", "").encode(), TOKEN):
            return 401
        length = int(self.headers.get("Content-Length", 0))
        if not 0 <= length <= MAX_BODY:
            return 413
        body, headers = self.rfile.read(length), dict(self.headers)
        with lock:
            event = verify(body, headers, 300) or verify(body, headers, 1)  # The key may be new.
            if not event:
                return 401
            prefix, number = self.headers["webhook-id"].split("_")
            if int(number) > handled.get(prefix, -1):
                handle(int(number), event)
                handled[prefix] = int(number)
                handled.move_to_end(prefix)
                if len(handled) > 100_000:
                    handled.popitem(last=False)
        return 204


class Server(ThreadingHTTPServer):
    request_queue_size = 1024  # A worker sends to many configs at once.


server = Server(("127.0.0.1", int(sys.argv[3]) if len(sys.argv) > 3 else 18070), Handler)
# Behind a proxy, ORIGIN is that of the push config's url, such as https://hooks.example.com.
ORIGIN = os.environ.get("ORIGIN", f"http://127.0.0.1:{server.server_port}")
ENDPOINT_ID = "ep_" + hashlib.sha256(f"{PRINCIPAL}\n{ORIGIN}".encode()).hexdigest()[:32]
print(f"msg=ready url={ORIGIN}", file=sys.stderr, flush=True)
server.serve_forever()
