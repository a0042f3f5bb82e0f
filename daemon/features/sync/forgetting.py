"""Passes on what was erased here, and erases what a trusted machine has forgotten."""

import os
from collections.abc import Sequence

from aura.daemon.features.erasing.copies import copies_of
from aura.daemon.features.sync import format
from aura.daemon.features.sync.queries import first_with
from aura.daemon.features.sync.rules import machine_of
from aura.daemon.ledger.batch import Batch
from aura.daemon.ledger.view import View
from aura.schema.sync import ForgettingRecorded

# A machine answers for its own versions also when another forgot them first, since some readers
# may trust only that machine.
_UNACCOUNTED = """
    SELECT id, wording, machine, topic FROM sync_records r
    WHERE (lost_words OR lost_reasons) AND lost_{0} AND NOT EXISTS (
        SELECT 1 FROM sync_forgotten f
        WHERE f.id = r.id AND part = '{0}' AND (f.machine = ?1 OR r.machine != ?1))"""
_ASKED_FOR = """
    SELECT f.machine, iif(part = 'words', wording, signature)
    FROM sync_forgotten f CROSS JOIN sync_records USING (id)
    WHERE iif(part = 'words', wording IS NOT NULL AND NOT lost_words, NOT lost_reasons)"""


def account(batch: Batch, machine: str, *, for_others: bool) -> bool:
    """Record the erasures of versions since the last time, and return whether there were any.

    Those of other machines' versions travel only `for_others`, so that clearing out one ledger
    does not destroy a team's memory.
    """
    db, found = batch.view.db, False
    for part in ("words", "reasons"):
        rows = db.execute(_UNACCOUNTED.format(part), [machine]).fetchall()
        # To pin or confirm another's words does not make them this machine's.
        own = {
            id
            for id, wording, owner, _ in rows
            if owner == machine
            and (part == "reasons" or machine_of(first_with(batch.view, wording) or id) == machine)
        }
        for travels in (True, False):
            ids = [id for id, *_ in rows if (for_others or id in own) == travels]
            for start in range(0, len(ids), format.FORGOTTEN_PER_RECORD_MAX):
                some = tuple(ids[start : start + format.FORGOTTEN_PER_RECORD_MAX])
                words, reasons = (some, ()) if part == "words" else ((), some)
                id = f"{machine}-{os.urandom(8).hex()}"
                batch.append(ForgettingRecorded(id, words, reasons, travels))
        for *_, topic in rows:
            found = True
            batch.execute("INSERT OR IGNORE INTO sync_due VALUES (?)", [topic])
    return found


def without_forgotten(view: View, trusted: Sequence[str], version: format.Version) -> None:
    """Take from a version what a trusted machine has forgotten, before it is ever stored."""
    sql = "SELECT part, machine FROM sync_forgotten WHERE id = ? OR (id = ? AND part = 'words')"
    rows = view.db.execute(sql, [version.id, version.repeats])
    parts = {part for part, machine in rows if machine in trusted}
    if parts:
        version.reason = ""
    if "words" in parts:
        version.memory = version.taste = None


def to_erase(view: View, trusted: Sequence[str]) -> list[str]:
    """Return the events that hold what was forgotten elsewhere, with Aura's repeats of them."""
    asked = (id for machine, id in view.db.execute(_ASKED_FOR) if machine in trusted)
    ids: dict[str, None] = {}
    for event in view.by_id(asked).values():
        repeats = copies_of(view, [event], view.last_seq())[0] if event.body else []
        ids |= dict.fromkeys(each.id for each in (event, *repeats))
    return list(ids)
