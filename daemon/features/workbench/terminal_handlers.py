"""Terminals and quick commands. Nothing here touches a ledger or a log."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from aura.daemon.core.call import Call, Handlers
from aura.daemon.core.configuration import set_config
from aura.daemon.core.environment import terminal_environment
from aura.daemon.core.library import Library
from aura.daemon.core.workspace_moves import Move
from aura.daemon.features.workbench import quick_commands, xterm
from aura.daemon.features.workbench.output import wait_for_news
from aura.daemon.features.workbench.ptys import Pty, shell_command
from aura.daemon.features.workbench.terminal import Terminal
from aura.schema.errors import Refused
from aura.schema.operations import AnyRequest
from aura.schema.settings import SetConfig, load_settings
from aura.schema.terminals import (
    TERMINALS_MAX,
    Accepted,
    CloseTerminal,
    ListTerminals,
    OpenTerminal,
    QuickCommand,
    ReadTerminals,
    RemoveQuickCommand,
    ResizeTerminal,
    SaveQuickCommand,
    SwitchTerminals,
    TerminalOutput,
    Terminals,
    TypeInTerminal,
    WorkbenchSettings,
)


class _Bench:
    def __init__(self) -> None:
        self.terminals: dict[str, Terminal] = {}
        self.changing = asyncio.Lock()

    async def close(self, ids: Iterable[str]) -> None:
        closing = [self.terminals.pop(id) for id in list(ids)]
        await asyncio.gather(*(asyncio.to_thread(terminal.end) for terminal in closing))


@cache
def _bench(library: Library) -> _Bench:
    return _Bench()


def _require_on(call: Call) -> None:
    if not load_settings(call.library.home, WorkbenchSettings).terminals:
        raise Refused("terminals_off", "Terminals are off. Turn them on in the workbench first.")


def _terminal(call: Call, id: str) -> Terminal:
    if terminal := _bench(call.library).terminals.get(id):
        return terminal
    raise Refused("not_found", "That terminal was closed. Open a new one.")


def _command(call: Call, name: str) -> QuickCommand:
    for each in quick_commands.commands_for(call.library.home, call.root):
        if each.name == name:
            return each
    raise Refused("not_found", f"There is no quick command {name!r}. Save it first.")


async def list_terminals(call: Call, request: AnyRequest) -> Terminals:
    home, bench = call.library.home, _bench(call.library)
    if not (is_on := load_settings(home, WorkbenchSettings).terminals):
        await bench.close(bench.terminals)
    return Terminals(
        enabled=is_on and xterm.folder(home).is_dir(),
        terminals=[each.tab for each in bench.terminals.values() if each.workspace == call.folder],
        commands=quick_commands.commands_for(home, call.root),
    )


async def switch(call: Call, request: SwitchTerminals) -> Terminals:
    async with _bench(call.library).changing:
        if request.enabled:
            await asyncio.to_thread(xterm.install, call.library.home)
        value = str(request.enabled).lower()
        await set_config(call, SetConfig(key="workbench.terminals", value=value))
        return await list_terminals(call, request)


async def open_terminal(call: Call, request: OpenTerminal) -> Terminals:
    bench, _ = _bench(call.library), call.root
    quick = _command(call, request.command) if request.command else None
    folder = quick_commands.folder_of(quick, call.folder) if quick else call.folder
    command = shell_command(quick_commands.shell_text(quick.command) if quick else None)
    async with bench.changing:
        _require_on(call)
        if len(bench.terminals) >= TERMINALS_MAX:
            raise Refused("too_many", f"{TERMINALS_MAX} terminals are open. Close one first.")
        env = terminal_environment(call.folder)
        pty = await asyncio.to_thread(Pty, command, folder, env, call.library.umask)
        title = quick.name if quick else Path(command[0]).stem
        terminal = Terminal(pty, call.folder, title, request.columns, request.rows)
        bench.terminals[terminal.tab.id] = terminal
        return await list_terminals(call, request)


async def close_terminal(call: Call, request: CloseTerminal) -> Terminals:
    bench = _bench(call.library)
    await bench.close({request.id} & bench.terminals.keys())
    return await list_terminals(call, request)


async def type_in(call: Call, request: TypeInTerminal) -> Accepted:
    _require_on(call)
    _terminal(call, request.id).type(request.data)
    return Accepted()


async def resize(call: Call, request: ResizeTerminal) -> Accepted:
    _terminal(call, request.id).resize(request.columns, request.rows)
    return Accepted()


async def read(call: Call, request: ReadTerminals) -> TerminalOutput:
    terminals, offsets = _bench(call.library).terminals, request.offsets
    if request.wait and offsets and offsets.keys() <= terminals.keys():
        followed = ((terminals[id].output, offset) for id, offset in offsets.items())
        await wait_for_news(followed, call.library.stopping)
    reply = TerminalOutput(chunks=dict.fromkeys(offsets.keys() - terminals.keys()))
    for id in offsets.keys() & terminals.keys():
        if terminals[id].output.has_news(offsets[id]):
            reply.chunks[id] = terminals[id].output.read(offsets[id])
    return reply


async def save_command(call: Call, request: SaveQuickCommand) -> Terminals:
    name, home = request.name.strip(), call.library.home
    if not (name and request.command.strip()) or "\0" in request.command + request.folder:
        raise Refused("empty_text", "A quick command needs a name and a command, as plain text.")
    call.library.relocator.keep(call.root)
    own = QuickCommand(name, request.command, request.folder.strip(), str(call.root))
    new = QuickCommand(name, own.command, own.folder, None) if request.everywhere else own
    old = _command(call, request.replaces) if request.replaces else None
    if not request.overwrite and quick_commands.is_taken(home, call.root, new, old):
        raise Refused("name_taken", f"A quick command is called {name!r}. Choose another name.")
    quick_commands.replace_command(home, old or own, new)
    return await list_terminals(call, request)


async def remove_command(call: Call, request: RemoveQuickCommand) -> Terminals:
    quick_commands.replace_command(call.library.home, _command(call, request.name), None)
    return await list_terminals(call, request)


@asynccontextmanager
async def service(library: Library) -> AsyncIterator[None]:
    try:
        yield
    finally:
        await _bench(library).close(_bench(library).terminals)


def on_moved(library: Library, move: Move) -> None:
    for each in quick_commands.commands_for(library.home, move.old):
        if each.root:
            quick_commands.replace_command(library.home, each, replace(each, root=str(move.new)))


HANDLERS: Handlers = {
    ListTerminals: list_terminals,
    SwitchTerminals: switch,
    OpenTerminal: open_terminal,
    CloseTerminal: close_terminal,
    TypeInTerminal: type_in,
    ResizeTerminal: resize,
    ReadTerminals: read,
    SaveQuickCommand: save_command,
    RemoveQuickCommand: remove_command,
}
