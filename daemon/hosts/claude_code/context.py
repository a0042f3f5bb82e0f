"""Claude Code's CLAUDE.md files with their imports, and its auto memory."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import json

from aura.daemon.hosts.context import Notes, OwnContext, as_text, bytes_of, down_to

IMPORT_HOPS_MAX = 4
FILES_MAX = 100
SLUG_CHARS_MAX = 200

_NOT_PROSE = re.compile(r"^ *(```|~~~).*?(?:^ *\1|\Z)|`[^`\n]*`|<!--.*?(?:-->|\Z)", re.S | re.M)
_IMPORT = re.compile(r"(?<!\S)@(\S{1,300})")
_FRONT_MATTER = re.compile(r"\s*--- *\n(.*?)\n--- *(?:\n|\Z)", re.DOTALL)
_NAME = re.compile(r"^name: *(.+)", re.MULTILINE)
# MEMORY.md mostly points at the other files, whose notes would otherwise come twice.
_POINTER = re.compile(r"^ *[-*] +\[[^\]\n]*\]\([^):\n]+\.md\).*\n?", re.MULTILINE)


def _setting(files: list[Path], name: str) -> Any:
    for path in files:
        with suppress(ValueError, RecursionError):  # `aura doctor` reports unreadable settings.
            if name in (settings := json.decode(as_text(bytes_of(path)), type=dict)):
                return settings[name]
    return None


class ClaudeContext(OwnContext):
    instruction_names = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")

    def instructions(self, folder: Path, top: Path) -> Iterator[tuple[Path, str]]:
        paths = [each / name for each in down_to(folder, top) for name in self.instruction_names]
        seen: set[Path] = set()
        for _ in range(IMPORT_HOPS_MAX + 1):
            imports: list[Path] = []
            for path in paths[:FILES_MAX]:
                if not (text := as_text(bytes_of(path))) or (whole := path.resolve()) in seen:
                    continue
                # It asks the person before it reads outside the project, and may have been refused.
                if whole.is_relative_to(top):
                    seen.add(whole)
                    yield path, text
                    named = _IMPORT.findall(_NOT_PROSE.sub(" ", text))
                    imports += [path.parent / name for name in named]
            paths = imports

    def _notes_folder(self, root: Path) -> Path:
        # A folder that the user's own settings name serves every project, so it is no project's.
        chosen = _setting([root / ".claude" / "settings.local.json"], "autoMemoryDirectory")
        if isinstance(chosen, str) and bytes_of(Path(chosen).expanduser() / "MEMORY.md"):
            return Path(chosen).expanduser()
        slug, projects = re.sub("[^A-Za-z0-9]", "-", str(root)), self.folder / "projects"
        is_cut = len(slug) > SLUG_CHARS_MAX  # Then it ends in a hash.
        hashed = list(projects.glob(f"{slug[:SLUG_CHARS_MAX]}-*")) if is_cut else []
        return (hashed[0] if len(hashed) == 1 else projects / slug) / "memory"

    def note_files(self, root: Path) -> list[Path]:
        return sorted(self._notes_folder(root).glob("*.md"))

    def notes(self, text: str) -> list[Notes]:
        if (front := _FRONT_MATTER.match(text)) and (name := _NAME.search(front[1])):
            return [Notes(text[front.end() :], name[1].strip("\"' "))]
        return [Notes(_POINTER.sub("", text))]

    def how_to_stop_notes(self, root: Path) -> str | None:
        own = self.folder / "settings.json"
        files = [root / ".claude" / "settings.local.json", root / ".claude" / "settings.json", own]
        variable, variables = "CLAUDE_CODE_DISABLE_AUTO_MEMORY", _setting(files, "env")
        is_set = isinstance(variables, dict) and variable in variables
        if str((variables if is_set else os.environ).get(variable)).lower() in ("1", "true"):
            return None
        is_off = _setting(files, "autoMemoryEnabled") is False
        return None if is_off else f'set "autoMemoryEnabled": false in {own}'
