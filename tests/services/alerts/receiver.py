"""A webhook receiver on a loopback port."""

import json
import socket
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks.webhooks import Webhook

SECRET = "whsec_bm90IGEgc2VjcmV0LCBqdXN0IGEgdGVzdA=="
TOKEN = "t0ken-in-the-url"


class Receiver:
    """It is down until `start`. `answer` gives the status for a request's body."""

    def __init__(self):
        self.answer = lambda body: 204
        self.headers, self.trickles = {}, False
        self.requests, self.accepted = [], []
        self.released = threading.Event()
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["content-length"]))
                receiver.requests.append((dict(self.headers), body))
                if receiver.trickles:
                    self.trickle()
                    return
                if (status := receiver.answer(json.loads(body))) is None:
                    return
                if status < 300:
                    receiver.accepted.append((dict(self.headers), body))
                self.send_response(status)
                for header in {"location": "/elsewhere", **receiver.headers}.items():
                    self.send_header(*header)
                self.end_headers()

            def trickle(self):
                with suppress(OSError):
                    self.wfile.write(b"HTTP/1.1 200 OK\r\nslow: ")
                    while not receiver.released.wait(0.02):
                        self.wfile.write(b"z")

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self._server.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._server.server_bind()
        self.address = f"127.0.0.1:{self._server.server_address[1]}/{TOKEN}"
        self.url = f"http://{self.address}"
        self._started = False

    def start(self):
        self._server.server_activate()
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        self._started = True
        return self

    def hang(self, body):
        """An `answer` that never comes."""
        self.released.wait(60)

    def verified(self):
        """The accepted alerts, once their signatures are checked."""
        return [Webhook(SECRET).verify(body, headers) for headers, body in self.accepted]

    def close(self):
        self.released.set()
        if self._started:
            self._server.shutdown()
        self._server.server_close()


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.01)
