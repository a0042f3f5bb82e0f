"""Renders untrusted Markdown as HTML with no raw tags, no images, and links only to the web."""

import re
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from markupsafe import Markup, escape

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

MARKDOWN_CHARS_MAX = 50_000
HIGHLIGHT_CHARS_MAX = 10_000

_LINK = re.compile(r'<a href="([^"]*)"')
_CODE = re.compile(
    r"^[ ]*(?P<fence>`{3,}+|~{3,}+)(?P<name>[^`\n]*+)\n(?P<lines>(?:(?![ ]*(?P=fence)).*+\n)++)"
    r"[ ]*(?P=fence)[ ]*$\n?|(?<!`)`(?P<span>[^`\n]++)`(?!`)",
    re.MULTILINE,
)
_MAY_BE_MARKDOWN = re.compile(r"[\n*_`\[<#~|\\&]|^[\s\d>+-]")


def with_code(text: str) -> Markup:
    """Set code apart, and leave all else as it was written. No word is hidden from a signer."""
    return Markup(_CODE.sub(_code, str(escape(text))))


def _code(found: re.Match[str]) -> str:
    if found["span"]:
        return f"<code>{found['span']}</code>"
    name = found["name"].strip()
    label = f"<small>{name}</small>" if name else ""
    return f'<code class="block">{label}{found["lines"][:-1]}</code>'


def prose(text: str) -> Markup:
    if len(text) > MARKDOWN_CHARS_MAX or not _MAY_BE_MARKDOWN.search(text):
        return Markup(f'<p class="text">{escape(text)}</p>')
    return _rendered(text)


@lru_cache(maxsize=1024)  # A live page is drawn again for each new entry.
def _rendered(text: str) -> Markup:
    return Markup(_LINK.sub(_link, _parser().render(text)))


def _link(start: re.Match[str]) -> str:
    """Any other address, such as a file's path, is only shown on hover."""
    if start[1].lower().startswith(("https://", "http://", "mailto:")):
        return f'<a target="_blank" rel="noreferrer" href="{start[1]}"'
    return f'<a class="absent" title="{start[1]}"'


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    options = {"html": False, "breaks": True, "tasklists": True, "highlight": _highlighted}
    return MarkdownIt("commonmark", options).enable(["table", "strikethrough"]).disable("image")


def _highlighted(code: str, language: str, attributes: str) -> str:
    """Return highlighted HTML, or an empty string to have the code shown as plain text."""
    if not language or len(code) > HIGHLIGHT_CHARS_MAX:
        return ""
    from pygments import highlight
    from pygments.formatters.html import HtmlFormatter
    from pygments.lexers import get_lexer_by_name
    from pygments.util import ClassNotFound

    try:
        lexer = get_lexer_by_name(language, stripnl=False)
    except ClassNotFound:
        return ""
    return highlight(code, lexer, HtmlFormatter(nowrap=True, classprefix="hl-"))
