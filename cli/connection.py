"""Finding the daemon and talking to it. Hooks import this, so it stays light."""

import json
import os
import sys
from typing import Any

from aura.cli.wire import Wire
from aura.schema.errors import Refused
from aura.schema.home import Home, installation
from aura.schema.host_variables import PROJECT_VARIABLE, host_variables

HELLO_WAIT_SECONDS = 20.0
HELLO_BYTES_MAX = 200
# An open port on loopback accepts at once, but Windows takes two seconds to refuse a closed one.
CONNECT_WAIT_SECONDS = 0.1


def at_a_persons_terminal() -> bool:
    if not (sys.stdin and sys.stdin.isatty()) or host_variables(os.environ):
        return False
    # Windows calls NUL a terminal, so there the output must be one too.
    return sys.platform != "win32" or sys.stderr.isatty()


def blocked_by_sandbox() -> Refused:
    return Refused("sandboxed", "This shell's sandbox keeps `aura` from reaching the daemon.")


def read_state(home: Home) -> dict[str, Any] | None:
    """Return what the last daemon published. That daemon may be dead."""
    try:
        state = json.loads(home.state.read_bytes())
    except (OSError, ValueError):
        return None
    needed = {"pid", "started", "port", "token", "knock", "answer", "installation"}
    return state if isinstance(state, dict) and needed <= state.keys() else None


class Connection:
    """One kept-alive connection to a daemon that has proved that it is this home's."""

    def __init__(self, state: dict[str, Any], wire: Wire) -> None:
        self.state = state
        self.own_workspace: str | None = None  # Set once the connection is confined to it.
        self.is_nested = False  # The current folder is another workspace, inside that one.
        self._token: str = state["token"]
        self._wire = wire

    @classmethod
    def find(cls, home: Home, wait_seconds: float = HELLO_WAIT_SECONDS) -> "Connection | None":
        """Connect, or return None if no daemon is there."""
        if not (state := read_state(home)):
            return None
        try:
            wire = Wire(state["port"])
        except PermissionError as error:
            raise blocked_by_sandbox() from error
        try:
            try:
                wire.connect(CONNECT_WAIT_SECONDS)
            except TimeoutError:
                wire.close()
                if not _is_running(state):
                    return None
                wire = Wire(state["port"])
                wire.connect(wait_seconds)
            knock = {"Aura-Knock": state["knock"]}
            _, answer = wire.exchange("GET", "/hello", knock, b"", wait_seconds, HELLO_BYTES_MAX)
            if answer == state["answer"].encode():
                return cls(state, wire)
        except TimeoutError:
            if _is_running(state):
                wire.close()
                raise Refused(
                    "daemon_hung",
                    f"The daemon (process {state['pid']}) does not answer. Run "
                    "`aura daemon restart`.",
                ) from None
        except PermissionError as error:
            if host_variables(os.environ):
                wire.close()
                raise blocked_by_sandbox() from error
        except (OSError, OverflowError, TypeError):  # The last two: the state names no real port.
            pass
        wire.close()
        return None

    @classmethod
    def ensure(cls, home: Home, port: int | None = None) -> "Connection":
        """Connect, first starting the daemon, or replacing one that predates an upgrade."""
        if connection := cls.find(home):
            if not connection.is_outdated():
                return connection
            connection.close()
        from aura.cli.launch import start

        return start(home, port)

    def confined(self, folder: str = ".", named: str = "") -> "Connection":
        """In a shell that a host started, give up every workspace but that shell's own.

        `folder` stands for that workspace if the daemon cannot tell where the conversation began,
        and `named` does if that folder is no project.
        """
        if variables := host_variables(os.environ):
            workspace = os.path.abspath(folder)  # noqa: PTH100 - the daemon resolves it.
            request = {
                "workspace": workspace,
                "named": named,
                "variables": variables,
                "pid": os.getpid(),
            }
            try:
                answer = self.post("confine_shell", json.dumps(request).encode(), channel="cli")
            except Refused:
                self.close()
                raise
            reply = json.loads(answer)
            self._token, self.own_workspace = reply["token"], reply["workspace"]
            self.is_nested = reply["is_nested"]
        return self

    def confined_unless_configured(self, folder: str = ".") -> "Connection":
        """A hook or a server in the host's settings serves the workspace that the person chose."""
        return self if os.environ.get(PROJECT_VARIABLE) else self.confined(folder)

    def is_outdated(self) -> bool:
        """An older client leaves a newer daemon alone, or the two would restart each other."""
        ours, theirs = installation(), self.state["installation"]
        if ours["path"] == theirs["path"]:
            # Not by version: a relay keeps its old one in memory through an upgrade.
            return bool(ours["stamp"] != theirs["stamp"])
        return _release(ours["version"]) > _release(theirs["version"])

    def post(
        self,
        operation: str,
        body: bytes,
        *,
        channel: str,
        token: str | None = None,
        wait_seconds: float | None = None,
    ) -> bytes:
        """Return the reply's JSON, or raise its refusal. The token defaults to the agent's."""
        headers = {"Aura-Channel": channel}
        status, reply = self.send(f"/api/{operation}", body, headers, token, wait_seconds)
        if status != 200:
            raise Refused(**json.loads(reply)["error"])
        return reply

    def send(
        self,
        path: str,
        body: bytes,
        headers: dict[str, str],
        token: str | None = None,
        wait_seconds: float | None = None,
    ) -> tuple[int, bytes]:
        """Post JSON, and return the status and the body of the answer."""
        headers = {
            "Authorization": f"Bearer {token or self._token}",
            "Content-Type": "application/json",
            **headers,
        }
        try:
            return self._wire.exchange("POST", path, headers, body, wait_seconds)
        except OSError as error:
            name = path.partition("?")[0].rpartition("/")[2]
            raise Refused(
                "connection_lost",
                f"The daemon did not answer `{name}`, which may or may not have been done. "
                "See `aura log` and `aura daemon logs`, then try again.",
            ) from error

    @property
    def is_open(self) -> bool:
        return self._wire.is_open

    def close(self) -> None:
        self._wire.close()


def _is_running(state: dict[str, Any]) -> bool:
    from aura.cli.launch import process_of

    return process_of(state) is not None


def _release(version: str) -> list[int]:
    return [int(part) for part in version.split(".") if part.isdecimal()]
