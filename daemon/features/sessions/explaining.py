"""Find the line of a failed call's output that says why it failed."""

import re

SCANNED_CHARS_MAX = 100_000  # At each end of the output.
LINE_CHARS_MAX = 400

# A host's tags, and the name with which a task runner begins each line.
_WRAPPING = re.compile(r"</?tool_use_error>|^\[[a-z][\w:-]{0,40}\] ", re.MULTILINE)
# Lines that frame an error, or only repeat that there was one.
_FRAME = re.compile(
    r"""(?ix) \W*$ | [=_-]{4,} | exit\ (code|status) | \[(exit|stderr|stdout) | traceback\ \(
    | \$\  | error\ task\ failed | (ok|pass|\?|hint:|at|---\ pass:|===\ \w+)\s | (fail|pass)\W*$
    | (g?make\S*:\ \*\*\*) | npm\ (error|err!)\ (a\ complete|code|path|command|lifecycle)"""
)
# A long path before a line number would push the message out of sight.
_FOLDERS = re.compile(r"^\S*/(?=[^\s/]+:\d+:)")
# The most telling kind comes first. Python names its exception last, and the others first.
_SIGNS = [
    (re.compile(pattern), place)
    for pattern, place in (
        (r"(FAILED|ERROR) \S+(::| - )|--- FAIL: |panic: |CONFLICT |not ok \d|[●✕✖] \S", 0),
        (r"(E +)?[\w.]*\w(Error|Exception)(: |$)", -1),
        (r"(?i)(\S+:? ){0,2}(fatal|error)( ?\[?[A-Z]+\d+\]?)?: \S|thread .* panicked", 0),
        (r"\S+\.\w+(:\d+(:\d+)?:|\(\d+,\d+\):) (?!warning|note|: )\S", 0),
        (
            r"(?i).*(?<![\w/.-])(errors?|fail(s|ed|ure)?|cannot|can't|could not|unable"
            r"|denied|refused|rejected|invalid|unknown|no such|no matches"
            r"|not (found|exist)|timed out)\b",
            0,
        ),
    )
]


def explaining_line(output: str, is_command: bool) -> str:
    """A tool's own error begins with its reason. A command may print the reason anywhere."""
    if len(output) > 2 * SCANNED_CHARS_MAX:
        output = f"{output[:SCANNED_CHARS_MAX]}\n{output[-SCANNED_CHARS_MAX:]}"
    every = (line.strip()[:LINE_CHARS_MAX] for line in _WRAPPING.sub("", output).splitlines())
    lines = [line for line in every if not _FRAME.match(line)]
    if not lines:
        return ""
    if not is_command and not _FRAME.match(output.lstrip()[:LINE_CHARS_MAX]):
        return lines[0].removeprefix("Error: ")
    for sign, place in _SIGNS:
        if found := list(filter(sign.match, lines)):
            return _FOLDERS.sub("", found[place])
    return lines[-1]
