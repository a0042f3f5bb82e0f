"""What hooks and plugins are told when a conversation starts, and with each prompt."""

import asyncio
import shutil
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from aura.daemon.core.call import Call, Handlers
from aura.daemon.core.dispatch import as_refusal, perform
from aura.daemon.core.pages import page_url
from aura.daemon.core.presence import WAIT_SECONDS, remember
from aura.daemon.core.tools import INSTRUCTIONS, call_tool, tools_for
from aura.daemon.features.capture.connections import notices
from aura.daemon.features.capture.following import follower_of
from aura.daemon.features.capture.workspaces import doubt
from aura.daemon.features.outbox import messages as outbox
from aura.daemon.features.outbox import queries
from aura.daemon.features.outbox.rules import is_urgent
from aura.daemon.ledger.batch import Author
from aura.daemon.ledger.view import View
from aura.schema.errors import Refused
from aura.schema.events import conversation_id
from aura.schema.hosts import (
    CallTool,
    Handover,
    HostPrompted,
    HostStarted,
    HostWaits,
    ToolResult,
    Woken,
)
from aura.schema.known_hosts import KNOWN_HOSTS
from aura.schema.package import BUDGET_BYTES_DEFAULT, Package
from aura.schema.sessions import CONTEXT_MARK
from aura.schema.times import now_ms

ADDITIONS_BYTES_MAX = 3000
DISK_FREE_BYTES_MIN = 1 << 20

T = TypeVar("T")


def _greet(call: Call, request: HostStarted | HostPrompted) -> Handover:
    follower = follower_of(call.library)
    host = request.host if request.if_connected else None
    handover = Handover(connected=call.library.connections.serves(host, call.root))
    remember(call.library.presence.folders, request.session, str(call.root))
    if request.log and "\0" not in request.log:
        follower.look_at([Path(request.log).resolve()])
    if request.pid and KNOWN_HOSTS[request.host].session_by_process:
        call.library.presence.note_hook(request.pid, request.session)
    if handover.connected and KNOWN_HOSTS[request.host].has_plugin:
        handover.tools, handover.instructions = tools_for(call, request.session), INSTRUCTIONS
        handover.forwards_reasoning = not call.library.connections.paused
    return handover


async def _contributions(
    askers: list[Callable[[Call, HostStarted], Awaitable[T]]], call: Call, request: HostStarted
) -> list[T]:
    found = []
    for ask in askers:
        try:
            found.append(await ask(call, request))
        except Exception as error:  # The conversation must still get its memory.
            as_refusal(error)
    return found


async def _package(call: Call, request: HostStarted) -> tuple[str, int]:
    added = f"{CONTEXT_MARK}\n"
    askers = call.library.app.all(lambda feature: feature.conversation_start)
    for text in filter(None, await _contributions(askers, call, request)):
        if len((longer := f"{text}\n{added}").encode()) <= ADDITIONS_BYTES_MAX:
            added = longer
    is_check = request.source == "doctor"
    wanted = Package(
        workspace=str(call.folder),
        budget=BUDGET_BYTES_DEFAULT - len(added.encode()) - 1,
        session=None if is_check else request.session,
    )
    author = Author("agent", "cli" if is_check else call.author.channel)
    packaged = await perform(call.library, author, wanted)
    return f"{packaged.markdown}\n{added}", packaged.awaiting


async def _untold_trouble(call: Call, session: str) -> str:
    """Return what keeps a conversation from being captured, unless it was told so already."""
    trouble = next(iter(await notices(call)), "") or doubt(call)
    if shutil.disk_usage(call.library.home.root).free < DISK_FREE_BYTES_MIN:
        trouble = "The disk is full, so capture waits until you free some space."
    return trouble if call.library.presence.is_news(session, trouble) else ""


async def started(call: Call, request: HostStarted) -> Handover:
    handover = _greet(call, request)
    if not handover.connected and request.source not in ("subagent", "compact"):
        # A connection may have stayed behind with the ledger that is in doubt.
        old = call.library.relocator.in_doubt(call.root)
        if old and call.library.connections.serves(request.host, old):
            handover.notice = f"Aura is not connected here. {doubt(call)}"
    if not handover.connected or request.source == "subagent":
        return handover
    handover.context, awaiting = await _package(call, request)
    askers = call.library.app.all(lambda feature: feature.hidden_host_tools)
    hidden = await _contributions(askers, call, request)
    handover.hidden_tools = [name for names in hidden for name in names]
    if request.source != "compact":
        trouble = await _untold_trouble(call, request.session)
        waits = {0: "nothing awaits", 1: "1 item awaits"}.get(awaiting, f"{awaiting} items await")
        page = page_url(
            call.library.origin, str(call.root), f"session?id={conversation_id(request.session)}"
        )
        handover.notice = f"Aura: {waits} signing. {trouble}{' ' * bool(trouble)}Live: {page}"
    return handover


def _as_aura(call: Call) -> Call:
    """Aura hands over a personal note that the person queued, which no agent could read."""
    return Call(call.library, Author("aura", call.author.channel), str(call.folder))


async def _waiting(call: Call, conversation: str, *, at_once: bool) -> bool:
    def any_waits(view: View) -> bool:
        messages = queries.waiting_for(view, conversation)
        return any(is_urgent(message) or not at_once for message in messages)

    return await call.library.read(call.root, any_waits, personal=True)


async def prompted(call: Call, request: HostPrompted) -> Handover:
    follower, conversation = follower_of(call.library), conversation_id(request.session)
    handover = _greet(call, request)
    if not handover.connected:
        return handover
    if not request.at_once and (trouble := await _untold_trouble(call, request.session)):
        handover.notice = f"Aura: {trouble}"
    if request.if_connected and not call.library.connections.paused:
        follower.unlogged.setdefault((request.host, call.root), now_ms())
    if await _waiting(call, conversation, at_once=request.at_once):
        await follower.look_at_recent(call.root)  # So as not to repeat what the log confirms.
        take = partial(
            outbox.hand_over, call.library.app, conversation=conversation, at_once=request.at_once
        )
        if text := await _as_aura(call).write(take):
            handover.context = f"{text}\n{CONTEXT_MARK}"
    return handover


async def waits(call: Call, request: HostWaits) -> Woken:
    library, conversation = call.library, conversation_id(request.session)
    library.presence.note_waiting(conversation, request.pid)
    with suppress(TimeoutError):
        async with asyncio.timeout(WAIT_SECONDS):
            while not library.stopping.is_set():
                seen = library.revision(call.root)
                if await _waiting(call, conversation, at_once=True):
                    return Woken(ready=True)
                await library.wait_for_change(seen, call.root)
    return Woken(ready=False)


async def tool_call(call: Call, request: CallTool) -> ToolResult:
    if call.author.channel == "plugin" and call.library.connections.exclusion(call.root):
        raise Refused("excluded", "This workspace is excluded from Aura. Carry on without it.")
    return await call_tool(call, request.name, request.arguments, request.session)


HANDLERS: Handlers = {
    HostStarted: started,
    HostPrompted: prompted,
    HostWaits: waits,
    CallTool: tool_call,
}
