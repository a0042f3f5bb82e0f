"""Turns toolsets on and off. A conversation's choice overrides a workspace's, then the user's."""

from msgspec import Struct

from aura.daemon.core.call import Call, Handlers
from aura.daemon.core.library import Library
from aura.daemon.core.workspace_moves import Move
from aura.schema.catalog import operations
from aura.schema.errors import Refused
from aura.schema.events import conversations_meant
from aura.schema.operations import AnyRequest
from aura.schema.stored import load_state, save_state
from aura.schema.toolsets import CORE, ListToolsets, SwitchToolset, Toolset, Toolsets

SWITCHES_FILE = "toolsets.json"
# Anyone who runs the command line already has a shell, and so has these powers.
OPEN_TO_SHELLS = ("files", "sources", "todos")


class _Switch(Struct, omit_defaults=True):
    everywhere: bool = False
    workspaces: dict[str, bool] = {}
    conversations: dict[str, dict[str, bool]] = {}  # By workspace.


def _switches(library: Library) -> dict[str, _Switch]:
    return load_state(library.home.root / SWITCHES_FILE, dict[str, _Switch])


def _switch_of(call: Call, toolset: str) -> _Switch:
    return _switches(call.library).get(toolset, _Switch())


def _is_implied(library: Library, toolset: str) -> bool:
    tests = (feature.implied_toolsets.get(toolset) for feature in library.app.features)
    return any(is_needed(library) for is_needed in tests if is_needed)


def tools_by_toolset() -> dict[str, list[type[AnyRequest]]]:
    found: dict[str, list[type[AnyRequest]]] = {}
    for _, request in sorted(operations().items()):
        if request.operation.toolset:
            found.setdefault(request.operation.toolset, []).append(request)
    return found


def is_enabled(call: Call, toolset: str, conversation: str | None = None) -> bool:
    if toolset == CORE:
        return True
    found, root = _switch_of(call, toolset), str(call.root)
    here = found.workspaces.get(root, found.everywhere or _is_implied(call.library, toolset))
    return found.conversations.get(root, {}).get(conversation or "", here)


def conversations_with(call: Call, toolset: str) -> list[str]:
    found = _switch_of(call, toolset)
    return [id for id, on in found.conversations.get(str(call.root), {}).items() if on]


def switch(
    call: Call,
    toolset: str,
    enabled: bool,
    *,
    conversation: str | None = None,
    everywhere: bool = False,
) -> None:
    """Set a toolset and drop narrower choices. The caller must check that a person asked."""
    switches, root = _switches(call.library), str(call.root)
    call.library.relocator.keep(call.root)
    found = switches.setdefault(toolset, _Switch())
    if everywhere:
        switches[toolset] = _Switch(enabled)
    elif conversation:
        found.conversations.setdefault(root, {})[conversation] = enabled
    else:
        found.workspaces[root] = enabled
        found.conversations.pop(root, None)
    save_state(call.library.home.root / SWITCHES_FILE, switches)
    call.library.announce(call.root)


def require_toolset(call: Call, request: AnyRequest) -> None:
    """Refuse an agent an operation whose toolset is off, through whichever interface."""
    toolset = request.operation.toolset
    if not toolset or toolset == CORE or call.is_person:
        return
    if call.author.channel == "cli" and toolset in OPEN_TO_SHELLS:
        return
    session = getattr(request, "session", None)
    names = conversations_meant(session) if session else ()
    chosen = _switch_of(call, toolset).conversations.get(str(call.root), {})
    if not is_enabled(call, toolset, next((name for name in names if name in chosen), None)):
        raise Refused(
            "toolset_off",
            f"The toolset `{toolset}` is off here. Ask the person to run "
            f"`aura toolset enable {toolset}` in their own terminal.",
        )


async def list_toolsets(call: Call, request: ListToolsets | SwitchToolset) -> Toolsets:
    switches = _switches(call.library)
    return Toolsets(
        toolsets=[
            Toolset(
                name,
                is_enabled(call, name, request.conversation),
                name == CORE or switches.get(name, _Switch()).everywhere,
                conversations_with(call, name),
                [f"aura_{tool.operation.name}" for tool in tools],
            )
            for name, tools in sorted(tools_by_toolset().items())
        ]
    )


async def switch_toolset(call: Call, request: SwitchToolset) -> Toolsets:
    name, known = request.name.lower(), sorted(tools_by_toolset().keys() - {CORE})
    if name not in known:
        cause = "is always on" if name == CORE else "does not exist"
        raise Refused(
            "bad_toolset", f"The toolset {name!r} {cause}. Choose from: {', '.join(known)}."
        )
    request.name = name
    for check in call.library.app.all(lambda feature: feature.before_switch):
        await check(call, request)
    switch(
        call,
        name,
        request.enabled,
        conversation=request.conversation,
        everywhere=request.everywhere,
    )
    return await list_toolsets(call, request)


def filed_under(library: Library) -> list[str]:
    switches = _switches(library).values()
    return [root for each in switches for root in (*each.workspaces, *each.conversations)]


def on_moved(library: Library, move: Move) -> None:
    switches, old, new = _switches(library), str(move.old), str(move.new)
    for each in switches.values():
        if old in each.workspaces:
            each.workspaces.setdefault(new, each.workspaces.pop(old))
        if old in each.conversations:
            each.conversations.setdefault(new, each.conversations.pop(old))
    if switches:
        save_state(library.home.root / SWITCHES_FILE, switches)


HANDLERS: Handlers = {ListToolsets: list_toolsets, SwitchToolset: switch_toolset}
