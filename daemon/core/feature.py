"""What a feature declares, and the set of features that one daemon runs."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from aura.daemon.ledger.projection import Operational, Projection, Tables

if TYPE_CHECKING:
    from aura.daemon.core.call import Call, Handlers
    from aura.daemon.core.inbox import InboxSection
    from aura.daemon.core.library import Library
    from aura.daemon.core.package import AlreadyRead, PackageSection
    from aura.daemon.core.pages import Endpoint, Page, Slot
    from aura.daemon.core.updates import UpdateSection
    from aura.daemon.core.workspace_moves import Move
    from aura.daemon.ledger.batch import Batch
    from aura.schema.events import Event
    from aura.schema.hosts import HostStarted
    from aura.schema.ledger import Forget
    from aura.schema.memory import Effect
    from aura.schema.outbox import MessageChange
    from aura.schema.toolsets import SwitchToolset

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Feature:
    """All that a feature adds to the daemon. Each one's `feature` module declares it."""

    # Projections and operational tables, which every ledger gets.
    tables: Sequence[Projection | Operational] = ()
    handlers: Handlers = field(default_factory=dict)
    # Background work. Each context is entered when the daemon starts and left when it stops.
    services: Sequence[Callable[[Library], AbstractAsyncContextManager[None]]] = ()
    # Lines for `aura daemon status` and for the top of every page.
    notices: Sequence[Callable[[Call], Awaitable[list[str]]]] = ()
    inbox: Sequence[InboxSection] = ()
    package: Sequence[PackageSection] = ()
    updates: Sequence[UpdateSection] = ()
    # Whether signed memories helped, to be shown with their histories.
    memory_effects: Sequence[Callable[[Call], Awaitable[list[Effect]]]] = ()

    pages: Sequence[Page] = ()
    slots: Sequence[Slot] = ()
    endpoints: Sequence[Endpoint] = ()
    # Finds a file under /static/ that is not one of the templates, by its name there.
    static_files: Sequence[Callable[[Library, str], Path | None]] = ()

    # These run in the commit that stores new entries of a log, or a message's new state.
    on_followed: Sequence[Callable[[Batch, Sequence[Event]], None]] = ()
    on_imported: Sequence[Callable[[Batch, Sequence[Event]], None]] = ()
    on_message: Sequence[Callable[[Batch, MessageChange], None]] = ()
    # Erases what the feature keeps outside the ledger.
    on_forget: Sequence[Callable[[Call, Forget], Awaitable[None]]] = ()
    # Of these ids of memories and tastes, those that the person keeps out of what is published.
    withheld: Sequence[Callable[[Call, Sequence[str]], Awaitable[set[str]]]] = ()
    # A feature that files state under workspaces' folders lists them, and follows their moves.
    filed_under: Sequence[Callable[[Library], Iterable[str]]] = ()
    on_moved: Sequence[Callable[[Library, Move], None]] = ()

    # Text to add to the start of a conversation, and the host's own tools to hide in it.
    conversation_start: Sequence[Callable[[Call, HostStarted], Awaitable[str]]] = ()
    # What of the package a host has from files that it reads by itself.
    already_read: Sequence[Callable[[Call, HostStarted], Awaitable[AlreadyRead]]] = ()
    hidden_host_tools: Sequence[Callable[[Call, HostStarted], Awaitable[list[str]]]] = ()
    before_tool_call: Sequence[Callable[[Call], Awaitable[None]]] = ()
    # May refuse to switch a toolset on or off.
    before_switch: Sequence[Callable[[Call, SwitchToolset], Awaitable[None]]] = ()
    # For a toolset's name, a test of whether a setting needs that toolset to be on.
    implied_toolsets: Mapping[str, Callable[[Library], bool]] = field(default_factory=dict)


class App:
    """Features taken together."""

    def __init__(self, *features: Feature) -> None:
        self.features = features
        self.handlers = {kind: run for each in features for kind, run in each.handlers.items()}
        tables = self.all(lambda feature: feature.tables)
        self.tables = Tables(
            tuple(each for each in tables if isinstance(each, Projection)),
            tuple(each for each in tables if isinstance(each, Operational)),
        )
        pages = sorted(self.all(lambda feature: feature.pages), key=lambda p: p.order or 1000)
        self.pages = {page.name: page for page in pages}

    def all(self, part: Callable[[Feature], Iterable[T]]) -> list[T]:
        """Collect one part of every feature, in the order in which the features are listed."""
        return [each for feature in self.features for each in part(feature)]
