"""A file server on this machine, which can be told to fail."""

import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        if self.server.silent:
            return None
        content = self.server.files.get(self.path)
        self.send_response(404 if content is None else 200)
        self.send_header("Content-Length", str(len(content or b"")))
        self.end_headers()
        return content

    def do_GET(self):
        time.sleep(self.server.delay)
        if content := self.do_HEAD():
            self.server.sent.append(self.path)
            self.wfile.write(content[: len(content) // 2] if self.server.cut else content)

    def log_message(self, *arguments):
        pass


class Server(ThreadingHTTPServer):
    cut = False
    silent = False
    delay = 0

    def __init__(self, files):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files = files
        self.sent = []
        self.url = f"http://127.0.0.1:{self.server_port}"


@contextmanager
def serving(files):
    with Server(files) as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "127.0.0.1")
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
