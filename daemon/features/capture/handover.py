"""What hooks and plugins are told when a conversation starts, and with each prompt."""

import asyncio
import shutil
from contextlib import suppress
from functools import partial
from pathlib import Path

from aura.daemon.core.call import Call, Handlers
from aura.daemon.core.conversation_start import contributions, opening
from aura.daemon.core.dispatch import as_refusal
from aura.daemon.core.package import size_of
from aura.daemon.core.pages import page_url
from aura.daemon.core.presence import WAIT_SECONDS
from aura.daemon.core.tools import INSTRUCTIONS, call_tool, tools_for
from aura.daemon.core.updates import update_for
from aura.daemon.features.capture.connections import notices
from aura.daemon.features.capture.following import follower_of
from aura.daemon.features.capture.workspaces import doubt
from aura.daemon.features.outbox import messages as outbox
from aura.daemon.features.outbox import queries
from aura.daemon.features.outbox.rules import HANDOVER_BYTES_MAX, is_urgent
from aura.daemon.hosts.known import HOSTS
from aura.daemon.ledger.batch import Author
from aura.daemon.ledger.view import View
from aura.schema.errors import Refused
from aura.schema.events import conversation_id
from aura.schema.hosts import (
    UPDATE_COMMAND,
    CallTool,
    Handover,
    HostPrompted,
    HostStarted,
    HostWaits,
    ToolResult,
    Woken,
)
from aura.schema.known_hosts import KNOWN_HOSTS
from aura.schema.sessions import CONTEXT_MARK
from aura.schema.times import now_ms

DISK_FREE_BYTES_MIN = 1 << 20


def _own_session(request: HostStarted | HostPrompted) -> str:
    if request.agent:
        pattern = KNOWN_HOSTS[request.host].subagent_session
        return pattern.format(parent=request.session, agent=request.agent)
    return request.session


def _greet(call: Call, request: HostStarted | HostPrompted) -> Handover:
    follower = follower_of(call.library)
    host = request.host if request.if_connected else None
    handover = Handover(connected=call.library.connections.serves(host, call.root))
    session = _own_session(request)
    call.library.presence.folders[session] = str(call.root)
    if request.log and "\0" not in request.log:
        follower.look_at([Path(request.log).resolve()])
    if request.pid and not request.agent and KNOWN_HOSTS[request.host].session_by_process:
        call.library.presence.note_hook(request.pid, request.session)
    if handover.connected and KNOWN_HOSTS[request.host].has_plugin:
        handover.tools, handover.instructions = tools_for(call, session), INSTRUCTIONS
        handover.forwards_reasoning = not call.library.connections.paused
    return handover


async def _update(call: Call, request: HostStarted | HostPrompted, messages: str = "") -> str:
    """Return the messages, followed by the memory for this prompt or for a new subagent."""
    session, is_start = _own_session(request), isinstance(request, HostStarted)
    parent, room = request.agent and request.session, HANDOVER_BYTES_MAX - size_of(messages)
    try:
        memory = await update_for(call, session, parent, request.prompt, room, is_start=is_start)
    except Exception as error:
        if not messages:
            raise
        as_refusal(error)  # The messages have left the outbox, and must still arrive.
        memory = ""
    return "\n".join(filter(None, (messages, memory, CONTEXT_MARK))) if messages or memory else ""


def _lacks_hooks(call: Call, request: HostStarted) -> bool:
    folders = (c.folder for c in call.library.connections.connected if c.host == request.host)
    setup = HOSTS[request.host].setup()
    with suppress(Refused):  # `aura doctor` reports settings that cannot be read.
        return any(setup(call.library.home, folder).missing_hooks() for folder in folders)
    return False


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
    if not handover.connected or (request.source == "subagent" and not request.agent):
        return handover
    if request.agent:
        await follower_of(call.library).look_at_recent(call.root)  # The log may hold its errand.
        handover.context = await _update(call, request)
        return handover
    packaged = await opening(call, request)
    handover.context, awaiting = packaged.markdown, packaged.awaiting
    askers = call.library.app.all(lambda feature: feature.hidden_host_tools)
    hidden = await contributions(askers, call, request)
    handover.hidden_tools = [name for names in hidden for name in names]
    if request.source != "compact":
        trouble = await _untold_trouble(call, request.session)
        if request.if_connected and await asyncio.to_thread(_lacks_hooks, call, request):
            trouble = f"{trouble} Some hooks are missing until you run `{UPDATE_COMMAND}`.".strip()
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
    if request.agent:
        handover.context = await _update(call, request)
        return handover
    if not request.at_once and (trouble := await _untold_trouble(call, request.session)):
        handover.notice = f"Aura: {trouble}"
    if request.if_connected and not call.library.connections.paused:
        follower.unlogged.setdefault((request.host, call.root), now_ms())
    messages = ""
    if await _waiting(call, conversation, at_once=request.at_once):
        await follower.look_at_recent(call.root)  # So as not to repeat what the log confirms.
        take = partial(
            outbox.hand_over, call.library.app, conversation=conversation, at_once=request.at_once
        )
        messages = await _as_aura(call).write(take)
    if messages or not request.at_once:
        handover.context = await _update(call, request, messages)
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
