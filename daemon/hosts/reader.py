"""What the readers of all hosts share: making entries, pairing calls and reporting findings."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, ClassVar

from msgspec import Struct
from msgspec.structs import replace

from aura.daemon.hosts.content import (
    TEXT_CHARS_MAX,
    attachment_of,
    bounded,
    capped,
    image_blocks,
    inline_image,
    text_of,
)
from aura.daemon.hosts.echo import Mixture, is_aura_call, is_aura_context, mixture_of, separate
from aura.daemon.hosts.findings import Findings
from aura.daemon.hosts.known import tool_kind
from aura.daemon.hosts.records import Record, as_json, obj, records_in, string
from aura.daemon.hosts.speakers import Split
from aura.daemon.hosts.targets import Targets, targets_of
from aura.schema.capture import Severity
from aura.schema.events import Audience, Body, Facts, conversation_of
from aura.schema.reflection import REFLECT_TOOL
from aura.schema.sessions import (
    EntryBody,
    EntryCaptured,
    Host,
    Image,
    Kind,
    Outcome,
    SessionBody,
    SessionDescribed,
    Tokens,
    call_ref,
    strings_in,
)

LABEL_CHARS_MAX = 200
UNKNOWN_TYPES_MAX = 100
ATTACHMENTS_MAX = 100  # Of one entry.


class Derived(Struct, gc=False):
    """An event of another feature that a log stands for, such as a change to Ariadne's map."""

    key: str
    facts: Facts
    body: Body
    audience: Audience


class Entry(Struct, gc=False):
    """A part of a log that becomes one event. `key` is unique in its host, and copies share it."""

    key: str
    session: str
    occurred_ms: int  # 0 where the log has no times.
    facts: EntryCaptured | SessionDescribed
    body: EntryBody | SessionBody
    # Where a host lets sessions share an id: the key of this one's first entry.
    opening: str = ""
    # If set, this is recorded in the entry's place. It is no part of the conversation.
    derived: Derived | None = None
    # Where the agent was, and what a tool call worked on. These decide whether it is excluded.
    folder: str = ""
    branch: str = ""
    targets: Targets | None = None
    # The key of the entry that this one was split from, and is recorded with.
    part_of: str = ""
    # True if it only comes with that entry, and has text that the entry never held.
    is_extra: bool = False
    # If set, this is no entry, but says that the prompt with this key was withdrawn.
    withdraws: str = ""
    is_redo: bool = False  # With `withdraws`, it says instead that the prompt stands again.


class Call(Struct, gc=False):
    key: str
    tool: str
    line: int
    echo: bool = False
    outcome: Outcome | None = None
    results: int = 0
    targets: Targets | None = None
    mixture: Mixture | None = None
    offered: tuple[str, ...] = ()  # The texts of a question, among which are its choices.


class Result(Struct, gc=False):
    outcome: Outcome
    content: Any = ""  # A string or a list of blocks.
    exit_code: int | None = None
    reason: str = ""
    duration_ms: int | None = None
    diff: str = ""
    child: str = ""  # The session of a subagent.


def exited(code: int, content: Any) -> Result:
    return Result("failed" if code else "ok", content, code)


def job_ended(status: str, content: str, exit_code: int | None) -> Result:
    """Return the result of a call that went on in the background."""
    if status == "failed" or exit_code:
        return Result("failed", content, exit_code)
    return Result("ok" if status == "completed" else "unknown", content, exit_code)


def _unoffered(answer: str, offered: tuple[str, ...]) -> str:
    """Return an answer without the choices that it begins with, which hosts join with commas."""
    while answer:
        chosen = [each for each in offered if each and f"{answer}, ".startswith(f"{each}, ")]
        if not chosen:
            break
        answer = answer[max(map(len, chosen)) + 2 :]
    return answer


