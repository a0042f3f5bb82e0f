"""Read the records that `SessionCursor` makes of a conversation in OpenCode's database."""

import re
from pathlib import Path
from typing import Any

from aura.daemon.hosts.findings import Findings
from aura.daemon.hosts.opencode.cursor import moment
from aura.daemon.hosts.reader import Reader, Result, exited
from aura.daemon.hosts.records import (
    Record,
    array,
    count,
    integer,
    names,
    obj,
    objects,
    parsed,
    string,
)
from aura.daemon.hosts.targets import Targets
from aura.schema.sessions import Tokens

_BOOKKEEPING = names("step-start step-finish snapshot patch agent compaction")
_GOES_ON = ("tool-calls", "unknown")
_PLACEHOLDER_TITLE = re.compile(r"(?:New|Child) session - \d{4}-\S+Z(?: \(fork #\d+\))?")
_PATCHED = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+?)\s*$", re.MULTILINE)
_DIFF_BANNER = re.compile(r"^Index: .*\n=+\n", re.MULTILINE)
_REJECTED = "The user rejected permission to use this specific tool call"
_FEEDBACK = f"{_REJECTED} with the following feedback: "
_DENIED = (_REJECTED, "The user has specified a rule", "The user dismissed this question")
_CUT_SHORT = re.compile(r"terminated command after exceeding timeout|(User aborted the command)")


class OpenCodeReader(Reader):
    host = "opencode"

    def __init__(self, path: Path | None, findings: Findings, keeps_entries: bool) -> None:
        super().__init__(path, findings, keeps_entries)
        self._began_ms = self._titles = 0
        self._prompts: dict[str, list[tuple[str, int]]] = {}  # Their keys and times, by message.

    @staticmethod
    def recognises(record: Record) -> bool:
        return False  # No file of lines is OpenCode's.

    def take(self, record: Record) -> None:
        info, part = obj(record.get("info")), obj(record.get("part"))
        # The times of rows are not used, since a fork's copies get new ones.
        self.now_ms = moment(obj(info.get("time")).get("created")) or self.now_ms
        self.folder = string(obj(info.get("path")).get("cwd")) or self.folder
        made = len(self.entries)
        match record["kind"]:
            case "session":
                self._session(record)
            case "title":
                self._title(record)
            case "prompt":
                self._prompt(record["message"], info, record["parts"])
            case "added" | "part":
                self._part(record["id"], info, part)
            case "call":
                self._call(record["id"], part)
            case "result":
                self._result(record["id"], part)
            case "end":
                self._end(record["message"], info, record["steps"])
            case "undone" | "redone":
                # It has the prompt's time, so that a pause leaves out both or neither.
                for key, time in self._prompts.get(record["message"], ()):
                    self.now_ms = time
                    self.withdraw_prompt(key, is_redo=record["kind"] == "redone")
        for entry in self.entries[made:]:
            if getattr(entry.facts, "typed", False):
                self._prompts.setdefault(record["message"], []).append((entry.key, self.now_ms))

    def _session(self, row: Record) -> None:
        self.session, parent = row["id"], string(row.get("parent_id"))
        self.now_ms = self._began_ms = moment(row.get("time_created"))
        self.is_subagent = bool(parent)
        # `opencode run` takes away the tools that need a person.
        rules = objects(parsed(string(row.get("permission"))))
        denied = {string(rule.get("permission")) for rule in rules if rule.get("action") == "deny"}
        self.is_scripted = {"question", "plan_exit"} <= denied
        self.describe(self.session, string(row.get("directory")), parent, row["source"])

    def _title(self, record: Record) -> None:
        if (title := string(record["title"])) and not _PLACEHOLDER_TITLE.fullmatch(title):
            # The first title sums up the first prompt. With its time, a pause leaves out both.
            self.now_ms = record["time"] if self._titles else self._began_ms
            self._titles += 1
            self.name(f"{self.session}:{record['id']}", "title", title, is_named=self._titles > 1)

    def _prompt(self, key: str, info: Record, parts: list[Record]) -> None:
        if info.get("role") != "user":
            self.report("error", "invalid_message", f"The message {key} is damaged.")
            return
        own: list[Record] = []
        templates = []
        for part in parts:
            if part.get("type") == "file":
                own += _attached([part])
            elif part.get("type") == "subtask":
                own.append({"text": f"/{string(part.get('command'))}"})
                templates.append(string(part.get("prompt")))
            elif typed := string(obj(obj(part.get("metadata")).get("aura")).get("typed")):
                own.append({"text": typed})  # Aura's plugin saw a command become this part.
                templates.append(string(part.get("text")))
            else:
                own.append({"text": string(part.get("text"))})
        self.say("prompt", key, own)
        if templates and self.say("context", f"{key}:command", "\n".join(templates), "command"):
            self.attach(key)

    def _part(self, key: str, info: Record, part: Record) -> None:
        kind, text, time = string(part.get("type")), string(part.get("text")), obj(part.get("time"))
        self.now_ms = moment(time.get("end") or time.get("created")) or self.now_ms
        if kind == "damaged":
            self.report("error", "invalid_json", f"The part {key} is not a JSON object.")
        elif kind == "text" and (info.get("role") != "assistant" or part.get("synthetic")):
            self.say("context", key, text)
        elif kind == "text":
            self.say("compaction" if info.get("summary") is True else "reply", key, text)
        elif kind == "reasoning":
            self.say("reasoning", key, text)
        elif kind == "file":
            self.say("context", key, _attached([part]))
        elif kind == "retry":
            self.say("retry", key, _error_text(part.get("error")))
        elif kind not in _BOOKKEEPING:
            self.keep_unknown(key, kind, part)

    def _call(self, key: str, part: Record) -> None:
        """Some providers number the calls of each reply anew, so the part's id names a call."""
        state = obj(part.get("state"))
        self.now_ms = moment(obj(state.get("time")).get("start")) or self.now_ms
        self.call(key, key, string(part.get("tool")), state.get("input"))
        if self.keeps_entries and (patch := string(obj(state.get("input")).get("patchText"))):
            targets = Targets(paths=tuple(_PATCHED.findall(patch)))
            self.entries[-1].targets = self.calls[key].targets = targets

    def _result(self, key: str, part: Record) -> None:
        state = obj(part.get("state"))
        extra, time = obj(state.get("metadata")), obj(state.get("time"))
        start, end = moment(time.get("start")), moment(time.get("end"))
        self.now_ms = end or self.now_ms
        result = _outcome(state, extra)
        result.duration_ms = end - start if 0 < start <= end else None
        result.diff = _DIFF_BANNER.sub("", string(extra.get("diff")))
        result.child = string(extra.get("sessionId")) if part.get("tool") == "task" else ""
        self.answer(key, self.calls[key], result)
        if (error := string(state.get("error"))).startswith(_FEEDBACK):
            self.hear_in_result(self.calls[key], [error.removeprefix(_FEEDBACK)], "rejection")
        elif part.get("tool") == "question":
            answers = [string(one) for each in array(extra.get("answers")) for one in array(each)]
            self.hear_in_result(self.calls[key], answers, "answer")

    def _end(self, key: str, info: Record, steps: list[Record]) -> None:
        self.now_ms = moment(obj(info.get("time")).get("completed")) or self.now_ms
        if error := info.get("error"):
            is_stopped = obj(error).get("name") == "MessageAbortedError"
            label = "interrupted" if is_stopped else "error"
            self.say("other", f"{key}:error", _error_text(error), label, failed=not is_stopped)
        self.name(self.session, "model", string(info.get("modelID")))
        used = [_tokens(obj(each.get("tokens"))) for each in steps or [info]]
        self.tokens = Tokens(*map(sum, zip(*used, strict=True)))
        goes_on = info.get("finish") in _GOES_ON or info.get("summary") is True
        self.say("usage", f"{key}:usage", "", ends_turn=not goes_on)


