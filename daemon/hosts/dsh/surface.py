"""The message list that the model sees, and the compactions that rewrite it."""

from array import array
from bisect import bisect_right
from collections.abc import Callable
from typing import Any

from msgspec import UNSET, Struct

from aura.daemon.hosts.dsh.rows import Row
from aura.daemon.hosts.dsh.shapes import cited_spans
from aura.daemon.hosts.records import Record, integer, obj, string

Fault = Callable[[str, str], None]
BAD_SOURCES = "bad_source_seqs", "`sourceEventSeqs` must list distinct earlier events."


class _Compaction(Struct):
    id: Any
    command: Any
    turn: Any
    is_summarised: bool = False


class Surface:
    def __init__(self, fault: Fault) -> None:
        self._fault = fault
        self._nodes = array("q")
        self._head: int | None = None  # The system message that only its like may replace.
        self._compaction: _Compaction | None = None
        # The line where a turn crossed the open compaction. A later resume forgives that.
        self.crossed_at: int | None = None

    def place(self, row: Row) -> None:
        is_system = row.type == "system/message"
        cited: list[range] | None = []
        if row.source_event_seqs is not UNSET:
            cited = cited_spans(row.source_event_seqs, row.seq)
            if cited is None and row.source_event_seqs != []:
                self._fault(*BAD_SOURCES)
            elif cited is None or row.type == "assistant/message":
                self._fault("bad_surface", "`sourceEventSeqs` cannot be empty, or on a reply.")
        if is_system and self._nodes and self._head is None:
            self._fault("bad_surface", "The first system message must be the first message.")
        if row.surface_op == "append":
            if is_system and not self._nodes:
                self._head = row.seq
            self._nodes.append(row.seq)
        else:
            self._replace(row, cited or [])

    def _replace(self, row: Row, cited: list[range]) -> None:
        operation = obj(row.surface_op)
        if operation.keys() != {"op", "startSeq", "endSeq"} or operation["op"] != "replace":
            self._fault("bad_surface", "`surfaceOp` must be `append` or a replacement.")
            self._nodes.append(row.seq)
            return
        span = self._span(operation["startSeq"], operation["endSeq"])
        if span is None:
            self._fault("bad_surface", "The messages to replace are not on the current surface.")
            self._nodes.append(row.seq)
            return
        removed, starts = self._nodes[span], [source.start for source in cited]
        if not cited or any(seq not in cited[bisect_right(starts, seq) - 1] for seq in removed):
            self._fault("bad_surface", "`sourceEventSeqs` leaves out a replaced message.")
        if self._head is not None and self._head in removed:
            if row.type != "system/message" or len(removed) > 1:
                self._fault("bad_surface", "Only a system message may replace the first, alone.")
            self._head = row.seq
        if row.type == "tool/result" and len(removed) > 1:
            self._fault("bad_surface", "A tool result may replace only one message.")
        source = obj(row.data.source)
        if row.type == "user/message" and source.get("kind") == "compact-checkpoint":
            self._owner(source)
        self._nodes[span] = array("q", [row.seq])

    def _span(self, first: Any, last: Any) -> slice | None:
        """Ranges go by position in the list: a replacement has a later number than its place."""
        if integer(first) is None or integer(last) is None:
            return None
        try:
            start = self._nodes.index(first)
            return slice(start, self._nodes.index(last, start) + 1)
        except ValueError:
            return None

    def cross_turn(self, line: int) -> None:
        if self._compaction and self.crossed_at is None:
            self.crossed_at = line

    def resume(self) -> None:
        self._compaction = self.crossed_at = None

    def compact(self, kind: str, data: Record, turn: int | None) -> None:
        if kind in ("compaction/prune", "compaction/summary"):
            self._check_shadowed(data)
        if kind == "compaction/start":
            if self._compaction or not string(data.get("compactionId")):
                self._fault("bad_compaction", "A compaction needs an id, and no other one open.")
            if data.get("turn", UNSET) != turn:
                self._fault("bad_compaction", "The compaction does not name the open turn.")
            self._compaction = _Compaction(
                data.get("compactionId"), data.get("sourceCommandId"), turn
            )
        elif kind != "compaction/prune" and (owner := self._owner(data)):
            self._advance(owner, kind, data, turn)

    def _advance(self, owner: _Compaction, kind: str, data: Record, turn: int | None) -> None:
        if kind == "compaction/summary":
            if owner.is_summarised or owner.turn != turn:
                self._fault("bad_compaction", "A compaction has one summary, in its own turn.")
            owner.is_summarised = True
            return
        if not owner.turn == turn == data.get("turn", UNSET) or self.crossed_at is not None:
            self._fault("bad_compaction", "The compaction does not end in the turn it began in.")
        if "error" not in data and not owner.is_summarised:
            self._fault("bad_compaction", "The compaction ends well but has no summary.")
        self.resume()

    def _owner(self, data: Record) -> _Compaction | None:
        named = data.get("compactionId"), data.get("sourceCommandId")
        if self._compaction and (self._compaction.id, self._compaction.command) == named:
            return self._compaction
        self._fault("bad_compaction", "No matching `compaction/start` is open.")
        return None

    def _check_shadowed(self, data: Record) -> None:
        bounds = obj(data.get("shadowedRange"))
        span = self._span(bounds.get("start"), bounds.get("end"))
        shadowed = self._nodes[span].tolist() if span else None
        if shadowed is None or shadowed != data.get("shadowedSeqs") or self._head in shadowed:
            self._fault(
                "bad_compaction",
                "`shadowedSeqs` must be a span of the current surface, after the system message.",
            )
