"""What DSH requires of a row in formats 0 to 3, on top of the rules for the event it becomes."""

from collections.abc import Callable
from itertools import chain

from aura.daemon.hosts.dsh import old_events
from aura.daemon.hosts.dsh.fields import Shape, is_count, misfit
from aura.daemon.hosts.dsh.lifecycle import Lifecycle
from aura.daemon.hosts.dsh.rows import KNOWN_TYPES, PACKED, SURFACE_ROLES
from aura.daemon.hosts.dsh.shapes import cited_spans
from aura.daemon.hosts.dsh.surface import Fault
from aura.daemon.hosts.dsh.upgrade import EarlySpellings, upgrade
from aura.daemon.hosts.records import Record, array, count, obj, objects, string

# A faulty writer repeats its fault in every row, and too many errors would end the reading.
FAULTS_MAX = 100

_ENDING_A_REQUEST = ("step/end", "turn/end", "llm/retry", "llm/retry-started")


class Migration:
    """`spoil` is called for a row that DSH drops with all after it, unless a turn ends there."""

    def __init__(
        self, version: int, session: str, life: Lifecycle, fault: Fault, spoil: Callable[[], None]
    ) -> None:
        self._version, self._life, self._fault, self._spoil = version, life, fault, spoil
        self._early = EarlySpellings(session)
        self.is_decoded = True  # Whether DSH can make an event of the last row at all.
        self._faults = 0
        self._prompt: object = ""
        self._has_queued_turn = False
        # The chunks that no reply has cited yet.
        self._chunks: list[int] = []
        self._chunks_step: object = None
        self._is_stray = self._has_finished = False

    def take(self, event: Record) -> None:
        """Check the event, then convert it to format 4."""
        version, kind = self._version, string(event.get("type"))
        if version == 3 and event.get("ignorable") is True and not self._has(kind):
            event["type"] = f"plugin:{kind}"  # It does not take on another format's meaning.
        self.is_decoded = _has_sound_sources(event, version) and not (
            version >= 2 and misfit(event, old_events.ENVELOPE)
        )
        if not self.is_decoded or (version == 3 and not _is_canonical(event)):
            self._spoil()
        if version == 0:
            self._early.respell(event)
        self._check_fields(event)
        if version > 0:  # DSH refuses early spellings here, but they can still be read.
            self._early.respell_messages(event)
        self._check_place(event)
        upgrade(event, version)

    def take_chunks(self, row: Record, seqs: range) -> None:
        """Check a chunk or a packed run of chunks, which formats 0 and 1 keep as rows."""
        kind, data = row["type"], obj(row.get("data"))
        if kind not in PACKED:
            self._require(kind, row, old_events.CHUNK)
        elif misfit(row, old_events.PACKED_ROWS[kind]):
            self._spoil()
            self._require(kind, row, old_events.PACKED_ROWS[kind])
        elif len(data["dt"]) + 1 != len(seqs) or [] in (data.get("texts"), data.get("args")):
            self._spoil()
            self._report("bad_event", "A packed row needs one time gap fewer than pieces.")
        step = data.get("turn"), data.get("step")
        if self._has_finished or step != self._chunks_step:
            self.end_request()
        self._chunks += seqs
        self._chunks_step = step
        self._is_stray = self._life.step is None or step != (self._life.turn, self._life.step)
        self._has_finished = obj(data.get("chunk")).get("type") == "finish"

    def end_request(self) -> None:
        """Chunks that no reply refers to become one event, at the position of the last chunk."""
        if self._chunks and self._is_stray:
            self._fault("outside_step", "A piece of a reply before this line is outside its step.")
        self._chunks = []

    def _has(self, kind: str) -> bool:
        return kind not in old_events.FORMATS or self._version in old_events.FORMATS[kind]

    def _check_fields(self, event: Record) -> None:
        kind, data, version = string(event.get("type")), event.get("data"), self._version
        if not self._has(kind):
            self._report("not_migratable", f"Format {version} has no event `{kind}`.")
        elif kind in (shapes := old_events.BY_FORMAT[version]):
            self._require(kind, data, shapes[kind], "data")

    def _check_place(self, event: Record) -> None:
        kind, data, life = event.get("type"), obj(event.get("data")), self._life
        if kind == "turn/start" and self._has_queued_turn and life.step is None:
            life.turn = None  # Old releases left a turn open on resuming, and DSH closes it.
        elif kind == "request/header" and self._version < 3:
            prompt, self._prompt = self._prompt, obj(data.get("header")).get("system", "")
            if prompt != self._prompt and life.step is None:
                self._report("not_migratable", "DSH cannot migrate a prompt set outside a step.")
        elif kind == "assistant/message" and self._version < 2:
            self._cite_chunks(event, (data.get("turn"), data.get("step")))
        elif kind in _ENDING_A_REQUEST:
            self.end_request()
        self._has_queued_turn = data.get("target") == "next-turn" and bool(data.get("inserted"))

    def _cite_chunks(self, reply: Record, step: object) -> None:
        cited, chunks = reply.get("sourceEventSeqs"), self._chunks
        if cited == [] or (step != self._chunks_step if chunks else cited is None):
            return self.end_request()
        self._chunks = []
        if list in map(type, array(cited)):
            spans = cited_spans(cited, count(reply.get("seq"))) or []
            cited = list(chain(*spans)) if sum(map(len, spans)) == len(chunks) else None
        if cited != chunks:
            self._report("bad_source_seqs", "`sourceEventSeqs` must list the reply's chunks.")

    def _require(self, kind: str, value: object, shape: Shape, root: str = "") -> None:
        if found := misfit(value, shape):
            field = f"{root}{found.path}".removeprefix(".")
            code = "not_migratable" if found.is_addition else "bad_field"
            self._report(code, f"DSH cannot migrate this `{kind}`: `{field}` {found.cause}.")

    def _report(self, code: str, message: str) -> None:
        self._faults += 1
        if self._faults <= FAULTS_MAX:
            self._fault(code, message)


def _is_canonical(event: Record) -> bool:
    """Format 3 tests these as it decodes a row. The rules report what is wrong."""
    kind, data, operation = string(event.get("type")), event.get("data"), event.get("surfaceOp")
    if kind not in SURFACE_ROLES:
        header = obj(obj(data).get("header")) if kind == "request/header" else {}
        is_placed = kind in KNOWN_TYPES and ("surfaceOp" in event or "sourceEventSeqs" in event)
        return not (is_placed or header.get("tools") == [] or header.get("adapterDefaults") == {})
    if kind == "tool/result":
        wrappers = objects(obj(obj(data).get("message")).get("content"))
        is_failed = [wrapper.get("isError") for wrapper in wrappers] == [True]
        if type(data) is not dict or ("error" in data and not is_failed):
            return False
    is_cited = event.get("sourceEventSeqs") and kind != "assistant/message"
    is_placed = operation == "append" or not misfit(operation, old_events.REPLACEMENT)
    return is_placed and bool(is_cited or "sourceEventSeqs" not in event)


def _has_sound_sources(event: Record, version: int) -> bool:
    cited, seq = event.get("sourceEventSeqs", []), count(event.get("seq"))
    if version < 2 and type(cited) is list and all(map(is_count, cited)):
        return len(cited) <= seq  # What they cite is checked later, where nothing is forgiven.
    return cited == [] or cited_spans(cited, seq) is not None
