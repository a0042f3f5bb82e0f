"""The conversations in OpenCode's database. SQLite is imported late, as commands list hosts."""

from pathlib import Path

from aura.daemon.hosts.store import Cursor, Stamp, Store

# A part can change while its session's row does not. It is then in one of the last messages.
_CONVERSATIONS = """
    SELECT id, CAST(time_updated AS INTEGER), title, revert, (
        SELECT json_array(
            total(m.time_updated + ifnull(p.time_updated, 0) + ifnull(p.rowid, 0)),
            max(max(m.time_updated, ifnull(p.time_updated, 0))))
        FROM message m LEFT JOIN part p ON p.message_id = m.id
        WHERE m.rowid IN (
            SELECT rowid FROM message WHERE session_id = s.id ORDER BY time_created DESC LIMIT 3)
    ) FROM session s ORDER BY time_created, id
"""
_SUBAGENTS = """
    WITH RECURSIVE below(id) AS (
        SELECT ?1 UNION SELECT s.id FROM session s JOIN below ON s.parent_id = below.id)
    SELECT id FROM session WHERE id IN below AND id != ?1 ORDER BY time_created, id
"""


class OpenCodeStore(Store):
    pattern = "opencode*.db"  # A build that is not a release adds its channel to the name.
    suffixes = (".db", ".sqlite", ".sqlite3")
    journal_suffix = "-wal"
    other_folders = ("bin", "log", "repos", "snapshot", "storage", "tool-output", "worktree")

    def conversations(self, file: Path) -> dict[str, Stamp]:
        from aura.daemon.hosts.opencode.database import has_events, snapshot
        from aura.daemon.hosts.records import integer, parsed

        with snapshot(file) as db:
            rows = db.execute(_CONVERSATIONS).fetchall()
            sql = "SELECT aggregate_id, seq FROM event_sequence"
            changes = dict(db.execute(sql).fetchall()) if has_events(db) else {}
        found = {}
        for id, updated_ms, *state, latest in rows:
            if type(id) is str and id.replace("_", "").replace("-", "").isalnum():
                written_ms = max(updated_ms or 0, integer(parsed(latest)[1]) or 0)
                version = hash((*state, latest, changes.get(id)))
                found[id] = Stamp(0, version, written_ms * 1_000_000)
        return found

    def subagents(self, file: Path, conversation: str) -> list[str]:
        from aura.daemon.hosts.opencode.database import snapshot

        with snapshot(file) as db:
            return [id for (id,) in db.execute(_SUBAGENTS, [conversation])]

    def cursor(self, file: Path, conversation: str) -> Cursor:
        from aura.daemon.hosts.opencode.cursor import SessionCursor

        return SessionCursor(file, conversation)
