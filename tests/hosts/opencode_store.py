"""A small database that a test writes row by row, in the order that OpenCode would."""

import itertools
import json
import sqlite3
import time
from contextlib import closing

from aura.schema.times import now_ms

_SCHEMA = """
    PRAGMA journal_mode = WAL;
    CREATE TABLE session (id TEXT PRIMARY KEY, parent_id, directory, title, revert, permission,
        time_created, time_updated);
    CREATE TABLE message (id TEXT PRIMARY KEY, session_id, time_created, time_updated, data);
    CREATE TABLE part (id TEXT PRIMARY KEY, message_id, session_id, time_created, time_updated,
        data);
    CREATE INDEX by_session ON message (session_id, time_created, id);
    CREATE INDEX by_message ON part (message_id, id);
"""
_EVENTS = """
    CREATE TABLE event (aggregate_id, seq INTEGER PRIMARY KEY, type, data);
    CREATE VIEW event_sequence AS SELECT aggregate_id, max(seq) seq FROM event GROUP BY 1;
"""
_ids = itertools.count()


def _id(prefix):
    return f"{prefix}_{next(_ids):08}"


def _now():
    time.sleep(0.002)
    return now_ms()


class Database:
    def __init__(self, folder, has_events=True):
        folder.mkdir(parents=True, exist_ok=True)
        self.path, self.has_events = folder / "opencode.db", has_events
        with closing(sqlite3.connect(self.path)) as db:
            db.executescript(_SCHEMA + _EVENTS * has_events)

    def run(self, sql, *values):
        with closing(sqlite3.connect(self.path)) as db, db:
            db.execute("PRAGMA synchronous = OFF")
            return db.execute(sql, values).fetchall()


class Session:
    def __init__(self, database, folder, parent=None):
        self.database, self.run, self.folder = database, database.run, str(folder)
        self.id = _id("ses")
        self.path = database.path / self.id
        row = self.id, parent and parent.id, self.folder, "New session - 2027-01-02T10:00:00.000Z"
        self.run("INSERT INTO session VALUES (?, ?, ?, ?, NULL, NULL, ?5, ?5)", *row, _now())

    def _note(self, type, **data):
        if self.database.has_events:
            row = self.id, f"{type}.1", json.dumps(data)
            self.run("INSERT INTO event VALUES (?, NULL, ?, ?)", *row)

    def update(self, **columns):
        for name, value in {**columns, "time_updated": (now := _now())}.items():
            self.run(f"UPDATE session SET {name} = ? WHERE id = ?", value, self.id)
        ((title, revert),) = self.run("SELECT title, revert FROM session WHERE id = ?", self.id)
        info = {"title": title, "revert": json.loads(revert or "null"), "time": {"updated": now}}
        self._note("session.updated", info=info)

    def message(self, info, id=None):
        row = (id := id or _id("msg")), self.id, info["time"]["created"], _now(), json.dumps(info)
        self.run("REPLACE INTO message VALUES (?, ?, ?, ?, ?)", *row)
        self._note("message.updated", info={**info, "id": id})
        return id

    def part(self, message, id=None, **part):
        row = (id := id or _id("prt")), message, self.id, _now(), json.dumps(part)
        self.run("REPLACE INTO part VALUES (?, ?, ?, ?4, ?4, ?5)", *row)
        self._note("message.part.updated", part={**part, "id": id, "messageID": message})
        return id

    def prompt(self, text, *more):
        id = self.message({"role": "user", "time": {"created": _now()}})
        for part in (*more, {"type": "text", "text": text}):
            self.part(id, **part)
        self.update()
        return id

    def begin(self, folder=None):
        self._info = {"role": "assistant", "modelID": "big", "time": {"created": _now()}}
        self._info["path"] = {"cwd": str(folder or self.folder)}
        self.reply = self.message(self._info)

    def tool(self, status, id=None, tool="bash", input=None, **state):
        state |= {"status": status, "input": input or {}, "time": {"start": _now(), "end": _now()}}
        return self.part(self.reply, id, type="tool", tool=tool, callID="call_0", state=state)

    def end(self, **info):
        self._info["time"]["completed"] = _now()
        self.message({**self._info, "finish": "stop", **info}, self.reply)

    def ran(self, output, folder=None, **call):
        self.begin(folder)
        self.tool("completed", output=output, **call)
        self.end()
        return self

    def undo(self, message):
        self.update(revert=message and json.dumps({"messageID": message}))

    def remove_from(self, first):
        sql = "DELETE FROM message WHERE session_id = ? AND id >= ? RETURNING id"
        for (id,) in self.run(sql, self.id, first):
            self.run("DELETE FROM part WHERE message_id = ?", id)
            self._note("message.removed", messageID=id)
        self.undo(None)

    def fork(self):
        fork = Session(self.database, self.folder)
        sql = "SELECT id, data FROM {} WHERE {}_id = ? ORDER BY id"
        for id, info in self.run(sql.format("message", "session"), self.id):
            copy = fork.message(json.loads(info))
            for _, part in self.run(sql.format("part", "message"), id):
                fork.part(copy, **json.loads(part))
        return fork
