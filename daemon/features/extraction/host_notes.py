"""Turns the notes that hosts save for themselves into candidates, by the Markdown import."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from aura.daemon.core.background import in_background
from aura.daemon.core.call import Call, Handlers
from aura.daemon.core.library import Library
from aura.daemon.core.workspace_moves import Move
from aura.daemon.features.extraction.forgotten_notes import (
    governs,
    mark_of,
    note_imported,
    without_erased,
)
from aura.daemon.features.extraction.markdown_import import check_size, import_markdown, import_text
from aura.daemon.features.memory.wording import cleaned
from aura.daemon.hosts.context import Notes, OwnContext, as_text, bytes_of
from aura.daemon.hosts.known import HOSTS
from aura.daemon.ledger.batch import Author
from aura.daemon.ledger.redact import mask
from aura.schema.connections import EVERYWHERE
from aura.schema.errors import Refused
from aura.schema.extraction import (
    Extracted,
    ImportMarkdown,
    InstructionsText,
)
from aura.schema.known_hosts import KNOWN_HOSTS, HostName
from aura.schema.stored import load_state, save_state
from aura.schema.times import now_ms, parse_time

log = logging.getLogger("aura")

LOOK_SECONDS = 2
PLACES_PER_LOOK = 12


class Place(NamedTuple):
    """One host's notes on one workspace."""

    host: HostName
    folder: str
    root: Path

    @property
    def name(self) -> str:
        return f"{self.host} {self.folder} {self.root}"

    @property
    def context(self) -> OwnContext:
        return HOSTS[self.host].context()(Path(self.folder))


class Seen(Struct):
    """A file as it was last looked at. Its lines are kept as short digests."""

    written_ms: int = 0
    lines: set[str] = set()
    withheld: set[str] = set()  # The lines that were written while capture was off.


State = dict[str, dict[str, Seen]]  # By place, then by file.


def _state_file(library: Library) -> Path:
    return library.home.root / "host_notes.json"


@cache
def _state(library: Library) -> State:
    return load_state(_state_file(library), State)


def _files(place: Place) -> Iterator[tuple[Path, int]]:
    with suppress(OSError, RuntimeError, ValueError):  # A setting may name any folder.
        for path in place.context.note_files(place.root):
            with suppress(OSError):
                yield path, path.stat().st_mtime_ns // 1_000_000


def _was_off(library: Library, root: Path, ms: int) -> bool:
    return any(gap.covers(root) and gap.meets(ms, ms) for gap in library.connections.gaps)


def _belongs(library: Library, root: Path, notes: Notes) -> bool:
    if notes.folders is None:
        return True
    try:
        folders = [each.resolve() for each in notes.folders if each.is_absolute()]
        roots = [library.relocator.registry.filed_under(each) for each in folders]
        times = [parse_time(time) for time in notes.times]
    except (OSError, RuntimeError, ValueError, Refused):  # A model wrote these.
        return False
    is_excluded = any(map(library.connections.exclusion, (*folders, *roots)))
    return roots[:1] == [root] and not (
        is_excluded or any(_was_off(library, root, ms) for ms in times)
    )


def _read(library: Library, place: Place, path: Path, ms: int, before: Seen) -> tuple[Notes, Seen]:
    """Return a file's notes on the workspace, without what was written while capture was off."""
    found = place.context.notes(as_text(bytes_of(path)))
    own = [each for each in found if _belongs(library, place.root, each)]
    text, name = "\n\n".join(each.text for each in own), own[0].name if own else ""
    lines = [(line, mark_of(line)) for line in text.split("\n")]
    marks = {mark for line, mark in lines if line.strip()}
    seen = Seen(ms, marks, before.withheld & marks)
    if _was_off(library, place.root, ms):
        seen.withheld |= marks - before.lines
    if seen.withheld and (name or seen.withheld == marks):
        return Notes(""), seen
    kept = (line for line, mark in lines if mark not in seen.withheld or governs(line))
    return Notes("\n".join(kept), name), seen


async def _import(call: Call, place: Place, path: Path, notes: Notes, preview: bool) -> Extracted:
    check_size(path, len(notes.text.encode()))
    text, name = await asyncio.to_thread(lambda: (mask(cleaned(notes.text)), mask(notes.name)))
    kept = await without_erased(call, path.as_posix(), text, is_one_note=bool(name))
    file = InstructionsText(f"{KNOWN_HOSTS[place.host].title} notes", kept, path.as_posix())
    agent = Call(call.library, Author("agent", "import"), str(call.folder))
    found = Extracted(candidates=[], created=0, scanned=0, known=0, notes=[])
    if kept.strip():
        found = await import_text(agent, file, preview=preview, note_name=name)
    if not preview:
        note_imported(call, file.path, text, kept if found.created else "")
    return found


