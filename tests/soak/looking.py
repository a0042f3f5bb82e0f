"""Everything that a caller can get out of a daemon, and everything that it left on disk."""

import html
import itertools
import json
import re
import subprocess
from collections import deque
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from urllib.parse import urlencode

import zstandard
from msgspec import structs

from aura.cli.connection import read_state
from aura.daemon.app import APP
from aura.daemon.features.workbench.pages import PANES
from aura.daemon.ledger.storage import connect_inspector
from aura.schema.catalog import operations
from tests.driver import AURA
from tests.soak.checks import stored_events

# One opens a browser, and the others wait for news.
UNCALLED = {"ledger", "host_waits", "git_output"}


def ask(aura, path, body=None, holder="agent", **headers):
    """Return the status and text of the answer to a GET or, with a body, a POST."""
    if holder:
        token = json.loads(aura.home.credentials.read_bytes())[holder]
        headers["Authorization"] = f"Bearer {token}"
    headers |= {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    path += "&?"["?" not in path] + urlencode({"workspace": aura.workspace})
    with closing(HTTPConnection("127.0.0.1", read_state(aura.home)["port"], timeout=60)) as daemon:
        daemon.request(*("GET", path, None) if body is None else ("POST", path, body), headers)
        response = daemon.getresponse()
        return response.status, response.read().decode()


def perform(aura, operation, fields, holder="agent"):
    body = json.dumps({"workspace": str(aura.workspace), **fields})
    return ask(aura, f"/api/{operation}", body, holder)


def call_tool(aura, name, arguments, holder="agent", **headers):
    params = {"name": name, "arguments": arguments}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    return ask(aura, "/mcp", json.dumps(message), holder, **headers)


def _crawl(aura, prefix, holder, routes, link, one_of_each):
    """With `one_of_each`, of the routes that differ only in their values the first is taken."""
    waiting, found, taken = deque(routes), {}, set()
    while waiting:
        route = re.sub(r"[?&]at=[^&]*", "", waiting.popleft())
        if (kind := re.sub(r"=[^&]*", "", route) if one_of_each else route) not in taken:
            taken.add(kind)
            status, found[route] = ask(aura, prefix + route, holder=holder)
            assert status == 200, (route, found[route])
            waiting += map(html.unescape, re.findall(link, found[route]))
    return found


def views(aura, holder, one_of_each=False):
    """Return each page that links of up to two parameters lead to, by its route."""
    link = r'href="#/([^"=]*(?:=[^"=]*){0,2})"'
    return _crawl(aura, "/views/", holder, [*APP.pages, "search?q=n1"], link, one_of_each)


def panes(aura, one_of_each=False):
    """Return each pane of the workbench that its buttons lead to, by its route."""
    return _crawl(aura, "/workbench/", "person", PANES, r'data-go="([^"]*)"', one_of_each)


@contextmanager
def relay(aura):
    """Start `aura mcp`, shake hands, and yield a function from a method to its result."""
    pipes, ids = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}, itertools.count()
    with subprocess.Popen([AURA, "mcp"], env=aura.env, cwd=aura.workspace, **pipes) as process:

        def request(method, **params):
            message = {"jsonrpc": "2.0", "id": next(ids), "method": method, "params": params}
            process.stdin.write(json.dumps(message).encode() + b"\n")
            process.stdin.flush()
            return json.loads(process.stdout.readline())["result"]

        client = {"name": "test", "version": "1"}
        request("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        yield request


def reads(aura, words):
    """Yield an operation and its fields for each way in which an agent can read."""
    for name, request in operations().items():
        takes_nothing = not any(field.required for field in structs.fields(request))
        if request.operation.effect == "read" and takes_nothing and name not in UNCALLED:
            yield name, {}
    yield from (("log", {"limit": 500, "scope": scope}) for scope in ("workspace", "user"))
    yield from (("show", {"id": event.id}) for event in stored_events(aura))
    for conversation in {event.conversation for event in stored_events(aura)} - {None}:
        yield from ((name, {"conversation": conversation}) for name in ("handoff", "session_show"))
    yield "export_html", {"sessions": True, "archive": True}
    yield "map_export", {"format": "canvas"}
    yield "plan_export", {"format": "json"}
    yield "host_started", {"host": "codex", "session": "onlooker"}
    for word in words:
        yield from (("search", {"query": word}), ("package", {"task": word, "budget": 10**6}))
        yield from (("map_read", {"query": word}), ("why", {"key": word}))


def seen_by_agent(aura, words):
    """Return all that the agent's credential gets, by HTTP, through tools and on pages."""
    seen = views(aura, "agent")
    for name, fields in reads(aura, words):
        seen[f"{name} {fields}"] = perform(aura, name, fields)[1]
        if operations()[name].operation.toolset:  # A tool acts as the agent, whoever carries it.
            asked = {"name": f"aura_{name}", "arguments": fields}
            seen[f"tool {asked}"] = perform(aura, "tool_call", asked, "person")[1]
    return seen


def on_disk(aura):
    """Return the name and bytes of each file in the home, and also what it holds compressed."""
    found = {}
    for path in filter(lambda path: path.is_file(), aura.home.root.rglob("*")):
        frames = [path.read_bytes()]
        found[path] = str(path).encode() + frames[0]
        if path.suffix == ".db":
            with closing(connect_inspector(path)) as db:
                frames = [data for (data,) in db.execute("SELECT data FROM bodies WHERE data > ''")]
        for frame in frames:
            with suppress(zstandard.ZstdError):
                found[path] += zstandard.ZstdDecompressor().decompressobj().decompress(frame)
    return found
