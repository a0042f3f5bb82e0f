"""Recognise Aura's own output in a log, so that it never comes back as evidence."""

import re
from typing import Any, NamedTuple

from aura.daemon.hosts.records import obj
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

_HERE_DOCUMENT = re.compile(
    r"<<-?\s*[\"']?(\w+)[\"']?([^\n]*)\n.*?^\s*\1$", re.DOTALL | re.MULTILINE
)
# An operator, or a word with its quoted parts. A redirection such as 2>&1 is a word.
_TOKEN = re.compile(
    r"""&&|\|[|&]?|[;&\n()]|(?:>&|\\.|'[^']*'|"(?:\\.|[^"\\])*+"|[^\s;&|()])++""", re.DOTALL
)
_SHELL = re.compile(r"\S*sh\s+-l?c\s+([\"']?)(.*)\1", re.DOTALL)
_SILENT = re.compile(r"(?:cd|export|set|source|sleep|true|echo|printf|fi|done|\w+=\S*$)(?!\S)")
_KEEPS_START = re.compile(r"cat$|head(?!\S)")
_KEEPS_LINES = re.compile(r"(?:tail|grep|sort)(?: (?:-[iEFvwABC]*\d*|-n ?\+?\d+|[^-\s]\S*))*$")
# The commands whose every line is known by the patterns below, as any command's JSON is.
_KNOWN = re.compile(
    r"\s*(?:inbox|state|search|log|record|remember|verify|taste list|package(?!.*--task))(?!\S)"
    r"|.*\s--json(?!\S)",
    re.DOTALL,
)
_EVENT_ID = re.compile(r"\b0[12][0-9a-f]{22}\b")
_SENTENCE = re.compile(
    r"Waiting: \d+\. Go|The inbox is empty\.|No memory is signed\.|Nothing matches\. Try"
    r"|Older events|No events here yet|There is no taste yet\.|It becomes memory once"
    r"|It is already signed\.|It already awaits|Do not propose it again|OK: \S+ events? in "
    r"|OK: there is no ledger here|The checkpoint does not yet cover"
    r"|Checked: chain|Left out: \d|\d+ left out: aura_|Awaiting signing|Error: .*[.?] .*\.$"
    r"|Propose a memory \(|Propose decisions: |Quote the prompt or tool|A person signs them\."
    r"|This workspace's \w+ is empty|Empty: nothing is signed\.|- Nearest (?:signed|candidate) "
)


class Mixture(NamedTuple):
    """What a shell command asked of Aura, when other programs write to the same result."""

    has_json: bool
    has_package: bool
    is_filtered: bool  # Lines may be missing, so that an indented one has lost its heading.


def command_in(arguments: Any) -> Any:
    fields = obj(arguments)
    command = fields.get("command") or fields.get("cmd") or fields.get("code") or arguments
    return " ".join(map(str, command)) if type(command) is list else command


def is_aura_call(tool: str, arguments: Any) -> bool:
    if tool.startswith(("aura_", "mcp__aura__")):
        return True
    command = command_in(arguments)
    if type(command) is not str or "aura" not in command:
        return False
    return bool(_CALLED_FROM_CODE.search(command) or _COMMAND.search(command))


def _pipelines(command: str) -> list[list[str]]:
    found: list[list[list[str]]] = [[[]]]
    for token in _TOKEN.findall(_HERE_DOCUMENT.sub(r"\2", command.replace("\\\n", " "))):
        if token in ("|", "|&"):
            found[-1].append([])
        elif token in ("&&", "||", ";", "&", "\n", "(", ")"):
            found.append([[]])
        elif token[0] in "'\"" and found[-1][-1] and not _COMMAND.search(token):
            found[-1][-1].append("''")  # An argument's words are no part of the syntax.
        else:
            found[-1][-1].append(token)
    return [[" ".join(words) for words in pipeline] for pipeline in found if pipeline[0]]


def mixture_of(tool: str, arguments: Any) -> Mixture | None:
    """Describe a call of Aura's that also runs other programs.

    Return None if the whole result must count as Aura's: when nothing else prints, and when
    Aura's output is of a form, or goes a way, that would keep it from being recognised.
    """
    command = command_in(arguments)
    if type(command) is not str or "aura_" in tool or _CALLED_FROM_CODE.search(command):
        return None
    if shell := _SHELL.fullmatch(command):
        command = shell[2]
    if re.search(r"\$\([^)]*\baura\b|`aura\b|\btools\.\w+\(", command):
        return None
    asked, filters, has_others = [], [], False
    for pipeline in _pipelines(command):
        place = next((at for at, stage in enumerate(pipeline) if _COMMAND.search(stage)), None)
        if place is None:
            has_others |= not _SILENT.match(pipeline[0]) or len(pipeline) > 1
        elif start := _COMMAND.match(pipeline[place]):
            asked.append(re.sub(r"\s--workspace[ =]\S+", "", pipeline[place][start.end() :]))
            filters += [stage for stage in pipeline[place + 1 :] if not _KEEPS_START.match(stage)]
        else:
            return None
    goes_to_a_file = any(re.search(r">(?!&|>|\s*/dev/null)", each) for each in asked)
    is_known = all(map(_KNOWN.match, asked)) and all(map(_KEEPS_LINES.match, filters))
    if goes_to_a_file or not (asked and has_others and is_known):
        return None
    words = " ".join(asked).split()
    return Mixture("--json" in words, "package" in words, bool(filters))


def separate(text: str, mixture: Mixture) -> tuple[str, str]:
    """Return the other programs' lines, and Aura's."""
    others: list[str] = []
    own: list[str] = []
    in_item = in_package = False
    for whole in text.split("\n"):
        line = whole.rstrip()
        if not line:
            (own if in_item else others).append(whole)
            continue
        is_listed = line.startswith(("- ", "## ")) and mixture.has_package
        opens = bool(_EVENT_ID.search(line)) or line.endswith(PACKAGE_HEADING)
        goes_on = line[0] == " " and (in_item or mixture.is_filtered)
        in_item = opens or goes_on or (is_listed and (in_package or mixture.is_filtered))
        is_own = in_item or bool(_SENTENCE.match(line)) or (mixture.has_json and '{"' in line)
        in_package = is_own and (in_package or line.endswith(PACKAGE_HEADING))
        (own if is_own else others).append(whole)
    return "\n".join(others), "\n".join(own).strip("\n")


def is_aura_context(label: str, text: str) -> bool:
    return label == "plugin:aura" or any(mark in text for mark in _MARKS)
