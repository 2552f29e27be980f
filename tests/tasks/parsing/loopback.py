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
        version, start = f'"{hash(content)}"', 0
        if self.server.ranges and self.headers["If-Range"] == version:
            start = int(self.headers["Range"].removeprefix("bytes=").removesuffix("-"))
            content = content[start:]
        self.send_response(404 if content is None else 206 if start else 200)
        self.send_header("ETag", version)
        self.send_header("Content-Length", str(len(content or b"")))
        self.end_headers()
        return content

    def do_GET(self):
        time.sleep(self.server.delay)
        if content := self.do_HEAD():
            self.server.sent.append(self.path)
            self.wfile.write(content[: self.server.cut or None])
            self.server.after()

    def log_message(self, *arguments):
        pass


class Server(ThreadingHTTPServer):
    cut = 0  # the most bytes in an answer
    ranges = False
    silent = False
    delay = 0

    def __init__(self, files):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files = files
        self.sent = []
        self.after = lambda: None
        self.url = f"http://127.0.0.1:{self.server_port}"


@contextmanager
def serving(files):
    with Server(files) as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "127.0.0.1")
        patch.setattr("headstart.infra.downloads._BACKOFF_SECONDS", 0)
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
