"""Turn the rows of one conversation, which OpenCode rewrites as it works, into final records."""

import errno
import sqlite3
from collections.abc import Iterator
from copy import copy
from itertools import dropwhile
from pathlib import Path
from typing import NamedTuple

from aura.daemon.hosts.opencode.database import has_events, snapshot
from aura.daemon.hosts.records import TIME_MS_MAX, Record, count, obj, parsed, records_in, string
from aura.daemon.hosts.store import Cursor, Row
from aura.schema.times import now_ms

BATCH_CHARS_MAX = 512 << 10
PROMPT_SAVED_MS = 1000  # All parts of a prompt are saved within this time.

_IDS = "SELECT time_created, id FROM message WHERE session_id = ?"
_PARTS = "SELECT id, time_created, data FROM part WHERE message_id = ? ORDER BY id"
_EVENTS = """SELECT seq, data FROM event WHERE aggregate_id = ? AND type IN (?, ?) AND seq > ?
    ORDER BY seq"""
# A fork copies messages under new ids, but keeps their times and does not name its original.
_ORIGINALS = """
    SELECT m.id, m.session_id FROM session s CROSS JOIN message m
    ON m.session_id = s.id AND m.time_created = ?1
    WHERE s.time_created <= ?1 AND s.id != ?2
    ORDER BY s.parent_id IS NOT NULL, s.time_created DESC
"""


class Message(NamedTuple):
    id: str
    info: Record
    parts: dict[str, Record]  # By id, in order.
    saved_ms: int = 0  # When its last part was first saved.
    source: str = ""  # The conversation that it was copied from.


def moment(value: object) -> int:
    return value if type(value) is int and 0 < value < TIME_MS_MAX else 0


def _object(data: str | bytes | None) -> Record:
    """Damage is passed on as a record of its own kind, for the reader to report."""
    line = data.encode() if isinstance(data, str) else data if isinstance(data, bytes) else b""
    return next(iter(records_in(line, lambda *_: None)), {"type": "damaged", "role": "damaged"})