class Reader:
    """Reads a log's lines in order, and appends the entries that it finds to `entries`."""

    host: ClassVar[Host]
    # Raise it with a fix that changes entries, and keep their keys. Ledgers are then corrected.
    version: ClassVar[int] = 3

    def __init__(self, path: Path | None, findings: Findings, keeps_entries: bool) -> None:
        self.path = path
        self.findings = findings
        self.keeps_entries = keeps_entries
        self.entries: list[Entry] = []
        self.line = 0
        self.session = path.name.partition(".")[0] if path else "stdin"
        self.opening = ""
        self.folder = ""
        self.branch = ""
        self.is_subagent = False
        self.is_scripted = False
        # From the start of a reflection to the next typed prompt, no entry counts as evidence.
        self.is_reflecting = False
        self.now_ms = 0
        self.calls: dict[str, Call] = {}
        self.host_loads: bool | None = None  # Whether the host would open the log, if known.
        self.tool_calls = 0
        self.failed_calls = 0
        self.unknown: Counter[str] = Counter()
        self.tokens: Tokens | None = None  # For the next entry to carry.
        self.model = ""  # The one that spent them.
        self.last_key = ""
        self._standing: list[list[str]] = []  # The keys of the prompts of each turn that stands.
        self._described: dict[tuple[str, str], tuple[str, int]] = {}

    @staticmethod
    def recognises(record: Record) -> bool:
        """Return whether a record shows that the log is this host's."""
        raise NotImplementedError

    def read(self, line: bytes) -> None:
        for record in records_in(line, self.report):
            self.take(record)

    def take(self, record: Record) -> None:
        raise NotImplementedError

    def finish(self) -> None:
        """Report what only the end of the log can show."""
        for call_id, call in self.calls.items():
            if call.outcome is None:
                message = f"The call {call_id} of {call.tool} has no result."
                self.findings.add(call.line, "warning", "call_without_result", message)

    # `Log` tells the reader how the bytes were laid out, for hosts that are strict about that.

    def on_compressed(self, *, header_has_own_frame: bool) -> None:
        """The log is a run of zstd frames."""

    def on_stray_bytes(self) -> None:
        """The current line is blank or starts with a byte order mark."""

    def on_end_of_bytes(self, *, cut_line: int | None) -> None:
        """No more bytes follow. `cut_line` is a line that is unfinished though no frame is."""

    def on_missing_line_end(self) -> None:
        """The next record is whole, but has no line end."""

    def on_unloadable(self) -> None:
        """Reading stopped early, or the log's first record has no line end."""

    def report(self, severity: Severity, code: str, message: str) -> None:
        self.findings.add(self.line, severity, code, message)

    def image(self, block: Record) -> Image:
        return inline_image(block)

    def describe(self, key: str, cwd: str, parent: str = "", forked_from: str = "") -> None:
        facts = SessionDescribed(
            self.host,
            parent=conversation_of(parent),
            forked_from=conversation_of(forked_from),
        )
        self.folder = cwd or self.folder
        self._keep(key, facts, SessionBody(self.session, cwd, branch=self.branch[:LABEL_CHARS_MAX]))
        self._described.setdefault((key, "branch"), (self.branch, 0))

    def name(self, key: str, field: str, value: str, is_named: bool = False) -> None:
        """Note the session's `title`, `model` or `branch`, if it has changed."""
        if field == "model":
            self.model = value or self.model
        last, changes = self._described.get((key, field), ("", 0))
        if value and value != last:
            self._described[key, field] = value, changes + 1
            self.label(f"{key}:{field}:{changes}", field, value, is_named)
        elif value and is_named and self._described.get((key, "named")) != (value, changes):
            self.label(f"{key}:named:{changes}", field, value, is_named)
            self.attach(f"{key}:{field}:{changes - 1}")
        if value and is_named:
            self._described[key, "named"] = self._described[key, field]

    def label(self, key: str, field: str, value: str, is_named: bool) -> None:
        body = SessionBody(**{field: value[:LABEL_CHARS_MAX]})
        self._keep(key, SessionDescribed(self.host, is_named=is_named), body)

    def attach(self, whole: str, *, is_extra: bool = False) -> None:
        """Have the last entry recorded only with another. See `Entry.part_of`."""
        if self.entries and self.entries[-1].key != whole:
            self.entries[-1].part_of, self.entries[-1].is_extra = whole, is_extra

    def say(
        self,
        kind: Kind,
        key: str,
        content: Any,
        label: str = "",
        failed: bool = False,
        ends_turn: bool = False,
        typed: bool | None = None,
    ) -> bool:
        """Add an entry that is neither a call nor a result, and return False if it is empty.

        Unless `typed` says otherwise, the prompts of a top-level conversation are the person's.
        """
        if not self.keeps_entries:
            return False
        body = self._body(content, label)
        if not (body.text or body.images or body.attachments or label or kind == "usage"):
            return False
        echo = kind in ("context", "prompt", "other") and is_aura_context(label, body.text)
        typed = kind == "prompt" and not echo and (not self.is_subagent if typed is None else typed)
        if typed or (echo and kind == "prompt"):
            self.is_reflecting = echo and REFLECT_TOOL in body.text
        facts = EntryCaptured(
            kind,
            self.host,
            outcome="failed" if failed else None,
            typed=typed,
            scripted=typed and self.is_scripted,
            echo=echo,
            ends_turn=ends_turn,
            reader=self.version,
        )
        self._add(key, facts, body)
        if kind == "prompt" and self._standing and not self.is_subagent:
            self._standing[-1].append(key)
        return True

    def hear(self, key: str, message: Split, files: Sequence[Any] = ()) -> None:
        """Add a message in the user's role: the person's words, and apart from them the rest."""
        words, added, label = message
        if not words and (added or not files):
            self.say("context", key, [added, *files], label)
            return
        self.say("prompt", key, [words, *files], label if label.startswith("/") else "")
        if added and self.say("context", f"{key}:added", added, label):
            self.attach(key)

    def hear_in_result(self, call: Call, said: Iterable[str], label: str) -> None:
        """Add what the person typed into a call's last result. A choice is the agent's text."""
        words = "\n".join(filter(None, (_unoffered(each.strip(), call.offered) for each in said)))
        key = f"{call.key}:result:{call.results}"
        if words and self.say("prompt", f"{key}:words", words, label, typed=True):
            self.attach(key)
            self.entries[-1].targets = call.targets

    def begin_turn(self) -> None:
        if self.keeps_entries:
            self._standing.append([])

    def withdraw(self, turns: int) -> None:
        """Say that the last few turns were rewound or rolled back."""
        for _ in range(min(turns, len(self._standing))):
            for key in self._standing.pop():
                self.withdraw_prompt(key)

    def withdraw_prompt(self, key: str, *, is_redo: bool = False) -> None:
        self._keep(f"{key}:withdrawn", EntryCaptured("usage", self.host), EntryBody())
        self.entries[-1].withdraws, self.entries[-1].is_redo = key, is_redo

    def spend_apart(self, key: str, tokens: Tokens, model: str) -> None:
        """Add the tokens of a request that has no message, such as an advisor's."""
        whole, before = self.last_key, (self.tokens, self.model)
        self.tokens, self.model = tokens, model or self.model
        if any(tokens) and self.say("usage", key, "", self.model):
            self.attach(whole)
        self.last_key, (self.tokens, self.model) = whole, before

    def keep_unknown(self, key: str, label: str, record: Any) -> None:
        label = label[:LABEL_CHARS_MAX] or "untyped"
        if label in self.unknown or len(self.unknown) < UNKNOWN_TYPES_MAX:
            self.unknown[label] += 1
        self.keep_plainly(key, label, record)

    def keep_plainly(self, key: str, label: str, record: Any) -> None:
        if self.keeps_entries:
            self.say("other", key, as_json(bounded(record)), label)

    def derive(self, derived: Derived) -> None:
        if self.keeps_entries:
            self._keep(derived.key, EntryCaptured("other", self.host), EntryBody())
            self.entries[-1].derived = derived

    def call(self, key: str, call_id: str, tool: str, arguments: Any) -> None:
        self.tool_calls += 1
        tool = tool[:LABEL_CHARS_MAX] or "unnamed"
        call = self.calls[call_id] = Call(key, tool, self.line)
        if self.keeps_entries:
            self.is_reflecting |= tool.endswith(REFLECT_TOOL)
            arguments = bounded({} if arguments is None else arguments)
            kind = tool_kind(self.host, tool)
            if kind == "question":
                call.offered = tuple(strings_in(arguments))
            call.echo = kind != "patch" and is_aura_call(tool, arguments)
            call.mixture = mixture_of(tool, arguments) if call.echo else None
            body = EntryBody(tool=tool, call_id=call_id, arguments=arguments)
            facts = EntryCaptured(
                "tool_call", self.host, call_ref(call_id), echo=call.echo, reader=self.version
            )
            self._add(key, facts, body)
            self.entries[-1].targets = call.targets = targets_of(arguments)

    def answer(self, call_id: str, call: Call, result: Result) -> None:
        """Add a call's result. A later one replaces the outcome of an earlier one."""
        if call.line:
            self.failed_calls += (result.outcome == "failed") - (call.outcome == "failed")
        call.outcome = result.outcome
        call.results += 1
        if not self.keeps_entries:
            return
        content, own, is_mixed = result.content, "", False
        if call.mixture:
            others, own = separate(text_of(content), call.mixture)
            if is_mixed := bool(others.strip()):
                content = others if own else content
        body = self._body(content, result.reason)
        body.tool, body.call_id = call.tool, call_id
        body.diff = result.diff and capped(result.diff)[0]
        facts = EntryCaptured(
            "tool_result",
            self.host,
            call=call_ref(call_id),
            outcome=result.outcome,
            exit_code=result.exit_code,
            duration_ms=result.duration_ms,
            echo=call.echo and not is_mixed,
            child=conversation_of(result.child),
            reader=self.version,
        )
        self._add(key := f"{call.key}:result:{call.results}", facts, body)
        self.entries[-1].targets = call.targets
        if is_mixed and own:
            echo = EntryCaptured("context", self.host, echo=True, reader=self.version)
            self._add(f"{key}:aura", echo, self._body(own, "aura"))
            self.entries[-1].part_of, self.entries[-1].targets = key, call.targets

    def answer_nothing(self, key: str, call_id: str, result: Result) -> None:
        """Add a result whose call is not in the log. It counts as no call."""
        self.answer(call_id, Call(key, "", 0), result)

    def _body(self, content: Any, label: str) -> EntryBody:
        if type(content) is list and len(content) == 1:
            content = string(obj(content[0]).get("text")) or content
        if type(content) is str and len(content) <= TEXT_CHARS_MAX:
            return EntryBody(content, label=label[:LABEL_CHARS_MAX])
        text, cut = capped(text_of(content))
        body = EntryBody(text, label=label[:LABEL_CHARS_MAX], cut=cut)
        if type(content) is not str:
            blocks = content if type(content) is list else [content]
            body.images = tuple(map(self.image, image_blocks(content)))
            body.attachments = tuple(filter(None, map(attachment_of, blocks)))[:ATTACHMENTS_MAX]
        return body

    def _add(self, key: str, facts: EntryCaptured, body: EntryBody) -> None:
        if self.is_reflecting:
            facts = replace(facts, echo=True)
        if self.tokens:
            tokens, self.tokens = self.tokens, None
            if any(tokens):
                facts = replace(
                    facts,
                    tokens_in=tokens.input,
                    tokens_out=tokens.output,
                    cache_read=tokens.cache_read,
                    cache_write=tokens.cache_write,
                    model=call_ref(self.model[:LABEL_CHARS_MAX]) if self.model else None,
                )
        self.last_key = key
        self._keep(key, facts, body)

    def _keep(
        self, key: str, facts: EntryCaptured | SessionDescribed, body: EntryBody | SessionBody
    ) -> None:
        if self.keeps_entries:
            entry = Entry(key, self.session, self.now_ms, facts, body, self.opening)
            entry.folder, entry.branch = self.folder, self.branch
            self.entries.append(entry)
