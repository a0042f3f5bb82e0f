"""Keeps people's text from turning into structure in the Markdown that Aura writes."""

import re

_MARKUP = re.compile(r"[\\`*\[\]<>&~|$]|(?<![^\W_])_|_(?![^\W_])|#(?!\d)|%(?=%)|=(?==)")
_BLOCK_START = re.compile(r"^(\d{0,9})((?<=\d)[.)]|(?<!\d)[-+=])")


def escaped(text: str, indent: str = "") -> str:
    """Return text that shows as it was written. Further lines start with `indent`."""
    lines = (_MARKUP.sub(r"\\\g<0>", line.strip()) for line in text.splitlines())
    return f"  \n{indent}".join(_BLOCK_START.sub(r"\1\\\2", line) for line in lines if line)
