"""Debian's Python and PostgreSQL manuals on loopback, and the model-labelled questions on them."""

import csv
import re
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import tomlkit
from msgspec import json

from aura.daemon.features.sources.registry import USER_FILE, load_registry
from aura.schema.settings import SetConfig

MANUALS = {
    "python": ("https://docs.python.org/3/", "python3/html"),
    "postgres": ("https://www.postgresql.org/docs/current/", "postgresql-doc-*/html"),
}
FOLDERS = {
    id: max(Path("/usr/share/doc").glob(at), default=None) for id, (_, at) in MANUALS.items()
}
MISSING = None if all(FOLDERS.values()) else "Debian's python3-doc and postgresql-doc are absent"


def questions(split):
    with Path(__file__).with_name("questions.tsv").open(encoding="utf-8", newline="") as file:
        rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        return [row for row in rows if row["split"] == split]


def letters(text):
    return "".join(re.findall(r"[^\W_]", text.lower()))


def is_answered(row, texts):
    """Tell whether any text holds one of the labelled answers, markup and spacing aside."""
    return any(
        letters(answer) in letters(text) for answer in row["answers"].split("|") for text in texts
    )


@contextmanager
def serving(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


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


@contextmanager
def own_site():
    """A loopback server. A page is a body, (status, headers, body), or a function giving one."""
    with serving(_Site) as server:
        server.pages, server.asked = {}, []
        server.host = f"127.0.0.1:{server.server_port}"
        server.url = f"http://{server.host}"
        yield server


class _Manuals(SimpleHTTPRequestHandler):
    def translate_path(self, path):
        _, id, rest = path.split("/", 2)
        self.directory = str(FOLDERS[id])
        return super().translate_path(f"/{rest}")

    def log_message(self, *arguments):
        pass


def only_these(driver, entities, host):
    """Give a home a registry in which no entity has a URL of the real web, and allow our host."""
    built_in = load_registry(driver.home.root / "absent").entities
    tables = {id: {**entities.get(id, {}), "replace": True} for id in {*built_in, *entities}}
    driver.home.create()
    (driver.home.root / USER_FILE).write_text(tomlkit.dumps(tables), encoding="utf-8")
    driver.person.call(SetConfig(key="sources.allowed_hosts", value=host))


@contextmanager
def manuals_for(driver):
    """Serve the manuals under the built-in registry's entries, with only their hosts changed."""
    built_in = load_registry(driver.home.root / "absent").entities
    with serving(_Manuals) as server:
        host = f"127.0.0.1:{server.server_port}"
        entities = {
            id: json.decode(
                json.encode(built_in[id]).decode().replace(real, f"http://{host}/{id}/")
            )
            for id, (real, _) in MANUALS.items()
        }
        only_these(driver, entities, host)
        yield f"http://{host}"
