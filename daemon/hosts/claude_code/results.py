"""The true outcome of a Claude Code tool call, which has no field for an exit code."""

import re
from pathlib import Path

from aura.daemon.hosts.content import file_diff, side_file, text_of
from aura.daemon.hosts.reader import Result, job_ended
from aura.daemon.hosts.records import Record, array, integer, obj, objects, string

_EXIT_CODE = re.compile(r"(?:Error: )?Exit code (-?\d{1,10})\b")
_SPILLED = re.compile(
    r"(?:<persisted-output>|Error: result \().{0,300}?saved to.{0,1000}?"
    r"[/\\]([\w-]+)[/\\]tool-results[/\\]([\w-][\w.-]*\w)",
    re.DOTALL,
)
_NOTICE_FIELD = re.compile(r"<(tool-use-id|task-id|status|summary)>([^<]*)")
_NOTICE_CODE = re.compile(r"exit code (-?\d{1,10})\)?\s*$")


def result_of(block: Record, details: Record, tool: str, log: Path | None) -> Result:
    """`details` is the record's `toolUseResult`. Spilled output is fetched from beside `log`."""
    content = block.get("content")
    text = content if type(content) is str else text_of(content)
    result = Result("ok", _spilled(text, log) or content, diff=_diff(details))
    result.duration_ms = integer(details.get("totalDurationMs") or details.get("durationMs"))
    if block.get("is_error") is True:
        result.outcome = "failed"
        if code := _EXIT_CODE.match(text):
            result.exit_code = int(code[1])
    elif details.get("interrupted") is True:
        result.outcome, result.reason = "failed", "interrupted"
    elif details.get("backgroundTaskId") or details.get("status") == "async_launched":
        result.outcome = "running"
    elif tool == "Bash" and "stdout" in details and not details.get("returnCodeInterpretation"):
        result.exit_code = 0
    return result


def notice_of(text: str) -> tuple[str, Result] | None:
    """Return the call or task that a `<task-notification>` ends, and how it ended."""
    fields = dict(reversed(_NOTICE_FIELD.findall(text)))
    status = fields.get("status")
    if status not in ("completed", "failed", "killed", "stopped"):
        return None
    code = _NOTICE_CODE.search(fields.get("summary", ""))
    result = job_ended(status, text, int(code[1]) if code else None)
    return fields.get("tool-use-id") or fields.get("task-id", ""), result


def _spilled(text: str, log: Path | None) -> str:
    if named := _SPILLED.match(text):
        whole = side_file(log, named[1], "tool-results", named[2])
        return whole.decode(errors="replace") if whole else ""
    return ""


def _diff(details: Record) -> str:
    if "structuredPatch" not in details:
        return ""
    lines = []
    for hunk in objects(details["structuredPatch"]):
        old = f"{hunk.get('oldStart')},{hunk.get('oldLines')}"
        lines.append(f"@@ -{old} +{hunk.get('newStart')},{hunk.get('newLines')} @@")
        lines += [line if type(line) is str else "" for line in array(hunk.get("lines"))]
    path = details.get("filePath") or obj(details.get("file")).get("filePath")
    return file_diff(string(path), "\n".join(lines))
