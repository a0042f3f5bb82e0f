"""Read a Claude Code transcript in file order. Following parent links would lose history."""

import re
from operator import sub
from pathlib import Path
from typing import Any

from aura.daemon.hosts.claude_code.chain import Chain
from aura.daemon.hosts.claude_code.queued import Queue
from aura.daemon.hosts.claude_code.results import notice_of, result_of
from aura.daemon.hosts.claude_code.rewinds import Rewinds
from aura.daemon.hosts.claude_code.words import plan_in, words_in_result
from aura.daemon.hosts.content import is_file, text_of
from aura.daemon.hosts.findings import Findings
from aura.daemon.hosts.reader import Reader, Result
from aura.daemon.hosts.records import Record, count, names, obj, objects, string, time_ms
from aura.daemon.hosts.speakers import Split, split
from aura.schema.sessions import Tokens

UUID_CHARS = 32
RESPONSES_REMEMBERED = 256

# Bookkeeping, and copies of what other records hold.
_SKIPPED = names(
    """api-request api-request-blob api-request-route api-request-shape atis-latch call-started
    cost-state file-history-snapshot last-prompt mode permission-mode progress queue-operation
    tools-used"""
)
_SKIPPED_DETAILS = names(
    """prompt_snapshot total_tokens_reminder turn_duration stop_hook_summary"""
)
_TITLES = {"custom-title": "customTitle", "ai-title": "aiTitle"}
_ENVELOPE = names(
    """type uuid parentUuid sessionId timestamp cwd version gitBranch isSidechain userType
    entrypoint slug"""
)
# A block that opens with one of these has always been an entry of its own, and keeps that key.
_OWN_ENTRY = re.compile(
    r"\s*(?:<(?:command-(?:name|message)|local-command-\w+|bash-(?:input|stdout|stderr)"
    r"|task-notification|system-reminder|ide_\w+|teammate-message|user-prompt-submit-hook)\b"
    r"|\[Request interrupted by user)"
)
# A response's usage leaves out these requests, which were made on its behalf.
_SIDE_REQUESTS = ("advisor_message", "compaction")
_AGENT_ID = re.compile(r"[\w@.-]{1,100}")


