"""The workbench's button in the header, and what each of its panes shows."""

import asyncio
import re
from hashlib import blake2b
from typing import Any

from msgspec import ValidationError, convert

from aura.daemon.core.pages import Load, Slot, Visit
from aura.daemon.features.todos.pages import load_todos
from aura.daemon.features.workbench import git_graph, git_handlers
from aura.daemon.features.workbench.handlers import existing
from aura.daemon.features.workbench.previews import preview
from aura.daemon.features.workbench.sounds import recent_cues
from aura.schema.errors import Refused
from aura.schema.git import (
    COMMITS_LISTED_MAX,
    COMMITS_PER_PAGE,
    GitBranches,
    GitDiff,
    GitLog,
    GitShow,
    GitStatus,
)
from aura.schema.operations import AnyRequest
from aura.schema.outbox import ListOutbox
from aura.schema.terminals import ListTerminals
from aura.schema.times import now_ms
from aura.schema.workbench import ListFileCalls, ListFolder, ListServices

Context = dict[str, Any]


async def _asked(visit: Visit, kind: type[AnyRequest], *names: str) -> Any:
    """Perform an operation whose fields come from the address, and so need checking."""
    fields = {name: visit.parameters[name] for name in names if visit.parameters.get(name)}
    try:
        return await visit.perform(convert(fields, kind))
    except ValidationError as error:
        raise Refused("bad_request", f"That link is malformed: {error}. Go back.") from error


def _fingerprint(*parts: object) -> str:
    """Return an id for a large element, so that the page replaces it only when it changes."""
    return blake2b(repr(parts).encode(errors="replace"), digest_size=8).hexdigest()


async def _files(visit: Visit) -> Context:
    asked = visit.parameters
    path, name = existing(visit.call, asked.get("path", ""))
    shown: Context = {"path": name, "top": visit.call.folder.name, "folder": None, "file": None}
    if path.is_dir():
        folder = await _asked(visit, ListFolder, "path", "matching")
        shown |= {"folder": folder, "content_id": _fingerprint(folder)}
    else:
        encoding = asked.get("encoding") or None
        file = await asyncio.to_thread(preview, path, name, asked.get("mode", ""), encoding)
        version = file["document"] and file["document"].text.version
        content_id = _fingerprint(name, file["kind"], file["changed_ns"], version, encoding)
        shown |= {"file": file, "content_id": content_id}
    return shown | {"outbox": await visit.perform(ListOutbox())}


def _readable(patch: str) -> Context:
    """Return a diff's hunks, and what they alone would not show: modes and line endings."""
    header, at, hunks = patch.partition("\n@@")
    hunks = at[1:] + hunks
    lines = [line for line in hunks.split("\n") if line.startswith(("+", "-", " "))]
    has_mixed_endings = len({line.endswith("\r") for line in lines}) > 1
    hunks = hunks if has_mixed_endings else hunks.replace("\r\n", "\n")
    return {
        "hunks": hunks.replace("\r", "^M"),
        "has_mixed_endings": has_mixed_endings,
        "header": dict(re.findall(r"(?m)^(old mode|new mode|rename from|Binary) (.*)", header)),
    }


async def _git(visit: Visit) -> Context:
    asked = visit.parameters
    top = git_handlers.top_of(visit.call)
    shown: Context = {"top": top, "is_running": git_handlers.is_running(visit.call)}
    if "key" in asked:
        patch = await _asked(visit, GitDiff, "key", "area", "commit")
        shown |= {"view": "diff", "patch": patch, "path": str(top / asked.get("path", ""))}
        return shown | _readable(patch.text)
    if "commit" in asked:
        return shown | {"view": "commit", "details": await _asked(visit, GitShow, "commit")}
    if "history" in asked:
        limit = min(visit.number("history") or COMMITS_PER_PAGE, COMMITS_LISTED_MAX)
        log = await visit.perform(GitLog(limit=limit))
        more = limit * 2 if log.has_more and limit < COMMITS_LISTED_MAX else 0
        return shown | {
            "view": "history",
            "log": log,
            "rows": git_graph.rows(log.commits),
            "more": more,
        }
    state, branches = await asyncio.gather(visit.perform(GitStatus()), visit.perform(GitBranches()))
    return shown | {"view": "changes", "state": state, "branches": branches}


async def _calls(visit: Visit) -> Context:
    return {"calls": (await _asked(visit, ListFileCalls, "path", "commit")).calls}


async def _terminal(visit: Visit) -> Context:
    return {"found": await visit.perform(ListTerminals())}


async def _services(visit: Visit) -> Context:
    return {"services": (await visit.perform(ListServices())).services}


async def _nothing(visit: Visit) -> Context:
    return {}


async def _cues(visit: Visit) -> Context:
    return {"cues": await visit.call.read(lambda view: recent_cues(view, now_ms()))}


# Each is drawn by templates/workbench/<name>.html.
PANES: dict[str, Load] = {
    "panel": _nothing,
    "files": _files,
    "terminal": _terminal,
    "git": _git,
    "calls": _calls,
    "services": _services,
    "todos": load_todos,
    "sounds": _nothing,
}
SLOTS = [
    Slot(
        "tools",
        "workbench/button.html",
        _cues,
        assets=("workbench/workbench.js",),
        person_only=True,
    )
]
