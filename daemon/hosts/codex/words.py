"""The person's words in Codex's messages, and the names that they gave their threads."""

import re
from functools import lru_cache
from pathlib import Path
from typing import Any

from aura.daemon.hosts.content import text_of
from aura.daemon.hosts.records import Record, array, obj, parsed, string
from aura.daemon.hosts.speakers import Split, split

STORES = ("sessions", "archived_sessions")

_CONTEXT = re.compile(r"\s*# (?:Context from my IDE setup|Files (?:mentioned|pasted) by the user):")
_REQUEST = re.compile(r"^## My request(?: for \w+)?:", re.MULTILINE)


def split_request(text: str) -> Split:
    """The editor's context and attached files come first. They may quote the request's heading."""
    if text.lstrip().startswith(("# ", "<")) and (headings := list(_REQUEST.finditer(text))):
        end = headings[-1].end()
        words, added, _ = split(text[end:].strip())
        return Split(words, f"{text[:end]}\n{added}".strip(), "editor")
    return Split("", text, "editor") if _CONTEXT.match(text) else split(text)


def answers_in(output: Any) -> list[str]:
    """Return the answers in the output of `request_user_input`."""
    questions = obj(obj(parsed(text_of(output))).get("answers")).values()
    answers = (answer for each in questions for answer in array(obj(each).get("answers")))
    return [string(each).removeprefix("user_note: ") for each in answers]


def home_of(log: Path) -> Path | None:
    return next((folder.parent for folder in log.resolve().parents if folder.name in STORES), None)


def naming_of(home: Path, thread: str) -> Record:
    """Return the latest line about a thread in Codex's index of names."""
    index = home / "session_index.jsonl"
    try:
        status = index.stat()
        return _namings(index, status.st_mtime_ns, status.st_size).get(thread, {})
    except OSError:
        return {}


@lru_cache(maxsize=1)
def _namings(index: Path, *stamp: int) -> dict[str, Record]:
    text = index.read_text(encoding="utf-8-sig", errors="replace") if index.is_file() else ""
    records = (obj(parsed(line)) for line in text.split("\n"))
    return {string(record.get("id")): record for record in records}