class ClaudeReader(Reader):
    host = "claude-code"

    def __init__(self, path: Path | None, findings: Findings, keeps_entries: bool) -> None:
        super().__init__(path, findings, keeps_entries)
        self._chain = Chain(findings)
        self._root = self.session
        # A fork keeps the times of what it copies, but opens with bookkeeping of its own.
        self._opened_ms = 0
        self._sessions: set[str] = set()
        self._last_key, self._since_key = "", 0
        self._counted: dict[str, Tokens] = {}
        self._rewinds = Rewinds(self._chain)
        self._queue = Queue()
        self._last_parent = ""
        self._last_place: tuple[Any, ...] = ()
        self._last_head: tuple[Any, ...] = ()
        self._relayed: set[int] = set()  # The records that came inside progress records.
        self._has_own_log: dict[str, bool] = {}  # By subagent.
        self._summaries: dict[str, str] = {}
        self._sidechains: dict[str, str] = {}  # By record: its subagent, in old inline logs.
        self._delegated: dict[str, str] = {}  # By prompt: the call that gave it to a subagent.
        self._children: dict[str, str] = {}  # By call.
        self._tasks: dict[str, str] = {}  # By background task: its call.
        self._early: dict[str, tuple[int, Result]] = {}  # Results that no call has claimed.

    @staticmethod
    def recognises(record: Record) -> bool:
        kind = string(record.get("type"))
        return (
            not record.keys().isdisjoint(("sessionId", "parentUuid", "leafUuid", "agentId"))
            or kind in _SKIPPED
            or (kind in ("user", "assistant", "") and type(record.get("message")) is dict)
        )

    def take(self, record: Record) -> None:
        kind = string(record.get("type")) or string(obj(record.get("message")).get("role"))
        uuid, parent = _id(record.get("uuid")), _id(record.get("parentUuid"))
        link = self._chain.link(self.line, uuid, parent) if uuid else "new"
        if not self._opened_ms:
            self._opened_ms = time_ms(record.get("timestamp"))
        if kind == "progress" and link != "repeat":
            self._progress(record)
        elif kind == "queue-operation":
            self._queue.take(record)
        if link == "repeat" or kind in _SKIPPED or ("key" in record and "agentId" in record):
            return
        self.now_ms = time_ms(record.get("timestamp")) or self.now_ms
        if kind == "summary":
            self._summary(record)
            return
        self._enter_session(record, uuid, parent)
        key = self._key(record, f"{uuid}<{parent}" if link == "conflict" else uuid)
        if kind == "assistant" and not self.is_subagent:
            self._hear_queued(key)
        if kind in ("user", "assistant"):
            self._message(key, kind, record)
            self._last_parent = parent
        elif kind == "attachment":
            self._attachment(key, record)
        elif kind == "system":
            self._system(key, record)
        elif kind in _TITLES:
            title = string(record.get(_TITLES[kind]))
            self.name(self.session, "title", title, is_named=kind == "custom-title")
        else:
            self.keep_unknown(key, kind, _own_fields(record))
        if uuid in self._summaries:
            self.name(self.session, "title", self._summaries.pop(uuid))

    def finish(self) -> None:
        super().finish()
        self._chain.finish()
        for call_id, (line, _) in self._early.items():
            message = f"This result answers the call {call_id}, which is not in this file."
            self.findings.add(line, "warning", "result_without_call", message)

    def _key(self, record: Record, uuid: str) -> str:
        """A fork copies records with their uuid, so a real uuid is the whole key."""
        if not uuid:
            self._since_key += 1
            return f"{self.session}:{self._last_key}+{self._since_key}"
        key = uuid if len(uuid) >= UUID_CHARS else f"{uuid}@{record.get('timestamp', self._root)}"
        self._last_key, self._since_key = key, 0
        return key

    def _enter_session(self, record: Record, uuid: str, parent: str) -> None:
        get = record.get
        place = get("sessionId"), get("cwd"), get("gitBranch"), get("isSidechain"), bool(uuid)
        if place == self._last_place and not self.is_subagent and self.session in self._sessions:
            return
        self._last_place = place
        self._root = string(record.get("sessionId")) or self._root
        if folder := string(record.get("cwd")):
            self.folder, self.branch = folder, string(record.get("gitBranch"))
        if "isSidechain" in record or uuid:
            self.is_subagent = record.get("isSidechain") is True
        if not self.is_subagent:
            self.session = self._root
        elif uuid:
            agent = string(record.get("agentId"))
            if not agent:
                agent = self._sidechains[uuid] = self._sidechains.get(parent, uuid)
            self.session = f"{self._root}/agent-{agent}"
        if self.session not in self._sessions and (uuid or "message" in record):
            self._sessions.add(self.session)
            parent_session = self._root if self.is_subagent else ""
            now_ms = self.now_ms
            self.now_ms = self._opened_ms if len(self._sessions) == 1 else now_ms
            self.describe(self.session, string(record.get("cwd")), parent_session)
            self.now_ms = now_ms
        elif self.session in self._sessions and not self.is_subagent:
            self.name(self.session, "branch", self.branch)

    def _progress(self, record: Record) -> None:
        """Read a subagent's record that its parent's log relays, unless it has a log of its own."""
        data = obj(record.get("data"))
        if not (inner := obj(data.get("message"))):
            return
        kind, call_id = string(inner.get("type")), string(record.get("parentToolUseID"))
        uuid = _id(inner.get("uuid")) or _id(record.get("uuid"))
        agent = string(data.get("agentId")) or call_id
        if kind not in ("user", "assistant") or not (uuid and agent) or hash(uuid) in self._relayed:
            return
        self._relayed.add(hash(uuid))
        has_own_log = self._has_own_log.get(agent)
        if has_own_log is None:
            has_own_log = _has_log(self.path, agent)
            if kind == "assistant":  # Until it responds, its log may be yet to come.
                self._has_own_log[agent] = has_own_log
        if has_own_log:
            return
        outer = self.session, self.is_subagent, self.now_ms, self.model, self.last_key
        first, call = len(self.entries), self.calls.get(call_id)
        self.now_ms = time_ms(inner.get("timestamp") or record.get("timestamp")) or self.now_ms
        self.session, self.is_subagent = f"{self._root}/agent-{agent}", True
        if self.session not in self._sessions:
            self._sessions.add(self.session)
            self._children[call_id] = self.session
            self.describe(self.session, self.folder, self._root)
        key = uuid if len(uuid) >= UUID_CHARS else f"{uuid}@{inner.get('timestamp', self._root)}"
        self._message(key, kind, inner)
        self.session, self.is_subagent, self.now_ms, self.model, self.last_key = outer
        for entry in self.entries[first:]:
            entry.part_of, entry.is_extra = call.key if call else self.last_key, True

    def _hear_queued(self, response: str) -> None:
        """Add what the person typed during the turn, before the first response that saw it."""
        now_ms, last_key = self.now_ms, self.last_key
        for index, (typed_ms, text) in enumerate(self._queue.delivered()):
            self.now_ms = typed_ms or now_ms
            if self.say("prompt", f"{response}:queued:{index}", split(text).words):
                self.attach(last_key, is_extra=True)
        self.now_ms, self.last_key = now_ms, last_key

    def _summary(self, record: Record) -> None:
        # A summary often belongs to another file: it is a title only if its leaf is here.
        leaf, title = string(record.get("leafUuid")), string(record.get("summary"))
        if leaf in self._chain:
            self.name(self._root, "title", title)
        elif leaf:
            self._summaries[leaf] = title

    def _message(self, key: str, kind: str, record: Record) -> None:
        message = record.get("message")
        if type(message) is not dict:
            self.report("error", "missing_message", f"This {kind} record has no message object.")
            self.keep_plainly(key, kind, _own_fields(record))
        elif kind == "user":
            self._user(key, record, message.get("content"))
        elif record.get("isApiErrorMessage"):
            self.say("other", key, message.get("content"), "error", failed=True)
        else:
            self._assistant(key, message)

    def _assistant(self, key: str, message: Record) -> None:
        usage, response = obj(message.get("usage")), string(message.get("id"))
        # The lines of one response mostly repeat its model and its usage exactly.
        head = self.session, response, message.get("model"), usage
        if self.keeps_entries and not (response and head == self._last_head):
            self._last_head = head
            if (model := string(message.get("model"))) != "<synthetic>":
                self.name(self.session, "model", model)
            self.tokens = self._growth(response, usage)
        content = message.get("content")
        ends_turn = message.get("stop_reason") == "end_turn"
        if type(content) is str:
            self.say("reply", key, content, ends_turn=ends_turn)
        for index, block in enumerate(objects(content)):
            kind, block_key = block.get("type"), f"{key}:{index}"
            if kind == "text":
                self.say("reply", block_key, string(block.get("text")), ends_turn=ends_turn)
            elif kind in ("thinking", "redacted_thinking"):
                self.say("reasoning", block_key, string(block.get("thinking")))
            elif kind in ("tool_use", "server_tool_use", "mcp_tool_use"):
                self._tool_use(block_key, block)
            elif "tool_use_id" in block:
                self._tool_result(block_key, block, {})
            else:
                self.keep_unknown(block_key, string(kind), block)
        if self.tokens:
            self.say("usage", f"{key}:usage", "")
        if "iterations" in usage:
            self._side_requests(key, response, usage)

    def _side_requests(self, key: str, response: str, usage: Record) -> None:
        for index, request in enumerate(objects(usage["iterations"])):
            if request.get("type") in _SIDE_REQUESTS and (
                tokens := self._growth(response and f"{response}:{index}", request)
            ):
                self.spend_apart(f"{key}:usage:{index}", tokens, string(request.get("model")))

    def _growth(self, response: str, usage: Record) -> Tokens | None:
        """Each line of a response repeats its usage so far, so only the growth is counted."""
        read = count(usage.get("cache_read_input_tokens"))
        written = count(usage.get("cache_creation_input_tokens"))
        spent = count(usage.get("input_tokens")) + read + written, count(usage.get("output_tokens"))
        grown = total = Tokens(*spent, read, written)
        if had := self._counted.get(response):
            if total == had:
                return None
            total = Tokens._make(map(max, had, total))
            grown = Tokens._make(map(sub, total, had))
        if response:
            self._counted[response] = total
        if len(self._counted) > RESPONSES_REMEMBERED:
            del self._counted[next(iter(self._counted))]
        return grown if grown.input or grown.output else None

    def _tool_use(self, key: str, block: Record) -> None:
        call_id, tool = string(block.get("id")) or key, string(block.get("name"))
        if (earlier := self.calls.get(call_id)) and earlier.outcome is None:
            return
        self.call(key, call_id, tool, block.get("input"))
        if tool in ("Task", "Agent"):
            self._delegated[string(obj(block.get("input")).get("prompt"))] = call_id
        if early := self._early.pop(call_id, None):
            self.answer(call_id, self.calls[call_id], early[1])

    def _user(self, key: str, record: Record, content: Any) -> None:
        blocks, apart = [], []
        for index, block in enumerate(content if type(content) is list else ()):
            if type(block) is dict and block.get("type") == "tool_result":
                self._tool_result(f"{key}:{index}", block, obj(record.get("toolUseResult")))
            elif _OWN_ENTRY.match(text := string(obj(block).get("text"))):
                apart.append((f"{key}:{index}", text))
            else:
                blocks.append(block)
        rest = blocks if type(content) is list else content
        if not (rest or apart):
            return
        # Words beside a result were typed when the person allowed its call.
        is_remark = type(content) is list and len(content) > len(blocks) + len(apart)
        if not (label := _sender(record, is_remark)):
            self._said(
                key, record, blocks if type(content) is list else [content], apart, is_remark
            )
            return
        for block_key, text in apart:
            self._injected(block_key, split(text).label, text)
        if rest and record.get("isCompactSummary"):
            self.say("compaction", key, rest, "summary")
        elif rest:
            is_tagged = _OWN_ENTRY.match(string(rest))
            self._injected(key, split(string(rest)).label if is_tagged else label, rest)

    def _said(
        self,
        key: str,
        record: Record,
        blocks: list[Any],
        apart: list[tuple[str, str]],
        is_remark: bool,
    ) -> None:
        """Read a message that came by the person's way in, though others may have added to it."""
        files = [block for block in blocks if is_file(block)]
        parts = [_split_block(record, block) for block in blocks if not is_file(block)]
        own = [(block_key, split(text)) for block_key, text in apart]
        every = [*(part for _, part in own), *parts]
        words = "\n".join(part.words for part in every if part.words)
        added = "\n".join(part.added for part in parts if part.added)
        labels = [part.label for part in (*parts, *every) if part.label]
        label = next((each for each in labels if each[0] == "/"), labels[0] if labels else "")
        is_turn = words or files or label == "plan" or label.startswith("command-")
        if is_turn and "message" in record and not (self.is_subagent or is_remark):
            # A queued prompt does not say who sent it, and comes as its turn's did.
            self.is_scripted = _is_scripted(record)
            if self.keeps_entries and (uuid := _id(record.get("uuid"))):
                parent = _id(record.get("parentUuid"))
                self.withdraw(self._rewinds.begin_turn(uuid, parent, self._last_parent))
                self.begin_turn()
        for block_key, part in own:
            self._injected(block_key, part.label, part.added)
        first = len(self.entries)
        if self.is_subagent and (call_id := self._delegated.pop(text_of(blocks), "")):
            self._children[call_id] = self.session
        is_assignment = self.is_subagent and not _id(record.get("parentUuid"))
        if added and not words and (label == "plan" or is_assignment):
            self.say("prompt", key, [added, *files], "plan" * (label == "plan"), typed=False)
        elif added and not (words or files):
            self._injected(key, label, added)
        elif words or files:
            self.hear(key, Split(words, added, label), files)
        for block_key, part in own if len(self.entries) > first else ():
            if part.words:
                self.entries[first].part_of = block_key

    def _injected(self, key: str, label: str, content: Any) -> None:
        if label == "task-notification" and (notice := notice_of(text_of(content))):
            call_id = self._tasks.pop(notice[0], notice[0])
            if (call := self.calls.get(call_id)) and call.outcome == "running":
                self.answer(call_id, call, notice[1])
                return
        self.say("context", key, content, label)

    def _tool_result(self, key: str, block: Record, details: Record) -> None:
        call_id = string(block.get("tool_use_id"))
        call = self.calls.get(call_id)
        log = self.path if self.keeps_entries else None
        result = result_of(block, details, call.tool if call else "", log)
        agent = string(details.get("agentId"))
        result.child = f"{self._root}/agent-{agent}" if agent else self._children.pop(call_id, "")
        if result.outcome == "running":
            self._tasks[string(details.get("backgroundTaskId")) or agent] = call_id
        if call is None:
            self._early[call_id] = self.line, result
            self.answer_nothing(key, call_id, result)
        elif call.outcome is None:
            self.answer(call_id, call, result)
            if result.outcome == "failed" or call.offered:
                self.hear_in_result(call, *words_in_result(block, details, call.tool))

    def _attachment(self, key: str, record: Record) -> None:
        attachment = obj(record.get("attachment"))
        kind = string(attachment.get("type"))
        if kind == "queued_command":
            self._queue.is_logged_apart = True
            self._user(key, attachment, attachment.get("prompt"))
        elif kind == "hook_success":
            if content := attachment.get("content"):
                self.say("context", key, content, kind)
        elif kind not in _SKIPPED_DETAILS:
            rendered = [part.get("content") for part in objects(record.get("rendered"))]
            self.say("context", key, rendered or attachment.get("content") or attachment, kind)

    def _system(self, key: str, record: Record) -> None:
        kind = string(record.get("subtype"))
        content = record.get("content") or _own_fields(record)
        if kind == "compact_boundary":
            self.say("compaction", key, content, kind)
        elif kind == "api_error":
            self.say("retry", key, record.get("error") or content, kind)
        elif kind not in _SKIPPED_DETAILS or record.get("hookErrors"):
            self.say("other", key, content, kind or "system")


