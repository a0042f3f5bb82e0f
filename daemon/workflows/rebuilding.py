"""How far the projections are that an upgrade left behind, for status and the page."""

from contextlib import suppress
from typing import NamedTuple

from aura.daemon.ledger.projection import installed
from aura.daemon.ledger.replica import Replica
from aura.daemon.ledger.view import View
from aura.daemon.workflows.call import Call
from aura.daemon.workflows.features import features
from aura.schema.errors import Refused


class RebuildProgress(NamedTuple):
    percent: int
    trouble: str  # What holds the work up, if anything does.


def _percent_done(view: View) -> int | None:
    """Count the projections that take long. Those that are done count in full."""
    every = features().projections
    if len(live := installed(view.db, every)) == len(every):
        return None
    large = [replica for each in every if (replica := Replica(view.db, each)).is_large()]
    done = sum(100 if each.projection in live else each.percent() for each in large)
    return min(99, done // len(large))


async def rebuild_progress(call: Call) -> RebuildProgress | None:
    """Return None if no projection is behind."""
    with suppress(Refused):  # Another notice says why a ledger cannot be opened.
        ledger = await call.library.find(call.root)
        if ledger and (percent := await call.read(_percent_done)) is not None:
            return RebuildProgress(percent, ledger.stalled or "")
    return None


async def rebuild_notices(call: Call) -> list[str]:
    if not (progress := await rebuild_progress(call)):
        return []
    text = (
        "Aura is rebuilding its indexes: {}% done. Signed memory works as usual. Search and "
        "conversations may have to wait, and nothing is lost. {}"
    )
    return [text.format(*progress).strip()]
