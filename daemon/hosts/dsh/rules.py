"""Apply every rule of DSH's loader to a log's events, in order."""

from collections.abc import Callable

from aura.daemon.hosts.dsh import shapes
from aura.daemon.hosts.dsh.fields import is_count
from aura.daemon.hosts.dsh.lifecycle import Lifecycle
from aura.daemon.hosts.dsh.migration import Migration
from aura.daemon.hosts.dsh.rows import SURFACE_ROLES, Row, all_data, message_of
from aura.daemon.hosts.dsh.surface import Fault, Surface
from aura.daemon.hosts.records import Record, integer, obj, objects, string


class Rules:
    def __init__(
        self, header: Record, version: int, session: str, fault: Fault, spoil: Callable[[], None]
    ) -> None:
        self._header, self._version, self._fault = header, version, fault
        self.lifecycle = life = Lifecycle(fault)
        self.surface = Surface(fault)
        self.migration = Migration(version, session, life, fault, spoil)
        self.has_inherited = False
        self._has_stepped = version >= 3
        self._prompts: set[int] = set()
        self._commands: set[str] = set()
        self._command_seqs: set[int] = set()
        self._children: set[str] = set()
        self._tools_by_header: dict[int, list[str]] = {}
        self._common: dict[str, Callable[[Row], None]] = {
            "turn/start": life.start_turn,
            "turn/end": life.end_turn,
            "step/start": life.start_step,
            "step/end": life.end_step,
            "tool/call": life.start_call,
            "assistant/attempt": life.require_step,
            "request/context": life.require_turn,
            "agent/inbox/spliced": self._queue,
            **dict.fromkeys(SURFACE_ROLES, self._message),
        }
        self._rare: dict[str, Callable[[Row, Record], None]] = {
            "developer/message": self._tool_changes,
            "request/header": self._request,
            "session/end-seed": self._end_seed,
            "subagent/catalog": self._catalog,
            "session-log-deepseek/delivery-accepted": self._delivery,
            **dict.fromkeys(("tool/ptc-dispatch-start", "tool/ptc-dispatch"), life.dispatch),
            **dict.fromkeys(("llm/retry", "llm/retry-started"), life.retry),
            **dict.fromkeys(("session/title", "session/title-llm-request"), self._title),
            **dict.fromkeys(("command/run", "command/done"), self._command),
            **{f"compaction/{k}": self._compact for k in ("start", "summary", "prune", "end")},
        }

    def covers(self, kind: str) -> bool:
        return kind in self._rare or (kind in self._common and kind != "agent/inbox/spliced")

    def check(self, row: Row, line: bytes) -> None:
        if common := self._common.get(row.type):
            if row.data.turn is True or row.data.step is True:  # Python would take it for 1.
                row.data.turn = "true"
            common(row)
        if rare := self._rare.get(row.type):
            rare(row, all_data(line))

    def _message(self, row: Row) -> None:
        kind, message, life = row.type, message_of(row), self.lifecycle
        if fault := shapes.message_fault(row, message):
            self._fault("bad_message", f"The message of `{kind}` {fault}.")
        if not self._has_stepped:
            self._has_stepped = True
            if life.step is None:
                self._fault("not_migratable", "DSH cannot migrate a message before the first step.")
        self.surface.place(row)
        if kind == "tool/result":
            if type(row.surface_op) is dict:
                life.require_turn(row)
            else:
                life.end_call(row, message)
        elif kind == "user/message":
            if obj(row.data.source).get("kind") == "user":
                self._prompts.add(row.seq)
        else:
            life.require_step(row)
            if kind == "assistant/message":
                life.announce(message.get("content"))
                if bytes(memoryview(row.data.stream)[:1]) != b"[":
                    self._fault("missing_stream", "The reply has no `stream` list.")

    def _queue(self, row: Row) -> None:
        queued = row.data.inserted
        for message in map(obj, queued if type(queued) is list else [None]):
            producer = string(obj(message.get("source")).get("kind"))
            if producer in ("", "plugin") or message.get("role") == "developer":
                self._fault("bad_message", "`inserted` must list messages that have a source.")

    def _tool_changes(self, row: Row, data: Record) -> None:
        if fault := shapes.tool_change_fault(data, self._tools_by_header):
            self._fault("bad_message", f"The developer message {fault}.")

    def _request(self, row: Row, data: Record) -> None:
        self.lifecycle.require_turn(row)
        if fault := shapes.request_fault(data.get("header"), self._version):
            self._fault("bad_request", f"The request header {fault}.")
        header = obj(data.get("header"))
        self.lifecycle.provider = obj(header.get("config")).get("provider")
        self._tools_by_header[row.seq] = [
            string(tool.get("name"))
            for tool in objects(header.get("tools"))
            if type(tool.get("description")) is str and type(tool.get("parameters")) is dict
        ]

    def _end_seed(self, row: Row, data: Record) -> None:
        self.surface.resume()
        if data.get("inherited") is True:
            self.has_inherited = True
            self._children.clear()
            if not self._header.get("isSeeded"):
                self._fault("bad_seed", "History is marked as inherited, but `isSeeded` is false.")

    def _compact(self, row: Row, data: Record) -> None:
        self.surface.compact(row.type, data, self.lifecycle.turn)

    def _catalog(self, row: Row, data: Record) -> None:
        child = string(data.get("childId"))
        fault = "repeats a child" if child in self._children else shapes.catalog_fault(data)
        if fault and (self.has_inherited or not self._header.get("isSeeded")):
            self._fault("bad_catalog", f"The subagent's catalog entry {fault}.")
        self._children.add(child)

    def _delivery(self, row: Row, data: Record) -> None:
        if data.get("sessionFormatVersion", 0) != self._version:
            return
        through = data.get("throughSeq")
        is_own = data.get("sessionId") == self._header.get("id") or "parentSession" in self._header
        if not (is_count(through) and through in range(row.seq) and is_own):
            self._fault("bad_delivery", "The delivery names a later event or another session.")

    def _title(self, row: Row, data: Record) -> None:
        cited = data.get("messageSeqs")
        seqs = {integer(seq) for seq in cited} if type(cited) is list else {None}
        is_users = row.type == "session/title" and obj(data.get("source")).get("kind") == "user"
        if not seqs <= self._prompts or len(seqs) != len(cited or ()):
            self._fault("bad_title", "A title's `messageSeqs` must be distinct earlier prompts.")
        elif row.type == "session/title" and type(data.get("source")) is not dict:
            self._fault("bad_title", "The title has no source.")
        elif is_users == bool(seqs):
            self._fault("bad_title", "A title cites no prompt exactly when a person set it.")
        elif row.type != "session/title" and (
            fault := shapes.title_request_fault(data.get("messages"))
        ):
            self._fault("bad_title", f"In the request for a title, {fault}.")

    def _command(self, row: Row, data: Record) -> None:
        command = string(data.get("commandId"))
        if not command or (command in self._commands) == (row.type == "command/run"):
            self._fault("bad_command", f"The command {command} must run once, before it is done.")
        elif row.type == "command/done" and "sourceEventSeq" in data:
            source = data["sourceEventSeq"]
            is_earlier = is_count(source) and source < row.seq
            if not is_earlier or source in self._command_seqs or data.get("kind") != "success":
                self._fault("bad_command", "The command's `sourceEventSeq` is not valid.")
        self._commands.add(command)
        self._command_seqs.add(row.seq)
