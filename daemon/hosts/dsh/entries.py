"""Make entries of DSH's events. Keys avoid `seq`, which a migration renumbers."""

import re
from collections import Counter
from collections.abc import Callable

from aura.daemon.hosts.content import diff_of, text_of
from aura.daemon.hosts.dsh.lifecycle import Lifecycle
from aura.daemon.hosts.dsh.rows import Row, all_data
from aura.daemon.hosts.reader import Call, Reader, Result, job_ended
from aura.daemon.hosts.records import Record, count, names, obj, objects, parsed, string
from aura.daemon.hosts.speakers import SETTING_COMMANDS
from aura.schema.sessions import Kind, Tokens

MARKER_CHARS_MAX = 400

_SHELLS = ("bash", "pwsh", "terminal_send")
# A failed command is not an error result: only its last line tells.
_ENDING = re.compile(
    r"\[(?:(?:exit code:|Command finished with exit code) (-?\d{1,10})"
    r"|killed by (signal): (\w+)|(timed out) after \d+ms)\]"
)
_BACKGROUND = re.compile(
    r"(?:^started|^\[still running after \d+ms; moved to) background job", re.M
)
_JOB_CODE = re.compile(r"exit code: (-?\d{1,10})")
_SUBAGENT = re.compile(r"started subagent (\S+)")
_PLAN_FEEDBACK = re.compile(
    r"(?:Error: )?The user chose to keep planning; their feedback: (.*)", re.S
)
# Bookkeeping, and copies of what other events hold.
_SKIPPED = names(
    """step/start step/end agent/inbox/spliced assistant/attempt request/context
    llm/retry-started job/registered compaction/start compaction/end hook/invoked
    session/end-seed subagent/catalog session/title-llm-request
    session-log-deepseek/delivery-accepted permission/preset sandbox/mode approval/policy"""
)