def _host_folders(library: Library) -> list[tuple[HostName, str]]:
    """Return each connected host's folder, and each known host's usual one."""
    folders = [(each.host, each.folder) for each in library.connections.connected]
    folders += [(host, str(basics.folder())) for host, basics in KNOWN_HOSTS.items()]
    return list(dict.fromkeys(folders))


async def import_file_or_notes(call: Call, request: ImportMarkdown) -> Extracted:
    if not request.notes_of:
        return await import_markdown(call, request)
    library, reply = call.library, Extracted(candidates=[], created=0, scanned=0, known=0, notes=[])
    if gap := library.connections.exclusion(call.root):
        raise Refused(
            "excluded", f"{gap.scope} is excluded. Run `aura workspace include` there first."
        )
    state = _state(library)
    places = (Place(*each, call.root) for each in _host_folders(library))
    for place in (place for place in places if place.host in request.notes_of):
        for path, ms in await asyncio.to_thread(list, _files(place)):
            before = state.get(place.name, {}).get(str(path), Seen())
            notes, seen = await asyncio.to_thread(_read, library, place, path, ms, before)
            if seen.withheld:
                reply.notes.append(f"Left out what was written to {path} while capture was off.")
            try:
                found = notes.text and await _import(call, place, path, notes, request.preview)
            except Refused as refusal:
                reply.notes.append(refusal.message)
                continue
            if found:
                reply.candidates += found.candidates
                reply.notes += found.notes
                reply.created += found.created
                reply.scanned += found.scanned
                reply.known += found.known
    return reply


def _places(library: Library) -> list[Place]:
    connections = library.connections
    named = {Path(s) for each in connections.connected for s in each.scopes if s != EVERYWHERE}
    roots = sorted({*named, *library.links.roots()}) if connections.connected else []
    return [
        Place(each.host, each.folder, root) for root in roots for each in connections.serving(root)
    ]


async def _look(library: Library, place: Place, state: State, new_since_ms: int) -> bool:
    """Import the files that changed, and tell whether `state` did. At first, old ones are left."""
    is_first, files = place.name not in state, state.setdefault(place.name, {})
    changed = is_first
    for path, ms in await asyncio.to_thread(list, _files(place)):
        if (before := files.get(str(path), Seen())).written_ms == ms:
            continue
        notes, seen = await asyncio.to_thread(_read, library, place, path, ms, before)
        is_due = seen.lines != before.lines and not (is_first and ms < new_since_ms)
        if is_due and not _was_off(library, place.root, ms):
            if library.connections.paused or library.connections.exclusion(place.root):
                continue  # It was written just before, and waits until capture is on again.
            try:
                if notes.text:
                    call = Call(library, Author("agent", "follow"), str(place.root))
                    await _import(call, place, path, notes, preview=False)
            except Refused as refusal:
                log.warning("The notes in %s were not imported: %s", path, refusal.code)
        files[str(path)], changed = seen, True
    return changed


def _drop_unfollowed(state: State, places: list[Place]) -> bool:
    """Tell whether any place was dropped. One with withheld lines stays, so that they stay out."""
    unfollowed = state.keys() - {place.name for place in places}
    dropped = [n for n in unfollowed if not any(seen.withheld for seen in state[n].values())]
    for name in dropped:
        del state[name]
    return bool(dropped)


async def _follow(library: Library) -> None:
    last_round_ms = now_ms()
    while True:
        began_ms, places = now_ms(), _places(library)
        try:
            changed = _drop_unfollowed(state := _state(library), places)
            for number, place in enumerate(places, 1):
                changed |= await _look(library, place, state, last_round_ms)
                await asyncio.sleep(0 if number % PLACES_PER_LOOK else LOOK_SECONDS)
            if changed:
                await asyncio.to_thread(save_state, _state_file(library), state)
        except Exception:
            log.exception("Could not follow the hosts' own notes")
            await asyncio.sleep(30 * LOOK_SECONDS)
        last_round_ms = began_ms
        await asyncio.sleep(LOOK_SECONDS)


def service(library: Library) -> AbstractAsyncContextManager[None]:
    return in_background(_follow(library))


def on_moved(library: Library, move: Move) -> None:
    state = _state(library)
    for host, folder in _host_folders(library):
        if old := state.get(Place(host, folder, move.old).name):
            files = state.setdefault(Place(host, folder, move.new).name, {})
            for path, seen in old.items():
                files.setdefault(path, seen).withheld |= seen.withheld
            save_state(_state_file(library), state)


HANDLERS: Handlers = {ImportMarkdown: import_file_or_notes}
