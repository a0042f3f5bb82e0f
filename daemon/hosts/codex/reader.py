"""Read a Codex rollout, where most things appear twice: as the model saw them and as shown."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

from aura.daemon.hosts.codex.results import ITEM_OF_EVENT
from aura.daemon.hosts.codex.tools import Tools
from aura.daemon.hosts.codex.words import STORES, home_of, naming_of, split_request
from aura.daemon.hosts.content import is_file, text_of
from aura.daemon.hosts.findings import Findings
from aura.daemon.hosts.reader import Reader
from aura.daemon.hosts.records import Record, array, count, integer, names, obj, string, time_ms
from aura.schema.sessions import Kind, Tokens

# An old fork writes its copy of the parent in one burst, and does not mark where it ends.
COPY_BURST_MS = 1_000

_ENVELOPES = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")
_CALLS = names(
    """function_call custom_tool_call tool_search_call local_shell_call web_search_call
    image_generation_call"""
)
_OUTPUTS = ("function_call_output", "custom_tool_call_output", "tool_search_output")
_BARE_ITEMS = frozenset(("message", "reasoning", *_CALLS, *_OUTPUTS))
# Bookkeeping, and copies of what other records hold.
_SKIPPED = names(
    """world_state token_usage_record inter_agent_communication_metadata additional_tools
    ghost_snapshot thread_settings_applied context_compacted ContextCompaction ImageView
    CollabAgentToolCall WebSearch item_started exec_command_begin patch_apply_begin
    mcp_tool_call_begin web_search_begin web_search_end view_image_tool_call
    image_generation_end"""
)
_INJECTED = re.compile(r"\s*(?:<([a-z]+[_ ][a-z_ ]+|skill)[ >]|# (AGENTS\.md) instructions)")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def _is_flat_header(record: Record) -> bool:
    return "type" not in record and "id" in record and "timestamp" in record


class CodexReader(Reader):
    host = "codex"

    def __init__(self, path: Path | None, findings: Findings, keeps_entries: bool) -> None:
        super().__init__(path, findings, keeps_entries)
        self._tools = Tools(self)
        self._header: Record | None = None
        self._last: Record = {}
        self._ordinal = -1
        self._scope = self.session  # The turn's id where the log has one, else the thread's.
        self._numbers: Counter[str] = Counter()
        self._turns: set[str] = set()
        self._is_repeat = False
        self._copy_ends_ms = 0
        self._shows_prompts = False
        self._held: tuple[Any, int] | None = None  # A user message that may be the prompt.
        self._unmatched: Counter[tuple[Kind, bool, str]] = Counter()
        self._said: set[tuple[str, bool]] = set()
        self._totals: Tokens | None = None
        # A request's tokens may be in a record, in a count or in both, in either order.
        self._recorded: tuple[str, Tokens, str] | None = None  # With its key and model.
        self._unpaired: Tokens | None = None  # Those added last, if only one of the two had them.
        self._is_unpaired_a_record = False
        self._home = home_of(path) if path and keeps_entries else None
        self._naming: Record = {}

    @staticmethod
    def recognises(record: Record) -> bool:
        kind = string(record.get("type"))
        if kind:
            return kind in _ENVELOPES or kind in _BARE_ITEMS or "payload" in record
        return "record_type" in record or _is_flat_header(record)

    def take(self, record: Record) -> None:
        kind, payload = string(record.get("type")), record.get("payload")
        self.now_ms = time_ms(record.get("timestamp")) or self.now_ms
        if kind in _ENVELOPES and type(payload) is not dict:
            self.report("error", "missing_payload", f"This {kind} record has no payload object.")
            return
        if self._header is None:
            self._open(obj(payload) if kind == "session_meta" else record, kind)
        if self._is_inherited(record):
            return
        if kind == "token_usage_record" and not self._is_repeat:
            self._record_tokens(obj(payload))
        if kind in _SKIPPED or "record_type" in record:
            return
        is_copy, self._last = record == self._last and "timestamp" in record, record
        if is_copy:
            return
        if self._copy_ends_ms and self.now_ms > self._copy_ends_ms:
            self._enter(self.session)
        payload = obj(payload)
        if kind == "event_msg" and payload.get("type") == "task_started":
            self._start_turn(string(payload.get("turn_id")))
        elif not self._is_repeat and not _is_flat_header(record):
            self._dispatch(kind, payload, record)

    def finish(self) -> None:
        self._release()
        self._spend_recorded()
        self._read_name()
        super().finish()

    def _dispatch(self, kind: str, payload: Record, record: Record) -> None:
        if kind == "response_item" or kind in _BARE_ITEMS:
            self._response_item(payload or record)
        elif kind == "event_msg":
            self._event(string(payload.get("type")), payload)
        elif kind == "session_meta":
            if (thread := string(payload.get("id"))) not in (self.session, ""):
                self._enter(thread)
                self._copy_ends_ms = self.now_ms + COPY_BURST_MS
        elif kind == "turn_context":
            self.folder = string(payload.get("cwd")) or self.folder
            self.name(self.session, "model", string(payload.get("model")))
        elif kind == "compacted":
            self.say("compaction", self._key(kind), string(payload.get("message")), kind)
            self._spend_recorded()
        else:
            self.keep_unknown(self._key(kind), kind, payload or record)

    def _open(self, header: Record, kind: str) -> None:
        if kind != "session_meta" and not _is_flat_header(header):
            self.report("warning", "missing_header", "The log does not start with its header.")
            header = {}
        self._header = header
        self._scope = self.session = string(header.get("id")) or self.session
        subagent = obj(header.get("source")).get("subagent")
        spawn = obj(obj(subagent).get("thread_spawn"))
        parent = string(header.get("parent_thread_id") or spawn.get("parent_thread_id"))
        self.is_subagent = bool(subagent or parent)
        self.is_scripted = header.get("source") in ("exec", "mcp")
        self._shows_prompts = header.get("history_mode") == "paginated"
        git = header.get("git")
        self.branch = string(git.get("branch")) if type(git) is dict else ""
        self.describe(
            self.session, string(header.get("cwd")), parent, string(header.get("forked_from_id"))
        )
        self.name(self.session, "title", string(header.get("agent_path")))
        base = string(obj(header.get("history_base")).get("thread_id"))
        if base and self.path and not _is_near(self.path, base):
            message = f"The earlier history is in the log of thread {base}, which was not found."
            self.report("warning", "history_base_absent", message)

    def _is_inherited(self, record: Record) -> bool:
        ordinal = integer(record.get("ordinal"))
        if ordinal is None:
            return False
        if ordinal <= self._ordinal:
            message = f"The ordinal {ordinal} follows {self._ordinal}. Both records are read."
            self.report("warning", "ordinal_not_rising", message)
        self._ordinal = ordinal
        return ordinal < count(obj(self._header).get("subagent_history_start_ordinal"))

    def _start_turn(self, turn: str) -> None:
        self._release()
        if _UUID.fullmatch(turn) and turn != self._scope:
            self._is_repeat = turn in self._turns
            self._turns.add(turn)
            self._enter(turn)

    def _enter(self, scope: str) -> None:
        self._scope, self._copy_ends_ms = scope, 0

    def _key(self, kind: str) -> str:
        """Older records have no ids, so a record's key is its turn and its number in that turn."""
        name = f"{self._scope}:{kind}"
        self._numbers[name] += 1
        return f"{name}:{self._numbers[name]}"

    def _response_item(self, item: Record) -> None:
        kind = string(item.get("type")) or ("message" if "role" in item else "")
        role = string(item.get("role"))
        self._release()
        if kind == "message" and role == "user":
            if not self._is_twin("prompt", False, text_of(item.get("content"))):
                self._held = item.get("content"), self.now_ms
        elif kind == "message" and role == "assistant":
            self._once("reply", False, item, [text_of(item.get("content"))])
        elif kind == "message":
            self.say("context", self._key("context"), item.get("content"), role)
        elif kind == "agent_message":
            first = self.is_subagent and not self._numbers[f"{self._scope}:prompt"]
            said: Kind = "prompt" if first else "context"
            self.say(said, self._key(said), item.get("content"), kind)
        elif kind == "reasoning":
            parts = array(item.get("summary")) + array(item.get("content"))
            self._once("reasoning", False, item, [text_of(part) for part in parts])
        elif kind in _CALLS:
            call_id = string(item.get("call_id") or item.get("id")) or self._key("call")
            self._tools.call(self._scope, call_id, item)
        elif kind in _OUTPUTS:
            self._tools.output(self._key("output"), item)
        elif kind == "compaction":
            self.say("compaction", self._key(kind), "", kind)
        elif kind not in _SKIPPED:
            self.keep_unknown(self._key(kind), kind, item)

    def _event(self, kind: str, event: Record) -> None:
        if kind == "item_completed":
            event = obj(event.get("item"))
            kind = string(event.get("type"))
        call_id = string(event.get("call_id") or event.get("id"))
        kind = ITEM_OF_EVENT.get(kind, kind)
        if kind in ("user_message", "UserMessage"):
            self._prompt(event)
        elif kind in ("agent_message", "AgentMessage"):
            self._once("reply", True, event, [text_of(event.get("message", event.get("content")))])
        elif kind in ("agent_reasoning", "agent_reasoning_raw_content", "Reasoning"):
            parts = array(event.get("summary_text")) + array(event.get("raw_content"))
            self._once("reasoning", True, event, [*map(string, parts), string(event.get("text"))])
        elif kind in ITEM_OF_EVENT.values():
            self._tools.completed(self._scope, call_id or self._key("call"), kind, event)
        elif kind in ("SubAgentActivity", "collab_agent_spawn_end"):
            thread = event.get("agent_thread_id") or event.get("new_thread_id")
            self._tools.children[call_id] = string(thread)
        elif kind == "token_count":
            self._count_tokens(obj(event.get("info")))
        elif kind == "thread_name_updated":
            self.name(self.session, "title", string(event.get("thread_name")), is_named=True)
        elif kind == "thread_rolled_back":
            self._release()
            self.withdraw(count(event.get("num_turns")))
        elif kind in ("task_complete", "turn_aborted", "error", "stream_error"):
            self._end(kind, event)
        elif kind not in _SKIPPED:
            self.keep_unknown(self._key(kind), kind, event)

    def _end(self, kind: str, event: Record) -> None:
        self._release()
        error = obj(event.get("error")).get("message") or event.get("error") or event.get("message")
        if kind == "turn_aborted":
            self.say("other", self._key(kind), string(event.get("reason")), "aborted")
        elif kind == "stream_error":
            self.say("retry", self._key(kind), error, kind)
        elif error:
            self.say("other", self._key("error"), error, "error", failed=True)
        elif kind == "task_complete":
            self._spend_recorded()
            self.say("usage", self._key(kind), "", ends_turn=True)
        self._read_name()

    def _read_name(self) -> None:
        naming = naming_of(self._home, self.session) if self._home else {}
        if (name := string(naming.get("thread_name"))) and naming != self._naming:
            self._naming, named_ms = naming, time_ms(naming.get("updated_at"))
            self.label(f"{self.session}:index:{named_ms}", "title", name, is_named=True)
            self.attach(self.session, is_extra=True)
            self.entries[-1].occurred_ms = named_ms or self.now_ms

    def _prompt(self, event: Record) -> None:
        self._shows_prompts = True
        content = event.get("message", event.get("content"))
        text, images = text_of(content), _files(content)
        if self._held and text.strip() in text_of(self._held[0]):
            images, self._held = _files(self._held[0]), None
            self._unmatched.clear()
        else:
            self._release()
            self._unmatched = Counter({("prompt", True, text.strip()): 1})
        if event.get("kind") in ("environment_context", "user_instructions"):
            self.say("context", self._key("context"), text, event["kind"])
        else:
            self._hear(text, images)

    def _hear(self, text: str, files: list[Any]) -> None:
        self.begin_turn()
        if self.is_subagent:
            self.say("prompt", self._key("prompt"), [text, *files])
        else:
            self.hear(self._key("prompt"), split_request(text), files)

    def _release(self) -> None:
        """Add a message that was never displayed. It is a prompt only if the log displays none."""
        if self._held is None:
            return
        now_ms = self.now_ms
        (content, self.now_ms), self._held = self._held, None
        injected = _INJECTED.match(text_of(content))
        if injected or self._shows_prompts:
            label = (injected[1] or injected[2]) if injected else "user"
            key = self._key("context")
            message = None if self._shows_prompts else split_request(text_of(content))
            if message and message.added and message.words:
                self.begin_turn()
                self.hear(key, message, _files(content))
            else:
                self.say("context", key, content, label)
        else:
            self._unmatched.clear()
            self._hear(text_of(content), _files(content))
        self.now_ms = now_ms

    def _once(self, kind: Kind, shown: bool, item: Record, parts: list[str]) -> None:
        """Add the parts of a message that its other copy in the log has not already given."""
        self._release()
        if item_id := string(item.get("id")):
            if (item_id, shown) in self._said and " " not in item_id:
                return
            self._said.add((item_id, shown))
        new = [part for part in parts if part and not self._is_twin(kind, shown, part)]
        self._unmatched.update((kind, shown, part.strip()) for part in new)
        if new:
            self.say(kind, self._key(kind), "\n\n".join(new))

    def _is_twin(self, kind: Kind, shown: bool, text: str) -> bool:
        twin = kind, not shown, text.strip()
        if self._unmatched[twin] == 0:
            return False
        self._unmatched[twin] -= 1
        return True

    def _count_tokens(self, info: Record) -> None:
        """Totals are cumulative, repeat between responses, and start from the parent's."""
        total, last = _tokens(info.get("total_token_usage")), _tokens(info.get("last_token_usage"))
        before = self._totals or Tokens()
        if (self._totals and total[:2] == before[:2]) or not any(total[:2] + last[:2]):
            return
        tokens = last
        if not (last.input or last.output):
            tokens = Tokens._make(max(0, a - b) for a, b in zip(total, before, strict=True))
        self._totals = total if any(total[:2]) else None
        if self._recorded and self._recorded[1][:2] == tokens[:2]:
            self._recorded, self._unpaired, self.tokens = None, None, tokens
        elif self._unpaired == tokens and self._is_unpaired_a_record:
            self._unpaired = None
        else:
            self._unpaired, self._is_unpaired_a_record, self.tokens = tokens, False, tokens
        self.say("usage", self._key("usage"), "")

    def _record_tokens(self, record: Record) -> None:
        """Hold a request's tokens until it is clear that no count has them, as in a compaction."""
        self._spend_recorded()
        tokens = _tokens(record.get("usage"))
        if self._unpaired == tokens and not self._is_unpaired_a_record:
            self._unpaired = None
        else:
            self._recorded = self._key("request"), tokens, string(record.get("model"))

    def _spend_recorded(self) -> None:
        if self._recorded:
            self.spend_apart(*self._recorded)
            self._unpaired, self._is_unpaired_a_record = self._recorded[1], True
            self._recorded = None


def _tokens(usage: Any) -> Tokens:
    get = obj(usage).get
    cached = count(get("cached_input_tokens")), count(get("cache_write_input_tokens"))
    return Tokens(count(get("input_tokens")), count(get("output_tokens")), *cached)


def _files(content: Any) -> list[Any]:
    return [block for block in array(content) if is_file(block)]


def _is_near(log: Path, thread: str) -> bool:
    if not _UUID.fullmatch(thread):
        return False
    log = log.resolve()
    home = home_of(log)
    name = f"*{thread}*"
    if any(other != log for other in log.parent.glob(name)):
        return True
    return home is not None and any(any((home / store).rglob(name)) for store in STORES)
