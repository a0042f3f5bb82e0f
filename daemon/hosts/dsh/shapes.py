"""What DSH requires of a header or a message on its own. Each check says what is wrong."""

from collections.abc import Iterator
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any

from msgspec import UNSET

from aura.daemon.hosts.dsh.fields import OPEN, is_count, misfit
from aura.daemon.hosts.dsh.rows import SURFACE_ROLES, TITLE_PRODUCER, Row
from aura.daemon.hosts.records import Record, array, obj, objects, string

VERSION_MAX = 4

_TOOL_CHANGES = ("tool-addition", "tool-removal")
_SOURCES = {"system": "system-prompt", "assistant": "model", "tool": "tool"}


def header_faults(header: Record, version: int) -> Iterator[str]:
    seed = "isSeeded" if version >= 2 else "seedLength"
    required = {"type", "version", "id", "createdAt", "delegationDepth"}
    allowed = required | {seed, "cwd", "parentSession", "origin", "agentPreset"}
    for name in sorted((required | {seed} - {"seedLength"}) - header.keys()):
        yield f"lacks `{name}`"
    for name, value in header.items():
        if name not in allowed:
            yield f"has the unknown field `{name}`"
        elif not _fits(name, value):
            yield f"has an invalid `{name}`"


def _fits(name: str, value: Any) -> bool:
    if name in ("version", "createdAt", "delegationDepth", "seedLength"):
        return is_count(value)
    if name == "isSeeded":
        return type(value) is bool
    if name == "cwd":
        return any(path(string(value)).is_absolute() for path in (PurePosixPath, PureWindowsPath))
    return value == "subagent" if name == "origin" else type(value) is str


def message_fault(row: Row, message: Record) -> str:
    # This runs for a third of a log's lines, so it makes its type checks without calls.
    role, source, id = SURFACE_ROLES[row.type], message.get("source"), message.get("id")
    source = source if type(source) is dict else {}
    content, producer = message.get("content"), source.get("kind")
    if not id or type(id) is not str:
        return "has no id"
    if message.get("role") != role:
        return f"must have the role `{role}`"
    if (
        producer != _SOURCES.get(role, "")
        and (role in _SOURCES or not string(producer))
        or producer in ("", "plugin")
    ):
        return f"must have the source kind `{_SOURCES.get(role, '<its producer>')}`"
    if type(content) is not list:
        return "must have a list as its content"
    for block in content:
        kind = block.get("type") if type(block) is dict else None
        if kind == "tool-result" or (kind in _TOOL_CHANGES and role != "developer"):
            return f"must not hold a `{kind}` block"
        if kind is None and role in ("assistant", "system") and type(block) is not dict:
            return "holds a block that is not an object"
    if role == "tool":
        return _result_fault(row, message, source)
    if role == "assistant" and not (string(source.get("provider")) and string(source.get("model"))):
        return "does not name its provider and model"
    if role == "system" and not all(map(_is_system_block, content)):
        return "holds a malformed block"
    return ""


def _is_system_block(block: Record) -> bool:
    kind = string(block.get("type"))
    return type(block.get("text")) is str if kind in ("text", "reasoning") else bool(kind)


def _result_fault(row: Row, message: Record, source: Record) -> str:
    call_id, is_error = message.get("toolCallId"), message.get("isError", False)
    if not string(call_id) or source.get("callId") != call_id:
        return "must name one call in both `toolCallId` and `source.callId`"
    if type(is_error) is not bool:
        return "has an `isError` that is neither true nor false"
    if row.data.error is not UNSET and not is_error:
        return "carries an error without `isError: true`"
    return ""


def request_fault(header: Any, version: int) -> str:
    if type(obj(header).get("config")) is not dict:
        return "has no `header.config` object"
    if version >= 3 and "system" in header:
        return "has `header.system`, which `system/message` replaced"
    if version >= 3 and (header.get("tools") == [] or header.get("adapterDefaults") == {}):
        return "must leave out empty `tools` and `adapterDefaults`"
    if any(tool.get("deferLoading", True) is not True for tool in objects(header.get("tools"))):
        return "has a `deferLoading` that is not true"
    return ""


def tool_change_fault(data: Record, tools_by_header: dict[int, list[str]]) -> str:
    blocks = objects(obj(data.get("message")).get("content"))
    changes = [block for block in blocks if block.get("type") in _TOOL_CHANGES]
    added = [block for block in changes if block["type"] == "tool-addition"]
    if not all(string(block.get("toolName")) for block in changes):
        return "changes a tool without naming it"
    if bool(added) != ("headerSeq" in data):
        return "must have `headerSeq` exactly when it adds tools"
    offered = tools_by_header.get(data["headerSeq"], []) if is_count(data.get("headerSeq")) else []
    if any(offered.count(block["toolName"]) != 1 or "tool" in block for block in added):
        return "adds a tool that the request header at `headerSeq` does not define once"
    return ""


def title_request_fault(messages: Any) -> str:
    source, text = {"kind": (TITLE_PRODUCER,), **OPEN}, {"type": ("text",), **OPEN}
    if found := misfit(
        messages, [{"role": ("user",), "source": source, "content": [text], **OPEN}]
    ):
        return f"`data.messages{found.path}` {found.cause}"
    is_single = len(messages) == 1 and len(messages[0]["content"]) == 1
    return "" if is_single else "`data.messages` must be one message of one block"


def catalog_fault(data: Record) -> str:
    modes = [("continuable", "one-shot"), ("continuable", "one-shot", "unknown"), ("external",)]
    version, mode = data.get("version", -1), data.get("mode")
    if not is_count(version) or version >= len(modes) or mode not in modes[version]:
        return "has an unsupported version or mode"
    if type(data.get("childId")) is not str or not is_count(data.get("childCreatedAt")):
        return "does not identify its child"
    if type(data.get("label", None if mode == "continuable" else "")) is not str:
        return "has no valid label"
    return ""


def cited_spans(cited: Any, seq: int) -> list[range] | None:
    """Return `sourceEventSeqs` as spans, or None unless it names distinct earlier events."""
    if type(cited) is list and len(cited) == 1 and type(cited[0]) is int:  # Every tool result.
        return [range(cited[0], cited[0] + 1)] if 0 <= cited[0] < seq else None
    spans = []
    for item in array(cited):
        first, last = item if type(item) is list and len(item) == 2 else (item, item)
        if type(first) is not int or type(last) is not int or not 0 <= first <= last < seq:
            return None
        spans.append(range(first, last + 1))
    if len(spans) > 1:
        if list not in map(type, cited):
            spans.sort(key=lambda span: span.start)
        if any(a.stop > b.start for a, b in zip(spans, spans[1:], strict=False)):
            return None
    return spans or None
