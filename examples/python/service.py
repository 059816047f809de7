"""A streaming http action. Usage: python3 service.py [PORT]

It listens on loopback only, and so does not check the request's signature.
"""

import json
import sys
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


def shout(call: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yields the task's updates. Put your own agent here."""
    words = call["input"].get("text", "").split()
    if not words:
        question = {"parts": [{"text": "What shall I shout?"}]}
        yield {"statusUpdate": {"status": {"state": "TASK_STATE_INPUT_REQUIRED", "message": question}}}
    for i, word in enumerate(words):
        time.sleep(0.1)
        artifact = {"artifactId": "answer", "parts": [{"text": word.upper() + " "}]}
        yield {"artifactUpdate": {"artifact": artifact, "append": i > 0, "lastChunk": i == len(words) - 1}}


class Handler(BaseHTTPRequestHandler):
    # Chunks have an end mark, by which Postrider tells a crash from success.
    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        call = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.send_header("Content-Type", "application/x-ndjson")
        self.send_header("Transfer-Encoding", "chunked")
        self.send_header("Connection", "close")
        self.end_headers()
        try:
            for item in shout(call):
                self.send_chunk(json.dumps(item).encode() + b"\n")
            self.send_chunk(b"")
        except ConnectionError:
            pass  # Postrider hangs up once the task has ended, or waits for input.

    def send_chunk(self, data: bytes) -> None:
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))


class Server(ThreadingHTTPServer):
    request_queue_size = 1024  # A worker starts many runs at once.


if __name__ == "__main__":
    server = Server(("127.0.0.1", int(sys.argv[1]) if len(sys.argv) > 1 else 9000), Handler)
    print(f"msg=ready url=http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
