"""Keeps what the person has erased from coming back out of a host's file of notes.

A file in Aura's home has short digests of the lines that were imported and are still in their
file. Such a line was erased if no import of that file holds it now, or if its candidate was erased.
"""

import re
from pathlib import Path

from aura.daemon.core.call import Call
from aura.daemon.core.library import Library
from aura.daemon.core.workspace_moves import Move
from aura.daemon.features.memory.queries import proposal
from aura.daemon.features.memory.wording import digest
from aura.daemon.ledger.view import View
from aura.schema.extraction import InstructionsImported, InstructionsText
from aura.schema.memory import MemoryProposed
from aura.schema.stored import load_state, save_state

MARK_CHARS = 8
_Imported = dict[str, dict[str, set[str]]]  # By workspace, then by file.


def mark_of(line: str) -> str:
    return digest(line)[:MARK_CHARS]


def marks_in(text: str) -> set[str]:
    return {mark_of(line) for line in text.split("\n") if line.strip()}


def governs(line: str) -> bool:
    """Tell whether this is a heading or a label. Without "Never:" the lines below are reversed."""
    return line[:1] == "#" or line.rstrip(" *").endswith((":", "："))


def _state_file(library: Library) -> Path:
    return library.home.root / "imported_notes.json"


def _erased(view: View, path: str, imported: set[str]) -> set[str]:
    versions = {
        event.id: body.text
        for event in view.every("e.type = ?", [InstructionsImported.event_type])
        if (body := event.body_as(InstructionsText)) and body.path == path
    }
    erased = imported.difference(*map(marks_in, versions.values()))
    for event in view.every("e.type = ? AND b.data IS NULL", [MemoryProposed.event_type]):
        for source in proposal(event).sources[:1]:
            if (text := versions.get(source.id)) and source.end:
                start = text.rfind("\n", 0, source.start) + 1
                rest = text[source.end - 1 :].partition("\n")[0]
                erased |= marks_in(text[start : source.end - 1] + rest)
    return erased


async def without_erased(call: Call, path: str, text: str, *, is_one_note: bool) -> str:
    state = load_state(_state_file(call.library), _Imported)
    imported = state.get(str(call.root), {}).get(path, set())
    erased = marks_in(text) & await call.read(lambda view: _erased(view, path, imported))
    if erased and is_one_note:
        return ""
    kept, lead_ins = list[str](), list[str]()
    for line in text.split("\n"):
        if mark_of(line) not in erased:
            kept += [*lead_ins, line] if line.strip() else [line]
            lead_ins = [] if line.strip() else lead_ins
        elif governs(line):  # New lines below it must show that a part of them is missing.
            lead_ins = [f"{level[0]} (erased)" if (level := re.match("#+", line)) else "(erased):"]
    return "\n".join(kept)


def note_imported(call: Call, path: str, text: str, stored: str) -> None:
    """Take note of the lines that went into the ledger, and drop those that left the file."""
    state = load_state(_state_file(call.library), _Imported)
    files = state.setdefault(str(call.root), {})
    before = files.get(path, set())
    files[path] = (before | marks_in(stored)) & marks_in(text)
    if files[path] != before:
        save_state(_state_file(call.library), state)


def on_moved(library: Library, move: Move) -> None:
    """The old folder keeps its digests, since a host may give its notes to the next project."""
    state = load_state(_state_file(library), _Imported)
    if old := state.get(str(move.old)):
        files = state.setdefault(str(move.new), {})
        files |= {path: marks | files.get(path, set()) for path, marks in old.items()}
        save_state(_state_file(library), state)
