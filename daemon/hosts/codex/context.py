"""Codex's AGENTS.md files, and its memories, which one file holds for all projects."""

import re
import tomllib
from pathlib import Path
from typing import Any

from aura.daemon.hosts.context import Notes, OwnContext, as_text, bytes_of

_GROUP = re.compile(r"^# Task Group: *", re.MULTILINE)
_APPLIES_TO = re.compile(r"^applies_to: *cwd=([^;\n]+)", re.MULTILINE)
_NEXT_FOLDER = re.compile(r"(?:,| and| or| plus)+ +(?:cwd=)?(?=`?(?:/|\\\\|[A-Za-z]:\\))")
_UPDATED = re.compile(r"\bupdated_at=(\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d))")
_TASK = re.compile(r"Task \d")
_TASK_MARK = re.compile(r" ?\[Task \d+\]")


class CodexContext(OwnContext):
    instruction_names = ("AGENTS.override.md", "AGENTS.md")

    def _config(self) -> dict[str, Any]:
        try:
            return tomllib.loads(as_text(bytes_of(self.folder / "config.toml")))
        except (ValueError, RecursionError):  # `aura doctor` reports it.
            return {}

    def instruction_bytes_max(self) -> int:
        chosen = self._config().get("project_doc_max_bytes")
        return chosen if isinstance(chosen, int) else 32 << 10

    def note_files(self, root: Path) -> list[Path]:
        return [self.folder / "memories" / "MEMORY.md"]

    def notes(self, text: str) -> list[Notes]:
        found = []
        for group in _GROUP.split(text)[1:]:
            head, *sections = group.split("\n## ")
            named = _NEXT_FOLDER.split(where[1]) if (where := _APPLIES_TO.search(head)) else []
            folders = tuple(Path(name.strip("` ").removeprefix("\\\\?\\")) for name in named)
            # A section on a task only lists its logs and keywords.
            kept = "".join(f"\n## {each}" for each in sections if not _TASK.match(each))
            title = head.partition("\n")[0]
            said = f"# {title}\n{_TASK_MARK.sub('', kept)}"
            found.append(Notes(said, folders=folders, times=tuple(_UPDATED.findall(group))))
        return found

    def how_to_stop_notes(self, root: Path) -> str | None:
        features = self._config().get("features")
        is_on = isinstance(features, dict) and features.get("memories") is True
        return f"set features.memories = false in {self.folder / 'config.toml'}" if is_on else None
