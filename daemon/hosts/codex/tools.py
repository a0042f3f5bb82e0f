"""Codex logs a tool call twice, as the model saw it and as it was shown. Merge the two."""

import re
from typing import Any

from aura.daemon.hosts.codex.results import item_call, item_result, output_result
from aura.daemon.hosts.codex.words import answers_in
from aura.daemon.hosts.content import text_of
from aura.daemon.hosts.reader import Reader, Result
from aura.daemon.hosts.records import Record, obj, parsed, string

_NOT_JSON = object()
# Some providers number the calls of every response from zero. Only time tells a rerun then.
_COUNTED_ID = re.compile(r"\D*\d{1,3}")


class Tools:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self.children: dict[str, str] = {}  # By call: the thread that it spawned.
        self._processes: dict[str, str] = {}  # By process id: the call that started it.
        self._polls: dict[str, str] = {}  # By `write_stdin` call: the process it addresses.
        self._requests: dict[str, int] = {}  # By key: a hash of the request, to tell repeats.

    def call(self, scope: str, call_id: str, payload: Record) -> None:
        kind = string(payload.get("type"))
        tool = string(payload.get("name") or obj(payload.get("function")).get("name"))
        if (namespace := string(payload.get("namespace"))).startswith("mcp__"):
            tool = f"{namespace.removesuffix('__')}__{tool}"
        raw = payload.get("arguments", payload.get("input", payload.get("action")))
        moment = self._reader.now_ms if _COUNTED_ID.fullmatch(call_id) else 0
        key, request = f"{scope}:{call_id}", hash((tool, str(raw), moment))
        while self._requests.setdefault(key, request) != request:
            key += "+"
        if (earlier := self._reader.calls.get(call_id)) and earlier.key == key:
            return
        arguments = self._arguments(raw) if kind == "function_call" else raw
        self._reader.call(key, call_id, tool or kind.removesuffix("_call"), arguments)
        if tool == "write_stdin":
            self._polls[call_id] = str(obj(arguments).get("session_id"))
        if kind in ("web_search_call", "image_generation_call"):  # These have no output record.
            outcome = Result("failed" if payload.get("status") == "failed" else "ok")
            self._reader.answer(call_id, self._reader.calls[call_id], outcome)

    def output(self, key: str, payload: Record) -> None:
        reader, call_id = self._reader, string(payload.get("call_id"))
        call = reader.calls.get(call_id)
        if call and call.outcome:
            return
        result, process = output_result(payload.get("output", payload.get("tools")))
        if call is None:
            message = f"This output answers the call {call_id}, which is not in this file."
            reader.report("warning", "result_without_call", message)
            reader.answer_nothing(key, call_id, result)
            return
        if starter := self._processes.get(self._polls.pop(call_id, "")):
            # The exit code is the command's. The call that fetched it did its job.
            if result.exit_code is not None and reader.calls[starter].outcome == "running":
                reader.answer(starter, reader.calls[starter], result)
            if process or result.exit_code is not None:
                result = Result("ok", result.content)
        elif process:
            self._processes[process] = call_id
        result.child = self.children.pop(call_id, "")
        if call.tool == "spawn_agent" and not result.child:
            # A thread that starts is described in JSON. A refusal is a sentence.
            spawned = obj(parsed(text_of(result.content)))
            result.child = string(spawned.get("agent_id"))
            if not spawned or spawned.get("error"):
                result.outcome = "failed"
        reader.answer(call_id, call, result)
        if call.tool == "request_user_input":
            reader.hear_in_result(call, answers_in(result.content), "answer")

    def completed(self, scope: str, call_id: str, kind: str, item: Record) -> None:
        reader = self._reader
        if call_id not in reader.calls:
            reader.call(f"{scope}:{call_id}", call_id, *item_call(kind, item))
        call, result = reader.calls[call_id], item_result(kind, item)
        if call.outcome != result.outcome:
            reader.answer(call_id, call, result)

    def _arguments(self, raw: Any) -> Any:
        if type(raw) is not str or not raw:
            return raw or None
        value = parsed(raw, _NOT_JSON)
        if value is not _NOT_JSON:
            return value
        message = "The call's arguments are not JSON. They are kept as text."
        self._reader.report("warning", "arguments_not_json", message)
        return raw