def _id(value: Any) -> str:
    """Ignore the phrase that replaces each id in a log that was cleaned for sharing."""
    return value if type(value) is str and " " not in value else ""


def _is_scripted(record: Record) -> bool:
    """`claude -p` can inherit the entry point of the Claude Code that ran it, so ask both."""
    entrypoint = string(record.get("entrypoint"))
    return entrypoint.startswith(("sdk", "mcp")) or record.get("promptSource") == "sdk"


def _sender(record: Record, is_remark: bool) -> str:
    """Return what a record's own fields say sent it, or nothing if it came the person's way."""
    origin = string(obj(record.get("origin")).get("kind"))
    if origin not in ("", "human", "user"):
        return origin
    if record.get("commandMode") == "task-notification":
        return "task-notification"
    is_hosts = record.get("isMeta") or record.get("isCompactSummary")
    is_hosts = is_hosts or ("toolUseResult" in record and not is_remark)
    return "meta" if is_hosts or record.get("promptSource") == "system" else ""


def _split_block(record: Record, block: Any) -> Split:
    text = block if type(block) is str else obj(block).get("text")
    if type(text) is not str:  # An attached document, say.
        return Split("", text_of([block]), string(obj(block).get("type")))
    return plan_in(record, text) or split(text)


def _has_log(parent: Path | None, agent: str) -> bool:
    if parent is None or not _AGENT_ID.fullmatch(agent):
        return False
    folders = parent.parent / parent.name.partition(".")[0] / "subagents", parent.parent
    return any((folder / f"agent-{agent}.jsonl").is_file() for folder in folders)


def _own_fields(record: Record) -> Record:
    return {name: value for name, value in record.items() if name not in _ENVELOPE}
