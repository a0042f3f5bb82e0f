"""The workbench's folders, mentions and services."""

import asyncio
import json
import os
from pathlib import Path

from aura.daemon.core import repository
from aura.daemon.core.call import Call, Handlers
from aura.daemon.features.files.handlers import boundary_of
from aura.daemon.features.files.paths import explained
from aura.daemon.features.index.documents import TRAIT_BITS, facet
from aura.daemon.features.index.postings import Filters, Index
from aura.daemon.features.index.query import all_of, any_of, tokens_of
from aura.daemon.features.index.words import split
from aura.daemon.features.outbox import messages as outbox
from aura.daemon.features.outbox import queries as messages
from aura.daemon.features.workbench import folders, git_history, services, tool_calls
from aura.daemon.ledger.batch import Batch
from aura.daemon.ledger.view import View
from aura.schema.errors import Refused
from aura.schema.operations import AnyRequest
from aura.schema.outbox import Sent
from aura.schema.workbench import (
    FOLDER_ENTRIES_MAX,
    MENTIONS_WAITING_MAX,
    FileCalls,
    Folder,
    ListFileCalls,
    ListFolder,
    ListServices,
    MentionPath,
    Services,
    StopServices,
    ToolCall,
)


def existing(call: Call, given: str) -> tuple[Path, str]:
    """Return a path inside the workspace, and its name there, which is empty for the top."""
    boundary = boundary_of(call)
    path = boundary.confine(given)
    with explained(given, "read"):
        if not path.exists():
            raise Refused("not_found", f"There is no {given} in {boundary.top}. It may have moved.")
    return path, "" if path == boundary.top else boundary.name_of(path)


async def list_folder(call: Call, request: ListFolder) -> Folder:
    path, name = existing(call, request.path)
    with explained(path, "read"):
        entries = await asyncio.to_thread(folders.entries, path, request.matching.strip())
    entries = [entry for entry in entries if entry.name != ".git"]
    return Folder(path=name, entries=entries[:FOLDER_ENTRIES_MAX], total=len(entries))


def _mention_text(path: Path, request: MentionPath) -> str:
    # The path is absolute because the agent may be in a subfolder, and quoted because it can be any
    # text.
    text = f"The user points to the {'folder' if path.is_dir() else 'file'} "
    text += json.dumps(str(path), ensure_ascii=False)
    if lines := sorted({*filter(None, (request.first_line, request.last_line))}):
        text += f", line{'s' * (len(lines) > 1)} {'-'.join(map(str, lines))}"
    return f"{text}."


def _require_line(path: Path, name: str, line: int) -> None:
    with explained(name, "read"):
        count = folders.count_lines(path, line) if path.is_file() else 0
    if line > count:
        raise Refused("bad_range", f"{name} ends at line {count}, so it has no line {line}.")


async def mention(call: Call, request: MentionPath) -> Sent:
    path, name = existing(call, request.path)
    if line := max(request.first_line or 0, request.last_line or 0):
        await asyncio.to_thread(_require_line, path, name, line)
    text = _mention_text(path, request)

    def decide(batch: Batch) -> Sent:
        waiting = [each for each in messages.waiting(batch.view) if each.purpose == "mention"]
        for each in waiting:
            if (each.state, each.conversation, each.text) == ("queued", request.conversation, text):
                return Sent(id=each.id, status="queued")
        if len(waiting) >= MENTIONS_WAITING_MAX:
            message = f"{MENTIONS_WAITING_MAX} mentions are waiting. Send a prompt, or cancel some."
            raise Refused("outbox_full", message)
        id = outbox.queue(batch, request.conversation, text, purpose="mention")
        return Sent(id=id, status="queued")

    return await call.write(decide, repeated=lambda first: Sent(id=first.id, status="queued"))


async def file_calls(call: Call, request: ListFileCalls) -> FileCalls:
    top = repository.top_of(call.folder)
    file = Path(os.path.normpath(call.folder.resolve() / request.path))
    if not file.is_relative_to(top):
        return FileCalls(calls=[])
    place = tool_calls.Place(top, file.relative_to(top))
    if request.commit:
        tree, time_ms = await asyncio.to_thread(git_history.origin_of, top, request.commit)
        place = tool_calls.Place(tree, place.name, time_ms)

    def read(view: View) -> list[ToolCall]:
        words = all_of([facet("kind", "tool_call"), *tokens_of(split(file.name))])
        reading = any_of(facet("tool", tool) for tool in tool_calls.READING_TOOLS)
        index = Index(view.db, view.last_seq(), Filters(excluded=(reading,)))
        rows = index.newest(words, tool_calls.CALLS_SEARCHED_MAX)
        return tool_calls.calls_that_changed(view, place, [row >> TRAIT_BITS for row in rows])

    return FileCalls(calls=await call.read(read))


async def _services(call: Call) -> list[services.Traced]:
    listeners = await asyncio.to_thread(services.listeners)
    return await call.read(lambda view: services.traced(view, listeners))


async def list_services(call: Call, request: AnyRequest) -> Services:
    return Services(services=[each.service for each in await _services(call)])


async def stop_services(call: Call, request: StopServices) -> Services:
    traced = {(each.service.pid, each.service.started_ms): each for each in await _services(call)}
    if not (wanted := [traced[key] for key in request.services if key in traced]):
        raise Refused(
            "not_a_service",
            f"Process {request.services[0][0]} has ended, or is not one that an agent started "
            "here. Nothing was stopped.",
        )
    await asyncio.to_thread(services.stop, wanted, list(traced.values()))
    return await list_services(call, request)


HANDLERS: Handlers = {
    ListFolder: list_folder,
    MentionPath: mention,
    ListFileCalls: file_calls,
    ListServices: list_services,
    StopServices: stop_services,
}
