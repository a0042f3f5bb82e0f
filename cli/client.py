"""The typed Python client.

with Client() as aura:
    id = aura.call(Record(text="The suite takes 40 s")).id
"""

import os
from copy import copy, deepcopy
from pathlib import Path
from typing import Any, Self, TypeVar, cast

from msgspec import json

from aura.cli.connection import Connection, at_a_persons_terminal
from aura.schema.daemon import Status
from aura.schema.errors import Refused
from aura.schema.home import Home
from aura.schema.host_variables import host_variables
from aura.schema.operations import REQUEST_BYTES_MAX, Reply, Request, request_too_large
from aura.schema.times import add_local_zone

R = TypeVar("R", bound=Reply)


def _make_paths_absolute(part: Any) -> None:
    """The daemon reads a relative path from the workspace, which is not the current folder."""
    if path := getattr(part, "path", None):
        part.path = str(Path(path).absolute())
    for name in ("paths", "files"):
        if paths := getattr(part, name, None):
            setattr(part, name, [str(Path(path).absolute()) for path in paths])


class Client:
    """Performs operations as an agent, and starts the daemon if need be. Use one per thread.

    In a shell that a host started, it reaches only that conversation's workspace.
    A refusal raises `aura.schema.errors.Refused`.
    """

    channel = "library"

    def __init__(
        self,
        workspace: str | os.PathLike[str] | None = ".",
        *,
        home: str | os.PathLike[str] | None = None,
    ) -> None:
        self.workspace = None if workspace is None else str(Path(workspace).expanduser().resolve())
        self.home = Home(home)
        self._connection: Connection | None = None

    def call(self, request: Request[R]) -> R:
        request = copy(request)
        add_local_zone(request)
        request.workspace = request.workspace or self.workspace
        try:
            body = json.encode(request)
        except UnicodeEncodeError as error:
            raise Refused("bad_text", "The text is not valid Unicode. Pass it as UTF-8.") from error
        if len(body) > REQUEST_BYTES_MAX:
            raise request_too_large()
        connection = self._connect()
        name = request.operation.name
        reply = connection.post(name, body, channel=self.channel, token=self._token())
        return cast(R, json.decode(reply, type=request.operation.reply))

    def _token(self) -> str | None:
        return None

    def _connect(self) -> Connection:
        if not (self._connection and self._connection.is_open):
            self.close()
            self._connection = self._confined(Connection.ensure(self.home))
        return self._connection

    def _confined(self, connection: Connection) -> Connection:
        return connection.confined(self.workspace or ".")

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class TerminalClient(Client):
    """The command line's client, which is the person's on their terminal and else the agent's."""

    channel = "cli"

    def __init__(self, workspace: Path, *, home: Path | None = None, is_named: bool = True) -> None:
        super().__init__(workspace, home=home)
        self._is_named = is_named

    def call(self, request: Request[R]) -> R:
        """From a submodule, an agent that names no workspace works in its conversation's."""
        if not (self._is_named or request.workspace) and (found := self._connect()).is_nested:
            request = deepcopy(request)
            request.workspace = found.own_workspace
            for part in (request, *getattr(request, "edits", ())):
                _make_paths_absolute(part)
        return super().call(request)

    def is_person(self) -> bool:
        return at_a_persons_terminal()

    def own_workspace(self) -> str | None:
        """Return the only workspace that this shell may use, if a host started it."""
        return self._connect().own_workspace

    def refuse_another_workspace(self) -> None:
        """Confine a command that works on the files, and so must run without a daemon too."""
        if host_variables(os.environ):
            try:
                self.call(Status())
            except Refused as refusal:
                if refusal.code == "other_workspace":
                    raise

    def _confined(self, connection: Connection) -> Connection:
        return connection.confined(".", self.workspace or "")

    def _token(self) -> str | None:
        return (
            json.decode(self.home.credentials.read_bytes())["person"] if self.is_person() else None
        )
