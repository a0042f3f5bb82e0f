"""`aura mcp`: relays MCP between standard streams and the daemon, which runs the server.

The server keeps no sessions, so a restart of the daemon costs the client nothing.
"""

import json
import os
import sys
import threading
import time
from contextlib import suppress
from typing import Any
from urllib.parse import urlencode

from aura.cli.connection import Connection
from aura.cli.hook_options import parse
from aura.schema.errors import Refused
from aura.schema.home import Home
from aura.schema.known_hosts import DEFAULT_HOST, basics_of

MESSAGE_BYTES_MAX = 8 << 20
REQUESTS_AT_ONCE_MAX = 32
FINISH_WAIT_SECONDS = 10
SWITCHES_POLL_SECONDS = 1
REUSE_SECONDS_MAX = 30  # Well short of when the daemon closes an idle connection.
HANDSHAKE_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")

_PARSE_ERROR, _INVALID_REQUEST, _NO_SUCH_METHOD, _INTERNAL_ERROR = -32700, -32600, -32601, -32603
_VERSION_KEY = "io.modelcontextprotocol/protocolVersion"

Json = dict[str, Any]


def _error(id: object, code: int, message: str) -> Json:
    return {"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}}


def _field(value: object, name: str) -> Any:
    return value.get(name) if isinstance(value, dict) else None


class Relay:
    def __init__(self, options: dict[str, str]) -> None:
        self._home = Home(options.get("home"))
        host = options.get("host", "")
        basics = basics_of(host or DEFAULT_HOST)
        folder = options.get("workspace") or os.environ.get(basics.project_variable) or "."
        session = os.environ.get(basics.session_variable, "") if basics.session_by_process else ""
        caller = {
            "workspace": os.path.abspath(os.path.expanduser(folder)),  # noqa: PTH100, PTH111
            "host": host,
            "session": session,
            "pid": os.getppid(),
        }
        self._query = urlencode(caller, errors="replace")
        self._version: str | None = None
        self._idle: list[tuple[Connection, float]] = []  # With the time of its last use.
        self._writing = threading.Lock()
        self._slots = threading.Semaphore(REQUESTS_AT_ONCE_MAX)

    def serve(self) -> None:
        """Relay until standard input closes, then finish what was asked."""
        while line := sys.stdin.buffer.readline(MESSAGE_BYTES_MAX):
            if len(line) == MESSAGE_BYTES_MAX and not line.endswith(b"\n"):
                while line and not line.endswith(b"\n"):
                    line = sys.stdin.buffer.readline(MESSAGE_BYTES_MAX)
                limit = f"A message may take {MESSAGE_BYTES_MAX:,} bytes. Send less."
                self._write(_error(None, _INVALID_REQUEST, limit))
            elif line.strip():
                self._take(line)
        deadline = time.monotonic() + FINISH_WAIT_SECONDS
        for _ in range(REQUESTS_AT_ONCE_MAX):
            self._slots.acquire(timeout=max(0, deadline - time.monotonic()))

    def _take(self, line: bytes) -> None:
        try:
            text = line.decode("utf-8-sig")
            message = json.loads(text)
        except (ValueError, RecursionError):
            self._write(_error(None, _PARSE_ERROR, "Send one JSON object per line, in UTF-8."))
            return
        if not isinstance(message, dict):
            self._write(_error(None, _INVALID_REQUEST, "Send one JSON-RPC message per line."))
        elif "id" not in message or "method" not in message:
            if message.get("method") == "notifications/initialized":
                threading.Thread(target=self._watch_switches, daemon=True).start()
        elif message["method"] == "server/discover":
            # The client then shakes hands, after which it can be told that the tools changed.
            self._write(_error(message["id"], _NO_SUCH_METHOD, "Send initialize."))
        else:
            self._slots.acquire()
            arguments = (message, text.encode())
            threading.Thread(target=self._answer, args=arguments, daemon=True).start()

    def _answer(self, message: Json, body: bytes) -> None:
        try:
            result = self._result_without_sdk(message, body)
            answer = {"jsonrpc": "2.0", "result": result}
            if result is None:
                answer = self._forward(message, body)
        except (Refused, OSError, ValueError) as error:
            cause = f"{error} If this lasts, ask the person to run `aura doctor`."
            answer = _error(None, _INTERNAL_ERROR, cause)
            if message["method"] == "tools/call":  # As a result, the model gets to read it.
                result = {"content": [{"type": "text", "text": cause}], "isError": True}
                answer = {"jsonrpc": "2.0", "result": result}
        self._write({**answer, "id": message["id"]})
        self._slots.release()

    def _result_without_sdk(self, message: Json, body: bytes) -> Json | None:
        """Answer what every conversation asks, so that the daemon need not load the SDK."""
        method, params = message["method"], message.get("params")
        if method == "initialize":
            wanted = _field(params, "protocolVersion")
            self._version = wanted if wanted in HANDSHAKE_VERSIONS else HANDSHAKE_VERSIONS[-1]
            return {**self._post("/mcp/opening", b"", {})[method], "protocolVersion": self._version}
        if not self._version:
            return None
        if method in ("tools/list", "prompts/list"):
            return dict(self._post("/mcp/opening", b"", {})[method])
        if method == "tools/call" and isinstance(_field(params, "name"), str):
            return self._post("/mcp/call", body, {})
        return {} if method == "ping" else None

    def _forward(self, message: Json, body: bytes) -> Json:
        params = message.get("params")
        named = {
            "MCP-Protocol-Version": _field(_field(params, "_meta"), _VERSION_KEY) or self._version,
            "Mcp-Method": message["method"],
            "Mcp-Name": _field(params, "name"),
        }
        headers = {
            name: value
            for name, value in named.items()
            if isinstance(value, str) and value.isascii() and value.isprintable()
        }
        headers["Accept"] = "application/json, text/event-stream"
        return self._post("/mcp", body, headers)

    def _connection(self) -> Connection:
        with suppress(IndexError):
            while True:
                connection, used_at = self._idle.pop()
                is_recent = time.monotonic() - used_at < REUSE_SECONDS_MAX
                if is_recent and connection.is_open and not connection.is_outdated():
                    return connection
                connection.close()
        return Connection.ensure(self._home).confined_unless_configured()

    def _post(self, path: str, body: bytes, headers: dict[str, str]) -> Json:
        connection = self._connection()
        _, reply = connection.send(f"{path}?{self._query}", body, headers)
        self._idle.append((connection, time.monotonic()))
        answer = dict(json.loads(reply))
        if "error" in answer and "jsonrpc" not in answer:
            raise Refused(**answer["error"])
        return answer

    def _switches(self) -> int:
        try:
            return (self._home.root / "toolsets.json").stat().st_mtime_ns
        except OSError:
            return 0

    def _watch_switches(self) -> None:
        seen = self._switches()
        while True:
            time.sleep(SWITCHES_POLL_SECONDS)
            if seen != (seen := self._switches()):
                self._write({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"})

    def _write(self, message: Json) -> None:
        with self._writing:
            try:
                sys.stdout.buffer.write(json.dumps(message).encode() + b"\n")
                sys.stdout.buffer.flush()
            except OSError:
                os._exit(0)  # The client is gone.


def main(arguments: list[str]) -> int:
    try:
        options = parse(arguments)
    except ValueError as error:
        print(f"Error: {error} See `aura mcp --help`.", file=sys.stderr)
        return 2
    try:
        Relay(options).serve()
    except KeyboardInterrupt:
        return 1
    return 0