def _outcome(state: Record, extra: Record) -> Result:
    if state.get("status") == "error":
        error = string(state.get("error"))
        if extra.get("interrupted") or error == "Tool execution aborted":
            return Result("failed", string(extra.get("output")) or error, reason="interrupted")
        return Result("failed", error, reason="denied" if error.startswith(_DENIED) else "")
    output = string(state.get("output"))
    content = [{"text": output}, *_attached(objects(state.get("attachments")))]
    if (code := integer(extra.get("exit"))) is not None:
        return exited(code, content)
    if "exit" in extra:  # The command was killed.
        cause = _CUT_SHORT.search(output[-1000:])
        reason = "" if not cause else "interrupted" if cause[1] else "timeout"
        return Result("failed", content, reason=reason)
    return Result("ok", content)


def _tokens(used: Record) -> Tokens:
    """OpenCode counts the cache apart from the input, and reasoning apart from the output."""
    read, written = (count(obj(used.get("cache")).get(name)) for name in ("read", "write"))
    output = count(used.get("output")) + count(used.get("reasoning"))
    return Tokens(count(used.get("input")) + read + written, output, read, written)


def _attached(files: list[Record]) -> list[Record]:
    """Return the files that are held inline. A text file's content is in a part of its own."""
    return [
        {"type": "image", "image_url": url}
        if url.startswith("data:image/")
        else {"type": "file", "file_data": url, "filename": file.get("filename")}
        for file in files
        if (url := string(file.get("url"))).startswith("data:") and ";base64," in url[:200]
    ]


def _error_text(error: Any) -> str:
    return string(obj(obj(error).get("data")).get("message")) or string(obj(error).get("name"))