class SessionCursor(Cursor):
    def __init__(self, file: Path, session: str) -> None:
        self._file, self._session = file, session
        self._given: set[str] = set()  # The names of rows.
        self._finished: set[str] = set()  # Messages that need no further look.
        self._keys: dict[str, str] = {}  # The id that each message was given under.
        self._removed: dict[str, Message] = {}
        self._titles: list[Record] = []
        self._event = -1
        self._undos: set[str] = set()  # The messages that an undo has ever gone back to.
        self._is_undone: dict[str, bool] = {}  # What was last said of a message.
        self._chars = 0

    def read(self, *, is_last: bool) -> list[Row]:
        before = {name: copy(value) for name, value in vars(self).items()}
        try:
            with snapshot(self._file) as db:
                self._chars = 0
                return list(self._rows(db, is_last))
        except OSError:
            vars(self).update(before)
            raise

    def _rows(self, db: sqlite3.Connection, is_last: bool) -> Iterator[Row]:
        found = db.execute("SELECT * FROM session WHERE id = ?", [self._session]).fetchone()
        if not found and self._given:
            return  # The person has deleted it.
        if not found:
            raise OSError(errno.ENOENT, f"the database has no conversation {self._session}")
        session = dict(found)
        if "session" in self._given and has_events(db):
            self._read_events(db)
        stored = [(moment(time), str(id)) for time, id in db.execute(_IDS, [self._session])]
        removed = [(_created(each), id) for id, each in self._removed.items()]
        order = sorted({id: (time, id) for time, id in removed + stored}.values())
        if "session" not in self._given:
            copies = [id for time, id in order if time < moment(session["time_created"])]
            source = self._message(db, copies[-1], session).source if copies else ""
            yield from self._once("session", {"kind": "session", **session, "source": source})
            return
        for _, id in order:
            if id not in self._finished:
                message = self._message(db, id, session)
                self._keys[id] = message.id
                is_followed = id != order[-1][1]
                if message.info.get("role") == "assistant":
                    yield from self._reply(id, message)
                elif is_followed or is_last or _is_saved(message, session):
                    yield from self._prompt(message)
                    if is_followed:  # Until the reply begins, OpenCode may add reminders.
                        self._finished.add(id)
                if self._chars > BATCH_CHARS_MAX:
                    return
        yield from self._changes(session, [id for _, id in order], {id for _, id in stored})

    def _once(self, name: str, record: Record, *, is_counted: bool = True) -> Iterator[Row]:
        if name not in self._given:
            self._given.add(name)
            self._chars += len(str(record))
            yield Row(record, name if is_counted else "")

    def _read_events(self, db: sqlite3.Connection) -> None:
        """Learn what the rows no longer tell: earlier titles, and the turns that were undone."""

        def events(first: str, second: str, after: int) -> Iterator[tuple[int, Record]]:
            rows = db.execute(_EVENTS, [self._session, f"{first}.1", f"{second}.1", after])
            return ((count(seq), _object(data)) for seq, data in rows)

        gone = set()
        for seq, data in events("session.updated", "message.removed", self._event):
            self._event = seq
            info, known = obj(data.get("info")), self._titles[-1]["title"] if self._titles else None
            self._undos.add(string(obj(info.get("revert")).get("messageID")))
            if id := string(data.get("messageID")):
                gone.add(id)
            elif info.get("title") != known:
                time = moment(obj(info.get("time")).get("updated"))
                self._titles.append({"id": seq, "title": info.get("title"), "time": time})
        gone -= self._finished
        for _, data in events("message.updated", "message.part.updated", -1) if gone else ():
            info, part = obj(data.get("info")), obj(data.get("part"))
            if (id := string(info.get("id") or part.get("messageID"))) in gone:
                message = self._removed.setdefault(id, Message(id, {}, {}))
                message.info.update(info)
                message.parts.update({string(part.get("id")): part} if part else {})

    def _message(self, db: sqlite3.Connection, id: str, session: Record) -> Message:
        """Return a message. A fork's copy gets the ids of the original, so it is recorded once."""
        message = self._removed.get(id) or _stored(db, id)
        if _created(message) >= moment(session["time_created"]):
            return message
        for other, source in db.execute(_ORIGINALS, [_created(message), self._session]).fetchall():
            original = _stored(db, other)
            if _outline(original)[: len(message.parts) + 1] == _outline(message):
                parts = dict(zip(original.parts, message.parts.values(), strict=False))
                return Message(original.id, message.info, parts, source=source)
        return message

    def _prompt(self, message: Message) -> Iterator[Row]:
        base = {"message": message.id, "info": message.info}
        own = {id: part for id, part in message.parts.items() if _is_from_sender(part)}
        yield from self._once(message.id, {"kind": "prompt", **base, "parts": list(own.values())})
        for id, part in message.parts.items():
            if id not in own:
                yield from self._once(id, {"kind": "added", **base, "id": id, "part": part})

    def _reply(self, own_id: str, message: Message) -> Iterator[Row]:
        is_over = bool(obj(message.info.get("time")).get("completed"))
        is_open = not is_over
        for id, part in message.parts.items():
            record = {"message": message.id, "info": message.info, "id": id, "part": part}
            if part.get("type") == "tool":
                status = obj(part.get("state")).get("status")
                if status != "pending":  # Until then, its arguments are still arriving.
                    yield from self._once(id, {"kind": "call", **record})
                if status in ("completed", "error"):
                    yield from self._once(f"{id}:result", {"kind": "result", **record})
                is_open |= status in ("pending", "running")
            elif (
                is_over
                or part.get("type") not in ("text", "reasoning")
                or obj(part.get("time")).get("end")
            ):
                yield from self._once(id, {"kind": "part", **record})
        if is_over:
            steps = [part for part in message.parts.values() if part.get("type") == "step-finish"]
            end = {"kind": "end", "message": message.id, "info": message.info, "steps": steps}
            yield from self._once(message.id, end)
        if not is_open:
            self._finished.add(own_id)

    def _changes(self, session: Record, order: list[str], stored: set[str]) -> Iterator[Row]:
        """Yield the titles, and the messages that were undone."""
        time = moment(session["time_updated"])
        titles = self._titles
        if not titles or titles[-1]["title"] != session["title"]:
            titles = [*titles, {"id": time, "title": session["title"], "time": time}]
        for title in titles:
            name = f"title:{title['id']}:{title['title']}"
            yield from self._once(name, {"kind": "title", **title}, is_counted=False)
        # An undo is only noted at first, and can be redone. The next prompt deletes the messages.
        revert = obj(parsed(string(session["revert"])))
        first = string(revert.get("messageID"))
        kept = order.index(first) + bool(revert.get("partID")) if first in order else len(order)
        undone = set(order[kept:])
        self._undos.add(first)
        ever = set(dropwhile(lambda id: id not in self._undos, order))
        for id, key in self._keys.items():
            is_undone = id in undone or id not in stored
            if (is_undone or id in ever) and self._is_undone.get(id) != is_undone:
                self._is_undone[id] = is_undone
                yield Row({"kind": "undone" if is_undone else "redone", "message": key})


def _stored(db: sqlite3.Connection, id: str) -> Message:
    (data,) = db.execute("SELECT data FROM message WHERE id = ?", [id]).fetchone() or (None,)
    rows = db.execute(_PARTS, [id]).fetchall()
    saved_ms = max((moment(time) for _, time, _ in rows), default=0)
    return Message(id, _object(data), {str(id): _object(part) for id, _, part in rows}, saved_ms)


def _created(message: Message) -> int:
    return moment(obj(message.info.get("time")).get("created"))


def _outline(message: Message) -> list[object]:
    parts = [(part.get("type"), part.get("callID")) for part in message.parts.values()]
    return [message.info.get("role"), *parts]


def _is_saved(prompt: Message, session: Record) -> bool:
    """OpenCode saves a prompt part by part, and then notes the time in the session."""
    is_noted = moment(session["time_updated"]) >= max(prompt.saved_ms, _created(prompt) + 1)
    return bool(prompt.parts) and (is_noted or now_ms() - prompt.saved_ms > PROMPT_SAVED_MS)


def _is_from_sender(part: Record) -> bool:
    is_added = part.get("synthetic") or part.get("ignored")
    return part.get("type") in ("text", "file", "subtask") and not is_added