class Entries:
    def __init__(self, reader: Reader, scope: str, lifecycle: Lifecycle) -> None:
        self._reader, self._scope, self._life = reader, scope, lifecycle
        self._numbers: Counter[str] = Counter()
        self._messages: set[str] = set()
        self._jobs: dict[str, Call] = {}  # By call: commands that went on in the background.
        self._settled: dict[str, bytes] = {}  # By call: jobs that ended before their result.
        self._system = ""
        self.handlers: dict[str, Callable[[Row, bytes], None] | None] = {
            **dict.fromkeys(_SKIPPED),
            "turn/start": self._start_turn,
            "tool/call": self._call,
            "tool/result": self._result,
            "tool/ptc-dispatch-start": self._dispatch,
            "tool/ptc-dispatch": self._dispatch,
            "job/settled": self._job,
        }
        if reader.keeps_entries:
            self.handlers |= {
                "turn/end": self._end_turn,
                "user/message": self._user,
                "assistant/message": self._assistant,
                "llm/retry": self._retry,
                "command/run": self._command,
                **dict.fromkeys(("system/message", "request/header"), self._instructions),
                **dict.fromkeys(("compaction/summary", "compaction/prune"), self._compaction),
                **dict.fromkeys(("session/title", "subagent/descriptor"), self._title),
            }

    def key(self, name: str) -> str:
        name = f"{self._life.last_step}:{name}"
        self._numbers[name] += 1
        return f"{self._scope}:{self._life.last_turn}:{name}:{self._numbers[name]}"

    def _start_turn(self, row: Row, line: bytes) -> None:
        self._numbers.clear()
        self._messages.clear()
        self._settled.clear()

    def _is_new(self, row: Row, message_id: str) -> bool:
        """A replacement only changes what the model sees, so it is not a new message."""
        place = f"{self._life.last_step}:{message_id}"
        if type(row.surface_op) is dict or (message_id and place in self._messages):
            return False
        if not message_id.startswith("{{"):  # DSH's own fixtures put one placeholder in every id.
            self._messages.add(place)
        return True

    def _user(self, row: Row, line: bytes) -> None:
        if self._is_new(row, string(row.data.id)):
            source = obj(row.data.source)
            producer = string(source.get("kind"))
            if producer == "user":
                # Only DSH's own interface names its request. Headless, SDK and ACP look alike.
                self._reader.is_scripted = "rpcId" not in source
                self._reader.say("prompt", self.key("prompt"), row.data.content)
            else:
                self._reader.say("context", self.key("context"), row.data.content, producer)

    def _command(self, row: Row, line: bytes) -> None:
        data, key = all_data(line), self.key(row.type)
        name, words = string(data.get("name")), string(data.get("args")).strip()
        # The arguments of /plan come again as a message.
        is_said = words and name != "plan" and name not in SETTING_COMMANDS
        if is_said and obj(data.get("source")).get("kind") == "user":
            self._reader.say("prompt", key, words, f"/{name}")
        else:
            self._reader.keep_plainly(key, row.type, data)

    def _assistant(self, row: Row, line: bytes) -> None:
        reader, message = self._reader, obj(row.data.message)
        if not self._is_new(row, string(message.get("id"))):
            return
        reader.name(self._scope, "model", string(obj(message.get("source")).get("model")))
        reader.tokens = _tokens(obj(parsed(bytes(row.data.usage))))
        blocks = objects(message.get("content"))
        is_last = all(block.get("type") != "tool-call" for block in blocks)
        for block in blocks:
            if block.get("type") != "tool-call":
                kind: Kind = "reasoning" if block.get("type") == "reasoning" else "reply"
                reader.say(kind, self.key(kind), [block], ends_turn=is_last and kind == "reply")
        if reader.tokens and any(reader.tokens) and not self._life.announced:
            reader.say("usage", self.key("usage"), "")

    def _instructions(self, row: Row, line: bytes) -> None:
        if row.type == "system/message":
            text = text_of(obj(row.data.message).get("content"))
        else:
            text = string(obj(all_data(line).get("header")).get("system"))
        if text and text != self._system:
            self._system = text
            self._reader.say("context", self.key("system"), text, "system-prompt")

    def _call(self, row: Row, line: bytes) -> None:
        data = row.data
        if string(data.call_id) not in self._reader.calls:
            self._start(string(data.call_id), string(data.name), data.arguments)

    def _start(self, call_id: str, tool: str, arguments: object) -> None:
        reader, key = self._reader, ""
        if reader.keeps_entries:
            key = self.key(f"call:{call_id}")
            arguments = parsed(arguments, arguments) if type(arguments) is str else arguments
        reader.call(key, call_id, tool, arguments)

    def _result(self, row: Row, line: bytes) -> None:
        if type(row.surface_op) is dict:
            return
        message = obj(row.data.message)
        call_id = string(message.get("toolCallId") or obj(message.get("source")).get("callId"))
        code = string(obj(row.data.error).get("code"))
        if call_id not in self._reader.calls and (block := self._life.answered):
            self._start(call_id, string(block.get("name")), block.get("arguments"))
        result = Result("ok", message.get("content"), reason=code)
        if message.get("isError") is True:
            result.outcome = "unknown" if code == "TOOL_OUTCOME_UNKNOWN" else "failed"
        if self._reader.keeps_entries:
            for diff in objects(obj(parsed(bytes(row.data.meta))).get("diffs")):
                path, old, new = (string(diff.get(k)) for k in ("path", "oldText", "newText"))
                result.diff += diff_of(path, old, new)
        self._answer(call_id, result)

    def _dispatch(self, row: Row, line: bytes) -> None:
        data = all_data(line)
        call_id = string(data.get("subCallId"))
        if call_id not in self._reader.calls:
            self._start(call_id, string(data.get("name")), data.get("arguments"))
        if row.type == "tool/ptc-dispatch":
            failed = data.get("isError") is True
            self._answer(call_id, Result("failed" if failed else "ok", data.get("content")))

    def _answer(self, call_id: str, result: Result) -> None:
        reader = self._reader
        call = reader.calls.pop(call_id, None)
        if call is None:
            reader.answer_nothing(self.key(f"result:{call_id}"), call_id, result)
            return
        if call.tool in _SHELLS:
            _read_markers(text_of(result.content), result)
        elif call.tool.startswith("subagent") and (
            child := _SUBAGENT.match(text_of(result.content))
        ):
            result.child = child[1]
        reader.answer(call_id, call, result)
        if call.offered:
            reader.hear_in_result(call, *_words_in(text_of(result.content)))
        settled = self._settled.pop(call_id, None)
        if result.outcome == "running":
            self._jobs[call_id] = call
            if settled:
                self._settle(call_id, all_data(settled))

    def _job(self, row: Row, line: bytes) -> None:
        call_id = string(obj(row.data.tool_call).get("callId"))
        if call_id in self._jobs:
            self._settle(call_id, all_data(line))
        else:
            self._settled[call_id] = line

    def _settle(self, call_id: str, job: Record) -> None:
        detail, status = string(job.get("detail")), string(job.get("status"))
        code = _JOB_CODE.search(detail)
        result = job_ended(status, f"Job {status}: {detail}", int(code[1]) if code else None)
        self._reader.answer(call_id, self._jobs.pop(call_id), result)

    def _end_turn(self, row: Row, line: bytes) -> None:
        reason = obj(all_data(line).get("reason"))
        kind = string(reason.get("kind"))
        if kind not in ("completed", "forked", ""):
            text = string(obj(reason.get("error")).get("message") or reason.get("message"))
            failed = kind in ("error", "max-tokens", "blocked")
            self._reader.say("other", self.key("end"), text, kind, failed)

    def _retry(self, row: Row, line: bytes) -> None:
        failure = obj(all_data(line).get("failure"))
        code = string(failure.get("code")) or "retry"
        self._reader.say("retry", self.key("retry"), string(failure.get("message")), code)

    def _compaction(self, row: Row, line: bytes) -> None:
        label = row.type.removeprefix("compaction/")
        data, key = all_data(line), self.key(label)
        self._reader.say("compaction", key, data.get("summary"), label)
        tokens = _tokens(obj(data.get("usage")))
        self._reader.spend_apart(f"{key}:usage", tokens, string(data.get("model")))

    def _title(self, row: Row, line: bytes) -> None:
        data = all_data(line)
        title = string(data.get("title") or data.get("label"))
        is_named = obj(data.get("source")).get("kind") == "user"
        self._reader.name(self._scope, "title", title, is_named)


def _tokens(usage: Record) -> Tokens:
    read, written = count(usage.get("cacheReadTokens")), count(usage.get("cacheWriteTokens"))
    spent = count(usage.get("inputTokens")) + read + written, count(usage.get("outputTokens"))
    return Tokens(*spent, read, written)


def _words_in(result: str) -> tuple[list[str], str]:
    """Return what the person typed in rejecting a plan or answering a question."""
    if feedback := _PLAN_FEEDBACK.match(result):
        return [feedback[1]], "rejection"
    answers = objects(obj(parsed(result)).get("answers"))
    return [string(answer.get("custom")) for answer in answers], "answer"


def _read_markers(text: str, result: Result) -> None:
    ending = _ENDING.fullmatch(text[-MARKER_CHARS_MAX:].rstrip().rpartition("\n")[2])
    if ending and ending[1]:
        result.exit_code = int(ending[1])
        result.outcome = "failed" if result.exit_code else result.outcome
    elif ending:
        result.outcome, result.reason = "failed", ending[4] or f"signal {ending[3]}"
    elif result.outcome == "ok" and "background job" in text and _BACKGROUND.search(text):
        result.outcome = "running"
    elif result.outcome == "ok":
        result.exit_code = 0
