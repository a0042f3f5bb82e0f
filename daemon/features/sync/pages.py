"""The Sync page."""

from typing import Any

from aura.daemon.core.pages import Page, Visit
from aura.schema.errors import Refused
from aura.schema.ledger import Scope
from aura.schema.sync import PreviewSync, SyncStatus


async def _sync(visit: Visit) -> dict[str, Any]:
    if not visit.call.is_person:
        return {}
    given = visit.parameters
    scope: Scope = "user" if given.get("scope") == "user" else "workspace"
    state = await visit.perform(SyncStatus(scope=scope))
    remote, preview, problem = given.get("remote", "").strip()[:2000], None, ""
    if not state.on or remote or given.get("progress"):
        progress = bool(given.get("progress")) and scope == "workspace"
        try:
            preview = await visit.perform(
                PreviewSync(scope=scope, remote=remote, progress=progress)
            )
        except Refused as refusal:
            problem = refusal.message if remote or scope == "workspace" else ""
    return {
        "scope": scope,
        "state": state,
        "remote": remote,
        "preview": preview,
        "problem": problem,
    }


PAGES = (Page("sync/sync.html", "Sync", _sync, order=85, assets=("sync/sync.css",)),)
