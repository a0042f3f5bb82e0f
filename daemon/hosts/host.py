"""What the rest of Aura asks of a host. Each host's folder has a `host` module that answers."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Literal

from aura.daemon.hosts.store import Store
from aura.schema.known_hosts import HostName

if TYPE_CHECKING:
    from aura.daemon.hosts.context import OwnContext
    from aura.daemon.hosts.reader import Reader
    from aura.daemon.hosts.setup import Setup

ToolKind = Literal[
    "shell",  # Runs a command, or types into one that is running.
    "read",
    "edit",
    "write",
    "patch",  # Changes the files that the text of a patch names.
    "search",
    "fetch",
    "delegate",  # Starts a subagent.
    "question",  # Waits for the person's answer.
    "todo_list",  # Replaces the whole list of todos.
    "todo_create",
    "todo_update",
]


class Host(ABC):
    """`reader` and `setup` import their modules when called, so that commands start quickly."""

    name: ClassVar[HostName]
    # The host's tools of each kind, in lower case and separated by spaces. Keep the names that
    # its old versions used, because stored calls are looked up here too.
    tools: ClassVar[Mapping[ToolKind, str]]
    # The host's own todo tools, which its plugin hides while Aura keeps the list.
    replaced_todo_tools: ClassVar[tuple[str, ...]] = ()
    # Set by a host that keeps its conversations in a database, and not each in a file.
    store: ClassVar[Store | None] = None

    @abstractmethod
    def reader(self) -> "type[Reader]": ...

    @abstractmethod
    def setup(self) -> "type[Setup]": ...

    def context(self) -> "type[OwnContext]":
        from aura.daemon.hosts.context import OwnContext

        return OwnContext

    def log_identity(self, path: Path) -> tuple[str, ...]:
        """Return the parts of a log's path that stay the same when the host moves the log."""
        return path.parts[-1:]

    def outdated_logs(self, names: list[str]) -> Iterable[str]:
        """Return those of one folder's files that the host has replaced with newer ones."""
        return ()

    def subagent_logs(self, path: Path) -> Iterable[Path]:
        """Return the files outside a log's folder that may be the logs of its subagents."""
        if self.store and path.parent.suffix in self.store.suffixes and path.parent.is_file():
            return [path.with_name(id) for id in self.store.subagents(path.parent, path.name)]
        return ()
