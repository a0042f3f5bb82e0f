"""What a host has already read in an exported block, and what in that block no longer holds."""

import asyncio
import re
from pathlib import Path

from aura.daemon.core import repository
from aura.daemon.core.call import Call
from aura.daemon.core.package import AlreadyRead, Item, Part, bullet, names_within
from aura.daemon.features.memory import branches, queries
from aura.daemon.features.memory.package import items_of
from aura.daemon.features.memory.relevance import catalogue_of
from aura.daemon.features.taste.handlers import both_scopes
from aura.daemon.features.taste.package import taste_text
from aura.daemon.hosts.known import HOSTS
from aura.daemon.ledger.view import View
from aura.schema.hosts import HostStarted
from aura.schema.known_hosts import KNOWN_HOSTS
from aura.schema.memory_block import items_in

STALE_NAMES_BYTES_MAX = 1200
TASTE_CHARS_MAX = 60

_KEY = re.compile(r"- \*\*(.+?)\*\*: ")
_ON_BRANCH = re.compile(r"\n +On branch .*\Z")


def _in_files(call: Call, request: HostStarted) -> dict[str, str]:
    """Return each item in the blocks that the host reads, with its file's name."""
    connected = (c.folder for c in call.library.connections.connected if c.host == request.host)
    own = Path(next(connected, None) or KNOWN_HOSTS[request.host].folder())
    folder = call.folder.resolve()
    files = HOSTS[request.host].context()(own).instructions(folder, repository.top_of(folder))
    return {_ON_BRANCH.sub("", item): path.name for path, text in files for item in items_in(text)}


def _memories(view: View, call: Call, keys: dict[str, str]) -> tuple[list[Item], list[str]]:
    """Return what holds under the items' keys, and the items that were signed here otherwise."""
    names, lapsed = set(keys.values()), queries.outside_their_dates(view)
    entries = catalogue_of(view, call.root).entries
    ids = [id for id, entry in entries.items() if entry.key in names and id not in lapsed]
    holding = items_of(view, call.folder, ids)
    held = {item.markdown for item in holding}
    # A key that was never signed here may be a teammate's, of which this ledger can say nothing.
    stale = [
        item
        for item, key in keys.items()
        if item not in held and any(m.memory.signed_seq for m in queries.with_key(view, key))
    ]
    away = set(queries.of_other_branches(view, branches.names_of(call.folder)))
    return [item for item in holding if item.id not in away], stale


async def already_read(call: Call, request: HostStarted) -> AlreadyRead:
    if not (items := await asyncio.to_thread(_in_files, call, request)):
        return AlreadyRead()
    keys = {item: named[1] for item in items if (named := _KEY.match(item))}
    holding, stale = await call.read(lambda view: _memories(view, call, keys))
    held = {item.markdown: item.id for item in holding if item.markdown in keys}
    changed = [item for item in holding if item.markdown not in keys]
    signed = "kind = 'taste' AND status IN ('active', 'paused', 'retired')"
    tastes = [each for each in await both_scopes(call, signed) if each.scope == "project"]
    active = {bullet(taste_text(each)): each.wording for each in tastes if each.status == "active"}
    held |= {item: id for item, id in active.items() if item in items}
    stale += [item for item in items if tastes and item not in keys and item not in held]
    lines = []
    if held:
        files = ", ".join(sorted({items[item] for item in held}))
        lines.append(f"Signed, and not repeated here as you have them from {files}: {len(held)}.")
    if stale:
        files = ", ".join(sorted({items[item] for item in stale}))
        names = (keys.get(item) or repr(item[2:TASTE_CHARS_MAX]) for item in stale)
        lines.append(
            f"Changed or retired since {files} was written, so go by this package or aura_state "
            f"instead ({len(stale)}): {names_within(names, STALE_NAMES_BYTES_MAX)}."
        )
    told = [*(Item("", bullet(line)) for line in lines), *changed]
    part = Part(6, "Beside your instruction files (signed)", told, "changes", "aura_state", 0, 0.5)
    return AlreadyRead(tuple(held.values()), [part])
