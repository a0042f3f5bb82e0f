"""Replay turns, steps, tool calls and retries by the rules of DSH's loader.

After a fault the state follows the log, so that one bad event gives few findings.
"""

import re
import zlib
from typing import Any

from msgspec import UNSET

from aura.daemon.hosts.dsh.rows import Row
from aura.daemon.hosts.dsh.surface import Fault
from aura.daemon.hosts.records import Record, as_json, integer, obj, objects, string

_REPAIR_TEXT_CRC32 = 0xDB0D940D  # After a crash, DSH accepts only its own wording.


class Lifecycle:
    def __init__(self, fault: Fault) -> None:
        self._fault = fault
        self.turn: int | None = None
        self.step: int | None = None
        self.last_turn = 0
        self.last_step = 0
        self.provider: Any = None
        self.announced: dict[str, Record] = {}  # Calls that a reply asked for, until answered.
        self.answered: Record | None = None  # The one of them that was answered last.
        self._started: set[str] = set()
        self._dispatches: dict[str, tuple[Any, int | None]] = {}  # Its root; a hash until settled.
        self._retry_chains: dict[str, tuple[Any, int]] = {}
        self._retries: dict[tuple[str, Any], tuple[Any, Any] | None] = {}

    def start_turn(self, row: Row) -> None:
        expected = self.last_turn + 1
        if self.turn is not None:
            self._fault("bad_turn", f"A turn starts while turn {self.turn} is still open.")
        elif row.data.turn != expected:
            self._fault("bad_turn", f"Turn {expected} should start here, not {row.data.turn}.")
        self.turn = self.last_turn = integer(row.data.turn) or expected
        self.step, self.last_step = None, 0
        self._forget_calls()

    def end_turn(self, row: Row) -> None:
        if self.turn is None or row.data.turn != self.turn:
            self._fault("bad_turn", f"Turn {row.data.turn} ends, but {self._where()}.")
        elif self.step is not None:
            self._fault("bad_turn", f"The turn ends while step {self.step} is still open.")
        self.turn = self.step = None

    def start_step(self, row: Row) -> None:
        data, expected = row.data, self.last_step + 1
        if self.step is not None or self.turn is None or data.turn != self.turn:
            self._fault("bad_step", f"A step of turn {data.turn} starts, but {self._where()}.")
            if self.turn is None:
                self.turn = self.last_turn = integer(data.turn) or self.last_turn
        elif data.step != expected:
            self._fault("bad_step", f"Step {expected} should start here, not {data.step}.")
        self.step = self.last_step = data.step if type(data.step) is int else expected

    def end_step(self, row: Row) -> None:
        self.require_step(row)
        if self.announced:
            calls = ", ".join(self.announced)
            self._fault("call_without_result", f"The step ends with no result for {calls}.")
            self._forget_calls()
        self.step = None

    def require_step(self, row: Row) -> None:
        data = row.data
        if data.step != self.step or data.turn != self.turn or self.step is None:
            named = f"`{row.type}` names turn {data.turn}, step {data.step}"
            self._fault("outside_step", f"{named}, but {self._where()}.")
            if self.step is None and data.turn == self.turn and data.step == self.last_step + 1:
                self.step = self.last_step = self.last_step + 1

    def require_turn(self, row: Row) -> None:
        if self.turn is None:
            self._fault("outside_turn", f"`{row.type}` needs an open turn.")

    def announce(self, content: Any) -> None:
        for block in objects(content):
            if block.get("type") == "tool-call":
                call_id = string(block.get("id"))
                if not call_id or call_id in self.announced:
                    self._fault("bad_call", f"The call id `{call_id}` is empty or already in use.")
                self.announced[call_id] = block

    def start_call(self, row: Row) -> None:
        self.require_step(row)
        data, call_id = row.data, string(row.data.call_id)
        block = self.announced.get(call_id)
        if block is None or call_id in self._started:
            self._fault("bad_call", f"No reply is waiting for the call {call_id} to start.")
        elif block.get("name") != data.name or block.get("arguments") != data.arguments:
            self._fault("bad_call", f"The call {call_id} differs from what the reply asked for.")
        self._started.add(call_id)

    def end_call(self, row: Row, message: Record) -> None:
        self.require_step(row)
        call_id = string(message.get("toolCallId"))
        block = self.answered = self.announced.pop(call_id, None)
        if call_id in self._started:
            self._started.remove(call_id)
        elif block is None or not _is_repair(row, message, call_id):
            self._fault("result_without_call", f"The call {call_id} is not running.")

    def dispatch(self, row: Row, data: Record) -> None:
        """Check a call made from inside a code-running tool."""
        self.require_turn(row)
        call_id, root, parent = (string(data.get(f"{k}CallId")) for k in ("sub", "root", "parent"))
        request = hash(as_json([root, parent, data.get("name"), data.get("arguments")]))
        earlier = self._dispatches.get(call_id)
        is_start = row.type == "tool/ptc-dispatch-start"
        is_rooted = parent == root or self._dispatches.get(parent, ("", 0))[0] == root
        if not (call_id and root and is_rooted):
            self._fault("bad_dispatch", f"The nested call {call_id} has no valid parent.")
        elif earlier != (None if is_start else (root, request)):
            self._fault("bad_dispatch", f"The nested call {call_id} must start and end once.")
        self._dispatches[call_id] = root, request if is_start else None

    def retry(self, row: Row, data: Record) -> None:
        retry_id, number = string(data.get("retryId")), integer(data.get("retry"))
        place = integer(data.get("turn")), integer(data.get("step"))
        if row.type == "llm/retry-started":
            if self._retries.get((retry_id, number)) != place:
                self._fault("bad_retry", "This retry was not scheduled, or has started before.")
            self._retries[retry_id, number] = None
            return
        chain = as_json([*place, data.get("provider"), data.get("policyKey")])
        chain_id, last = self._retry_chains.get(chain, (retry_id, 0))
        if self.turn is None or place != (self.turn, self.last_step):
            self._fault("bad_retry", f"The retry names another step: {self._where()}.")
        elif data.get("provider") != self.provider:
            self._fault("bad_retry", "The retry names another provider than the request did.")
        elif number != last + 1 or retry_id != chain_id or (retry_id, number) in self._retries:
            self._fault("bad_retry", "Retries of a request count from 1 under one id.")
        elif not retry_id:
            self._fault("bad_retry", "The retry has no id.")
        self._retry_chains[chain] = retry_id, number or 0
        self._retries[retry_id, number] = place

    def _forget_calls(self) -> None:
        self.announced.clear()
        self._started.clear()

    def _where(self) -> str:
        if self.turn is None:
            return "no turn is open"
        if self.step is None:
            return f"turn {self.turn} is open with no step"
        return f"turn {self.turn}, step {self.step} is open"


def _is_repair(row: Row, message: Record, call_id: str) -> bool:
    """After a crash or a fork, DSH itself answers the calls that never started."""
    error, blocks = obj(row.data.error), objects(message.get("content"))
    pattern = rf"interrupted-tool-result-{re.escape(call_id)}-(0|[1-9]\d*)"
    message_id = string(message.get("id"))
    return (
        (error.get("name"), error.get("code")) == ("ToolNotStartedError", "TOOL_NOT_STARTED")
        and row.source_event_seqs is UNSET
        and [block.get("type") for block in blocks] == ["text"]
        and type(text := blocks[0].get("text")) is str
        and (
            message_id == f"forked-tool-result-{call_id}-{row.seq}"
            or bool(re.fullmatch(pattern, message_id))
            and zlib.crc32(text.encode()) == _REPAIR_TEXT_CRC32
        )
    )
