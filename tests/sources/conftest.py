from contextlib import suppress
from http.server import BaseHTTPRequestHandler

import pytest

from tests.sources.documentation import serving


class _Site(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append((self.path, dict(self.headers)))
        page = self.server.pages.get(self.path.partition("?")[0], (404, {}, ""))
        page = page(self) if callable(page) else page
        status, headers, body = (200, {}, page) if isinstance(page, str | bytes) else page
        body = body.encode() if isinstance(body, str) else body
        self.send_response(status)
        for name, value in {"Content-Type": "text/html; charset=utf-8", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        with suppress(ConnectionError):  # The client may refuse it halfway.
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def site():
    """A loopback server. A page is a body, (status, headers, body), or a function giving one."""
    with serving(_Site) as server:
        server.pages, server.asked = {}, []
        server.host = f"127.0.0.1:{server.server_port}"
        server.url = f"http://{server.host}"
        yield server
