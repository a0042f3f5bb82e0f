"""Recognise Aura's own output in a log, so that it never comes back as evidence."""

import re
from typing import Any

from aura.daemon.sessions.records import obj
from aura.schema.sessions import CONTEXT_MARK, PACKAGE_HEADING

_MARKS = (CONTEXT_MARK, f"{PACKAGE_HEADING}\n", "<aura-message id=")

# `aura` where a shell expects a command: first, after an operator, or after a launcher.
_COMMAND = re.compile(
    r"""(?:^|[;&|(`\n]|\s-l?c\s+["']?|\bcmd"?:\s*["'])\s*
        (?:(?:\w+=\S*|env|exec|time|sudo|do|then|uvx|(?:uv|pipx|poetry)\s+run|timeout\s+\w+)\s+){0,8}
        ["']?(?:[^\s;&|(`]{0,300}[/\\])?
        (?:aura(?:\.exe)?|python[\d.]*\s+-m\s+aura\.cli)["']?(?=\s|$)""",
    re.VERBOSE,
)
_CALLED_FROM_CODE = re.compile(r"\btools\.(?:mcp__aura__|aura_)")


def is_aura_call(tool: str, arguments: Any) -> bool:
    if tool.startswith(("aura_", "mcp__aura__")):
        return True
    fields = obj(arguments)
    command = fields.get("command") or fields.get("cmd") or fields.get("code") or arguments
    if type(command) is list:
        command = " ".join(map(str, command))
    if type(command) is not str or "aura" not in command or tool == "apply_patch":
        return False
    return bool(_CALLED_FROM_CODE.search(command) or _COMMAND.search(command))


def is_aura_context(label: str, text: str) -> bool:
    return label == "plugin:aura" or any(mark in text for mark in _MARKS)
