"""Names what went wrong in a failed call, so that the same failure is known when it comes again."""

import re
from pathlib import PurePosixPath
from typing import NamedTuple

OUTPUT_CHARS_MAX = 20_000
LINE_CHARS_MAX = 400
SYMPTOMS_MAX = 8
MISSING = "missing: "

_LINE = re.compile(r"^[ \t]*(\S[^\n]*)", re.MULTILINE)
_PLACED = re.compile(r"[:(]\d+|^\d+:\d+|^(?:error|warning)\[|^[A-Z]{1,4}\d{3,4} ")
# Linters and compilers name their rule in one of these ways.
_RULE = re.compile(
    r"""[ ][(\[]([a-z][\w/-]{2,40})[)\]]$ | \b([A-Z]{1,4}\d{3,5})\b
    |^\d+:\d+[ ]+(?:error|warning)[ ].*[ ]{2}([@\w/-]+)$""",
    re.VERBOSE,
)
_TELLING = re.compile(
    r"error|fail|fatal|panic|exception|not found|denied|refused|cannot|unknown|illegal|invalid"
    r"|错误|失败|无法|找不到|拒绝",
    re.IGNORECASE,
)
_VARYING = re.compile(r"\S*[/\\]|\b[0-9a-f]{7,}\b|\b\d[\d.]*[a-z]{0,2}\b|^\[[^\]]*\]")
_WORD = re.compile(r"[a-z_]\w+|[\u3400-\u9fff]{2}")
# A line of these words alone says that something failed, and not what.
_EMPTY = frozenset(
    """error errors err fail failed failure failures fatal exit exited code status with command task
    build test tests setup passed skipped deselected warning warnings in found file files checked
    source make npm run script the for of and to finished process non zero traceback most recent
    call last assertionerror assert suites total elifecycle see above more details""".split()  # noqa: SIM905
)
_MISSING = re.compile(r"(?:file|path) (?:does not exist|not found)|no such file", re.IGNORECASE)


class Symptom(NamedTuple):
    name: str
    start: int  # Of the line that shows it.
    end: int


def of_output(output: str) -> list[Symptom]:
    """Return the rules that a command's output says were broken, or else its telling lines."""
    rules, others = dict[str, Symptom](), dict[str, Symptom]()
    for found in _LINE.finditer(output, max(0, len(output) - OUTPUT_CHARS_MAX)):
        line, start = found[1][:LINE_CHARS_MAX].rstrip(), found.start(1)
        if _PLACED.search(line) and (rule := _RULE.search(line)):
            name, among = f"rule {rule[rule.lastindex or 0]}", rules
        elif _TELLING.search(line) and not line.startswith(("=== ", "--- PASS", "ok ")):
            words = _WORD.findall(_VARYING.sub(" ", line).lower())
            if not _is_telling(line, words):
                continue
            name, among = " ".join(words), others
        else:
            continue
        among.setdefault(name, Symptom(name, start, start + len(line)))
    return list((rules or others).values())[-SYMPTOMS_MAX:]


def _is_telling(line: str, words: list[str]) -> bool:
    """A line that begins with a time is a program's log, which passing runs print as well."""
    is_logged = re.match(r"\W?\d{2,4}[-/:]\d\d[-/:]\d\d", line)
    return len(set(words) - _EMPTY) > 1 and not is_logged


def file_name(path: str) -> str:
    return PurePosixPath(path.replace("\\", "/")).name


def of_missing_file(path: str, output: str) -> list[Symptom]:
    found = _MISSING.search(output, 0, LINE_CHARS_MAX)
    return [Symptom(f"{MISSING}{file_name(path)}", *found.span())] if found and path else []
