"""Keeps people's text from turning into structure in the Markdown that Aura writes."""

import re

# Each match starts with one of a set of characters, which is several times faster to scan for
# than alternatives are. Some of them are markup only in some places: snake_case, #12, 5%, a=b.
_MARKUP = re.compile(
    r"[\\`*\[\]<>&~|$_#%=](?:(?<![_#%=])|(?<=_)(?:(?<![^\W_]_)|(?![^\W_]))"
    r"|(?<=#)(?!\d)|(?<=%)(?=%)|(?<==)(?==))"
)
_PLAIN = re.compile(r"[^\W\d_][^\\`*\[\]<>&~|$_#%=\0-\x1f\x85\u2028\u2029]*")
_BLOCK_START = re.compile(r"\d{1,9}(?=[.)])|(?=[-+=])")


def _backslashed(match: re.Match[str]) -> str:
    return f"\\{match[0]}"


def escaped(text: str, indent: str = "") -> str:
    """Return text that shows as it was written. Further lines start with `indent`."""
    if _PLAIN.fullmatch(text):
        return text.rstrip()
    lines = []
    for line in _MARKUP.sub(_backslashed, text).splitlines():
        if start := _BLOCK_START.match(line := line.strip()):
            line = f"{start[0]}\\{line[start.end() :]}"
        if line:
            lines.append(line)
    return f"  \n{indent}".join(lines)
