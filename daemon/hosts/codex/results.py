"""The true outcome of a Codex tool call, from a display item or from the text the model saw."""

import re
import shlex
from typing import Any

from aura.daemon.hosts.content import diff_of, file_diff, text_of
from aura.daemon.hosts.reader import Result, exited
from aura.daemon.hosts.records import Record, array, count, integer, obj, parsed, string

HEADER_CHARS_MAX = 400

# Only the lines before "Output:" are the host's. A command may print anything after them.
_HEADER = re.compile(
    r"(?:(?:Chunk ID|Wall time|Exit code|Process|Script|Original token|Total output)\b.*\n)+"
    r"Output:\n?"
)
_EXIT_CODE = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d{1,10})$", re.MULTILINE)
_RUNNING = re.compile(r"Process running with session ID (\d+)")
_REFUSED = re.compile(
    r"apply_patch verification failed|unsupported (?:custom tool )?call|failed to parse function"
    r"|(?:exec command|patch) rejected|(?:exec_command|write_stdin|unified exec|tool call) failed"
    r"|execution error|failed in sandbox|aborted(?: by user|$)|command timed out|Script failed"
    r"|unable to (?:locate|read|process) image|MCP tool call (?:cancelled|error)|tool call error"
    r"|Tool `[^`]+` is not currently available|collab \w+ (?:failed|unavailable)"
)

# The second generation's events, by the item that replaced each.
ITEM_OF_EVENT = {
    "exec_command_end": "CommandExecution",
    "patch_apply_end": "FileChange",
    "mcp_tool_call_end": "McpToolCall",
}


def output_result(output: Any) -> tuple[Result, str]:
    """Return a result, and the id of the process if the command is still running."""
    if type(output) is dict and "content" in output:
        return Result("failed" if output.get("success") is False else "ok", output["content"]), ""
    text = text_of(output)
    if text.startswith('{"output"') or (text.startswith("{") and '"exit_code"' in text):
        wrapped = obj(parsed(text))
        if (code := integer(obj(wrapped.get("metadata")).get("exit_code"))) is not None:
            return exited(code, wrapped.get("output")), ""
    header = _HEADER.match(text, 0, HEADER_CHARS_MAX)
    head = header[0] if header else ""
    rest = text[len(head) :] if type(output) is str else output
    if code_text := _EXIT_CODE.search(head):
        return exited(int(code_text[1]), rest), ""
    if process := _RUNNING.search(head):
        return Result("running", rest), process[1]
    refused = _REFUSED.match(text) or _REFUSED.match(text[len(head) :].lstrip("\n"))
    return Result("failed" if refused and "Script completed" not in head else "ok", rest), ""


def item_call(kind: str, item: Record) -> tuple[str, Any]:
    """Return the tool and arguments of an item that no call announced, as in code mode."""
    if kind == "CommandExecution":
        words = [string(word) for word in array(item.get("command"))]
        script = words[2] if len(words) == 3 and words[1] in ("-lc", "-c") else shlex.join(words)
        return "exec_command", {"cmd": script or string(item.get("command"))}
    if kind == "FileChange":
        return "apply_patch", {"path": ", ".join(obj(item.get("changes")))}
    call = obj(item.get("invocation")) or item
    return f"mcp__{string(call.get('server'))}__{string(call.get('tool'))}", call.get("arguments")


def item_result(kind: str, item: Record) -> Result:
    if kind == "McpToolCall":
        result = _mcp_result(item)
    else:
        streams = string(item.get("stdout")) + string(item.get("stderr"))
        output = string(item.get("aggregated_output")) or streams
        code = integer(item.get("exit_code"))
        result = Result("ok", output) if code is None else exited(code, output)
        result.diff = "".join(_diff(*change) for change in obj(item.get("changes")).items())
    if item.get("status") in ("failed", "declined") or item.get("success") is False:
        result.outcome = "failed"
    if duration := obj(item.get("duration")):
        result.duration_ms = count(duration.get("secs")) * 1000
        result.duration_ms += count(duration.get("nanos")) // 1_000_000
    return result


def _mcp_result(item: Record) -> Result:
    reply = obj(item.get("result"))
    if error := item.get("error") or reply.get("Err"):
        return Result("failed", obj(error).get("message") or error)
    reply = obj(reply.get("Ok")) or reply
    content = reply.get("content") or reply.get("structuredContent")
    return Result("failed" if reply.get("isError") is True else "ok", content)


def _diff(path: str, change: Any) -> str:
    change = obj(change)
    content = string(change.get("content"))
    if not content:
        return file_diff(path, string(change.get("unified_diff")))
    deleted = change.get("type") == "delete"
    return diff_of(path, content, "") if deleted else diff_of(path, "", content)
