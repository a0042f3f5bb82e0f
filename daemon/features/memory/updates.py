"""Memory for a running conversation: what has changed, and what bears on its prompt."""

from collections.abc import Iterator
from pathlib import Path

from aura.daemon.core import repository, told
from aura.daemon.core.call import Call
from aura.daemon.core.recent import Recent
from aura.daemon.core.updates import Change, Turn, Update
from aura.daemon.features.meaning.queries import Meanings
from aura.daemon.features.memory import branches, queries, relevance
from aura.daemon.features.memory.package import items_of
from aura.daemon.hosts.known import tool_kind
from aura.daemon.hosts.targets import targets_of
from aura.daemon.ledger.view import View
from aura.schema.events import Event
from aura.schema.hosts import PROMPT_CHARS_MAX
from aura.schema.sessions import EntryBody, EntryCaptured
from aura.schema.times import now_ms

CALLS_READ_MAX = 150
ERRAND_CALLS_MAX = 3  # The parent may have gone on to wait for its subagent.
COMMAND_CHARS_MAX = 20_000
CANDIDATES_MAX = 12
CHANGES_WORDED_MAX = 200

# By conversation, the memories that bore on its latest prompt. Its subagents start with them.
_called_for: Recent[str, list[str]] = Recent()


def _latest(view: View, conversation: str, kind: str, limit: int) -> list[Event]:
    where = "e.conversation = ? AND +e.type = ? AND json_extract(e.facts, '$.kind') = ?"
    values = (bytes.fromhex(conversation), EntryCaptured.event_type, kind)
    return view.select(where, values, limit=limit, newest_first=True)


def _touched(view: View, conversation: str, folder: Path) -> set[str]:
    """Return the files that a conversation's latest calls name, from the top of its tree."""
    found: set[str] = set()
    for event in _latest(view, conversation, "tool_call", CALLS_READ_MAX):
        if (body := event.body_as(EntryBody)) and not getattr(event.facts, "echo", False):
            targets = targets_of(body.arguments)
            found.update(path.replace("\\", "/") for path in targets.paths)
            found |= relevance.paths_in(targets.command[:COMMAND_CHARS_MAX])
    top = f"{repository.top_of(folder).as_posix()}/"
    return {path.removeprefix(top) for path in found}


def _errand(view: View, parent: str) -> str:
    """Return what a subagent was probably asked, for the hosts whose hook does not say."""
    for event in _latest(view, parent, "tool_call", ERRAND_CALLS_MAX):
        facts, body = event.facts, event.body_as(EntryBody)
        host = facts.host if isinstance(facts, EntryCaptured) else None
        if host and body and tool_kind(host, body.tool) == "delegate":
            return body.content()[:PROMPT_CHARS_MAX]
    return ""


def _changes(view: View, call: Call, turn: Turn, usable: dict[str, None]) -> Iterator[Change]:
    held, now = turn.told.ids, now_ms()
    replaced = {}
    for old in queries.among(view, sorted(held - usable.keys())):
        if old.holds_at(now):
            continue  # A note of a branch that the conversation has left.
        key = queries.text_of(view.get(old.id)).key
        if (new := queries.current(view, old.subject)) and new.id in usable:
            if new.id not in held:
                replaced[new.id] = old.id
        elif any(each.status == "disputed" for each in queries.of_subject(view, old.subject)):
            yield Change(f"- Disputed, so do not rely on it: **{key}**", key, withdraws=old.id)
        elif key:
            yield Change(f"- Retired, so no longer holds: **{key}**", key, withdraws=old.id)
        else:
            line = "- A memory that you were told was erased. aura_state lists what still holds."
            yield Change(line, withdraws=old.id)
    seq, ms = turn.told.seq, turn.told.ms
    fresh = set() if seq is None or ms is None else queries.in_force_since(view, seq, ms)
    groups = (queries.pinned_ids(view), replaced, fresh)
    ids = list(dict.fromkeys(id for ids in groups for id in usable if id in ids and id not in held))
    for item in items_of(view, call.folder, ids[:CHANGES_WORDED_MAX]):
        label = "Replaced, and now reads: " if item.id in replaced else "Signed: "
        line = item.markdown if seq is None else f"- {label}{item.markdown[2:]}"
        yield Change(line, item.name, item.id, replaced.get(item.id))
    yield from (Change(None) for _ in ids[CHANGES_WORDED_MAX:])


def _update(view: View, call: Call, turn: Turn) -> Update:
    catalogue = relevance.catalogue_of(view, call.root)
    if not (catalogue.entries or turn.told.ids):
        return Update()
    elsewhere = queries.of_other_branches(view, branches.names_of(call.folder))
    barred = queries.outside_their_dates(view).union(elsewhere)
    usable = dict.fromkeys(id for id in catalogue.entries if id not in barred)
    parent = turn.parent if turn.is_start else None
    files = _touched(view, parent or turn.conversation, call.folder) if catalogue.by_path else ()
    asked = turn.prompt or (_errand(view, parent) if parent else "")
    ids = relevance.bearing_on(catalogue, Meanings(call.library, view), asked, files)
    if parent:
        ids += [*_called_for.get(parent, ()), *told.told_to(view, parent).uses]
    elif ids:  # A prompt such as "go ahead" leaves the topic as it was.
        _called_for[turn.conversation] = ids[:CANDIDATES_MAX]
    untold = [id for id in dict.fromkeys(ids) if id in usable and id not in turn.told.ids]
    relevant = items_of(view, call.folder, untold[:CANDIDATES_MAX])
    return Update(list(_changes(view, call, turn, usable)), relevant)


async def update_section(call: Call, turn: Turn) -> Update:
    return await call.read(lambda view: _update(view, call, turn))
