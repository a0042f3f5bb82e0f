"""The progress of rebuilding projections after an upgrade, for status and the page."""

from contextlib import suppress
from functools import partial
from typing import NamedTuple

from aura.daemon.core.call import Call
from aura.daemon.ledger.projection import Tables
from aura.daemon.ledger.replica import wanted_replicas
from aura.daemon.ledger.view import View
from aura.schema.errors import Refused


class RebuildProgress(NamedTuple):
    indexes: str  # Each one's name and percentage, in the order of the work.
    trouble: str  # What holds the work up, if anything does.


def _indexes_behind(tables: Tables, view: View) -> str:
    return ", ".join(
        f"{replica.projection.name} {replica.percent()}%"
        for replica in wanted_replicas(view.db, tables.projections)
        if not replica.projection.is_installed(view.db)
    )


async def rebuild_progress(call: Call) -> RebuildProgress | None:
    """Return None if no projection is behind."""
    with suppress(Refused):  # Another notice says why a ledger cannot be opened.
        ledger = await call.library.find(call.root)
        if ledger and (
            indexes := await call.read(partial(_indexes_behind, call.library.app.tables))
        ):
            return RebuildProgress(indexes, ledger.stalled or "")
    return None


async def rebuild_notices(call: Call) -> list[str]:
    if not (progress := await rebuild_progress(call)):
        return []
    text = (
        f"Aura is rebuilding its indexes: {progress.indexes}. Signed memory works as usual. "
        f"Search and conversations may have to wait, and nothing is lost. {progress.trouble}"
    )
    return [text.strip()]
