"""Builds the preview of a file. No file is served with a type that a browser would execute."""

import codecs
from base64 import b64encode
from functools import lru_cache
from pathlib import Path
from typing import Any

from markupsafe import Markup, escape

from aura.daemon.core.safe_markdown import MARKDOWN_CHARS_MAX, prose
from aura.daemon.features.files.paths import explained
from aura.daemon.features.files.text import Document
from aura.daemon.features.workbench.folders import MEDIA_TYPES, hex_dump
from aura.schema.errors import Refused

TEXT_BYTES_MAX = 2 << 20
LINES_MAX = 30_000
LINE_CHARS_MAX = 5000
HIGHLIGHT_CHARS_MAX = 200_000

_RENDERED = {
    ".md": "markdown",
    ".markdown": "markdown",
    ".svg": "svg",
    ".html": "html",
    ".htm": "html",
}


@lru_cache(maxsize=2)  # The open file is looked at again every few seconds.
def _lines(name: str, text: str) -> list[Markup]:
    lines = text.removesuffix("\n").split("\n", LINES_MAX)[:LINES_MAX]
    if len(text) <= HIGHLIGHT_CHARS_MAX and max(map(len, lines)) <= LINE_CHARS_MAX:
        from pygments import highlight
        from pygments.formatters.html import HtmlFormatter
        from pygments.lexers import find_lexer_class_for_filename

        if lexer := find_lexer_class_for_filename(name, text):
            formatter = HtmlFormatter(nowrap=True, classprefix="hl-")
            html = highlight(text, lexer(stripnl=False), formatter)
            return list(map(Markup, html.split("\n")[: len(lines)]))
    return [escape(line[:LINE_CHARS_MAX] + "…" * (len(line) > LINE_CHARS_MAX)) for line in lines]


def _last_break(raw: bytes) -> int:
    """Return the end of the last line, or else of the last whole character of UTF-8."""
    if end := raw.rfind(b"\n") + 1:
        return end + (end % 2 and raw.startswith(codecs.BOM_UTF16_LE))
    return len(raw.rstrip(bytes(range(0x80, 0xC0)))) - 1


def _text(path: Path, name: str, mode: str, encoding: str | None) -> dict[str, Any]:
    with path.open("rb") as file:
        raw = file.read(TEXT_BYTES_MAX + 1)
    if is_cut := len(raw) > TEXT_BYTES_MAX:
        raw = raw[: _last_break(raw)]
    document = Document(name, raw, encoding)
    text, rendered = document.text.chars, _RENDERED.get(path.suffix.lower())
    if is_cut or (rendered == "markdown" and len(text) > MARKDOWN_CHARS_MAX):
        rendered = None
    modes = [*(["rendered"] if rendered else []), "source", *([] if is_cut else ["edit"]), "hex"]
    mode = mode if mode in modes else "source" if rendered == "html" else modes[0]
    shown: dict[str, Any] = {"modes": modes, "mode": mode, "kind": mode, "document": document}
    if mode == "source":
        is_cut = is_cut or text.count("\n") > LINES_MAX
        return shown | {"lines": _lines(path.name, text), "is_cut": is_cut}
    if mode == "rendered":
        shown["kind"] = rendered
        if rendered == "markdown":
            shown["html"] = prose(text)
        elif rendered == "svg":  # A `data:` URL has no origin, even when it is opened in a tab.
            shown["source"] = f"data:image/svg+xml;base64,{b64encode(raw).decode()}"
    return shown


def preview(path: Path, name: str, mode: str, encoding: str | None) -> dict[str, Any]:
    if not path.is_file():
        raise Refused("not_a_file", f"{name} is a pipe, a socket or a device, and has no preview.")
    with explained(name, "read"):
        status, media = path.stat(), MEDIA_TYPES.get(path.suffix.lower())
        shown: dict[str, Any] = {"modes": ["hex"], "mode": "hex", "kind": "hex", "problem": None}
        shown |= {"size": status.st_size, "changed_ns": status.st_mtime_ns, "document": None}
        if media:
            shown["modes"] = ["rendered", "hex"]
            if mode != "hex":
                shown |= {"mode": "rendered", "kind": media.partition("/")[0], "media": media}
        else:
            try:
                shown |= _text(path, name, mode, encoding)
            except Refused as refusal:
                shown["problem"] = None if refusal.code == "not_text" else refusal
        return shown | ({"rows": hex_dump(path)} if shown["kind"] == "hex" else {})
