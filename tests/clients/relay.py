"""Stands before a remrag server, and fails requests as a network or a balancer would.

    relay.faults += ["lost", "503"]     # for the next two requests; a GET of /faults/lost,503 does the same
"""

import threading
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


class Handler(BaseHTTPRequestHandler):
    server: "Relay"

    def answer(self, status: int, kind: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Retry-After", "0")
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self) -> None:
        relay, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path.startswith("/faults/"):
            relay.faults += self.path.removeprefix("/faults/").split(",")
            return self.answer(200, "text/plain", b"")
        fault = relay.faults.pop(0) if relay.faults else ""
        if fault.isdigit():
            return self.answer(int(fault), "text/html", b"<h1>Not now</h1>")
        if fault == "stall":
            relay.closed.wait()
            return None
        remrag = HTTPConnection(relay.upstream.removeprefix("http://"))
        remrag.request(self.command, self.path, body, {"Content-Type": "application/json"})
        reply = remrag.getresponse()
        if fault != "lost":
            self.answer(reply.status, reply.headers["Content-Type"], reply.read())
        return remrag.close()

    do_POST = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        """Keeps requests out of a test's output."""


class Relay(ThreadingHTTPServer):
    def __init__(self, upstream: str) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.upstream, self.url = upstream, f"http://127.0.0.1:{self.server_port}"
        # A status is answered, "stall" never is, "lost" is served but its reply dropped, and "" passes.
        self.faults: list[str] = []
        self.closed = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def server_close(self) -> None:
        self.closed.set()
        self.shutdown()
        super().server_close()
