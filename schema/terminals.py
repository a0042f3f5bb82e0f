"""The workbench's terminals. Nothing that passes through one is recorded."""

from typing import Annotated

from msgspec import Meta, Struct

from aura.schema.operations import Name, Operation, Reply, Request
from aura.schema.settings import Settings
from aura.schema.workbench import PathText

TERMINALS_MAX = 16
QUICK_COMMANDS_MAX = 100
INPUT_BYTES_MAX = 1 << 20

Cells = Annotated[int, Meta(ge=2, le=1000)]
Offset = Annotated[int, Meta(ge=0)]


class WorkbenchSettings(Settings, frozen=True):
    section = "workbench"

    terminals: Annotated[bool, Meta(description="Allow terminals on the review page")] = False


class QuickCommand(Struct, frozen=True):
    name: str
    command: str
    folder: str
    root: str | None  # The workspace that it belongs to, or None for all.


class TerminalTab(Struct):
    id: str
    title: str
    columns: int
    rows: int


class Terminals(Reply):
    enabled: bool  # Turned on, with xterm.js in place.
    terminals: list[TerminalTab]  # Oldest first.
    commands: list[QuickCommand]


class ListTerminals(Request[Terminals]):
    """List the workspace's terminals and quick commands."""

    operation = Operation("terminals", Terminals, caller="person")


class SwitchTerminals(Request[Terminals]):
    """Turn terminals on, which fetches xterm.js with npm, or off, which closes them all."""

    operation = Operation(
        "terminals_switch", Terminals, caller="person", effect="erase", uses_network=True
    )

    enabled: bool


class OpenTerminal(Request[Terminals]):
    """Start a shell in the workspace, or the quick command of this name."""

    operation = Operation("terminal_open", Terminals, caller="person", effect="erase")

    command: Name | None = None
    columns: Cells = 80
    rows: Cells = 24


class CloseTerminal(Request[Terminals]):
    """Close a terminal, and end every process that was started in it."""

    operation = Operation("terminal_close", Terminals, caller="person", effect="erase")

    id: Name


class Accepted(Reply):
    pass


class TypeInTerminal(Request[Accepted]):
    """Send bytes to a terminal."""

    operation = Operation("terminal_input", Accepted, caller="person", effect="erase")

    id: Name
    data: Annotated[bytes, Meta(max_length=INPUT_BYTES_MAX)]


class ResizeTerminal(Request[Accepted]):
    """Set a terminal's size."""

    operation = Operation("terminal_resize", Accepted, caller="person", effect="write")

    id: Name
    columns: Cells
    rows: Cells


class Chunk(Struct):
    data: bytes
    end: int  # The offset to ask for next.
    skipped: bool  # Output before this is gone, so the screen starts afresh.
    replayed: bool  # Read before, so any queries in it were already answered.
    exit_code: int | None  # Set on the last chunk.
    size: tuple[int, int] | None  # The columns and rows for which a replayed chunk was written.


class TerminalOutput(Reply):
    chunks: dict[str, Chunk | None]  # None for a terminal that was closed.


class ReadTerminals(Request[TerminalOutput]):
    """Get terminals' output from the given offsets. With `wait`, wait a while for some."""

    operation = Operation("terminal_output", TerminalOutput, caller="person")

    offsets: Annotated[dict[Name, Offset], Meta(max_length=TERMINALS_MAX * 2)]
    wait: bool = True


class SaveQuickCommand(Request[Terminals]):
    """Add a quick command, or edit the one that it `replaces`. `${pwd}` is the workspace."""

    operation = Operation("quick_command_save", Terminals, caller="person", effect="write")

    name: Name
    command: Annotated[str, Meta(min_length=1, max_length=4000)]
    folder: PathText = ""
    everywhere: bool = False
    replaces: Name | None = None
    overwrite: bool = False  # Take the name even if another command has it.


class RemoveQuickCommand(Request[Terminals]):
    """Remove a quick command."""

    operation = Operation("quick_command_remove", Terminals, caller="person", effect="erase")

    name: Name
