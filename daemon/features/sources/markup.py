"""Parses a fetched page, removes its menus and other surroundings, and converts it to Markdown."""

import html
import re
from contextlib import suppress
from urllib.parse import urljoin

import html_to_markdown
import lxml.html
from lxml import etree
from lxml.html import HtmlElement
from markdown_it import MarkdownIt
from msgspec import structs

from aura.daemon.features.sources.page_copies import Copy
from aura.schema.errors import Refused

# Time and memory grow with the number of elements. The largest manual pages have half this many.
ELEMENTS_MAX = 100_000
MARKDOWN_CHARS_MAX = 500_000  # Anything longer is read as plain text, which is far quicker.
TABLE_CELLS_MAX = 200_000
TITLE_WITHIN_CHARS = 10_000

_FURNITURE = etree.XPath(
    """.//script | .//style | .//noscript | .//template | .//svg | .//nav | .//button | .//dialog
    | .//*[@role='navigation' or @role='search' or @role='banner' or @role='contentinfo']
    | .//*[@class='navheader' or @class='navfooter' or @class='toc']
    | (.//header | .//footer | .//aside)
        [not(ancestor::main or ancestor::article or ancestor::section or ancestor::*[@role='main'])]
    """
)
_NESTING = "*[self::blockquote or self::ul or self::ol]"
_DEEPLY_NESTED = etree.XPath(f".//{_NESTING}[ancestor::{_NESTING}[8]]")
_PERMALINK_SIGNS = " \n\u200b¶#§🔗"
_LANGUAGE = re.compile(r"(?:language|lang|highlight)-(?!default|none)([\w+#]+)")
_OPTIONS = html_to_markdown.ConversionOptions(
    compact_tables=True,
    extract_metadata=False,
    skip_images=True,
    hidden_content="reachable",  # Such as the tabs of a code sample.
    preprocessing=html_to_markdown.PreprocessingOptions(enabled=False),
)


def is_html(copy: Copy) -> bool:
    return "html" in copy.content_type


def is_markdown(copy: Copy) -> bool:
    path = copy.final_url.partition("?")[0]
    return "markdown" in copy.content_type or path.endswith((".md", ".mdx", "llms.txt"))


def tree_of(copy: Copy) -> HtmlElement:
    if is_html(copy):
        markup = copy.text
    elif is_markdown(copy) and len(copy.text) <= MARKDOWN_CHARS_MAX:
        markup = MarkdownIt().enable("table").render(copy.text)
    else:
        markup = "<pre>" + html.escape(copy.text).replace("\n\n", "</pre><pre>")
    if markup.count("<") - markup.count("</") > ELEMENTS_MAX:
        raise Refused(
            "too_large",
            f"{copy.final_url} has more than {ELEMENTS_MAX:,} elements. Fetch a smaller page.",
        )
    parser = lxml.html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True)
    try:
        return lxml.html.document_fromstring(markup.encode(errors="replace"), parser)
    except etree.ParserError:  # There is nothing in it.
        return lxml.html.document_fromstring("<p></p>")


def words_of(element: HtmlElement) -> str:
    return " ".join(element.text_content().split())


def size_of(element: HtmlElement) -> int:
    return int(element.xpath("string-length(normalize-space())"))


def erase(element: HtmlElement) -> None:
    """Replace an element with an empty span. `drop_tree` would copy all the text before it."""
    element.clear(keep_tail=True)
    element.tag = "span"


def title_of(tree: HtmlElement) -> str:
    found = tree.xpath("(/html/head/title | //h1)[1]")
    return words_of(found[0])[:200] if found else ""


def base_of(tree: HtmlElement, copy: Copy) -> str:
    return absolute(copy.final_url, tree.xpath("string(/html/head/base/@href)")) or copy.final_url


def absolute(base: str, link: str) -> str | None:
    with suppress(ValueError):
        url = urljoin(base, link.strip())
        if url.startswith(("http://", "https://")) and url.isprintable():
            return url
    return None


def content_of(tree: HtmlElement) -> HtmlElement:
    """Remove menus and the like from the tree, and return the element that holds the content."""
    articles = tree.xpath("//article")
    mains = tree.xpath("//main | //*[@role='main']") or (articles if len(articles) == 1 else [])
    content: HtmlElement = max(mains or tree.xpath("//body") or [tree], key=size_of)
    for element in _FURNITURE(content):
        erase(element)
    for link in content.xpath(".//a[starts-with(@href, '#')]"):
        if not link.text_content().strip(_PERMALINK_SIGNS) and not link.get("id"):
            erase(link)
    for block in content.iter("pre"):
        _name_language(block)
    _flatten_what_would_swell(content)
    return content


def _span(cell: HtmlElement, name: str) -> int:
    written = cell.get(name, "").strip()[:9]
    return max(1, int(written)) if written.isdecimal() else 1


def _cells_when_filled(table: HtmlElement) -> int:
    rows = [row.xpath("td | th") for row in table.xpath("tr | */tr")]
    widest = max((sum(_span(cell, "colspan") for cell in row) for row in rows), default=0)
    spanned = sum(_span(cell, "colspan") * _span(cell, "rowspan") for row in rows for cell in row)
    return max(widest * len(rows), spanned)


def _flatten_what_would_swell(content: HtmlElement) -> None:
    """Flatten deep nesting and uneven tables, whose Markdown would be much larger than the HTML."""
    for element in _DEEPLY_NESTED(content):
        element.tag = "div"
    room = TABLE_CELLS_MAX
    for table in content.xpath(".//table"):
        if (cells := _cells_when_filled(table)) <= room:
            room -= cells
        else:
            for part in list(table.iter("table", "thead", "tbody", "tfoot", "tr", "td", "th")):
                part.tag = "div"


def _name_language(block: HtmlElement) -> None:
    around = [block, *list(block.iterancestors())[:2]]
    if found := _LANGUAGE.search(" ".join(element.get("class", "") for element in around)):
        block.set("class", f"language-{found[1]}")


def to_markdown(markup: str) -> str:
    try:
        return (html_to_markdown.convert(markup, _OPTIONS).content or "").strip("\n")
    except (html_to_markdown.ConversionError, RuntimeError) as error:
        raise Refused(
            "unreadable_page", f"The page cannot be read as HTML ({error}). Try another."
        ) from error


def markup_of(element: HtmlElement) -> str:
    return lxml.html.tostring(element, encoding="unicode", with_tail=False)


def page_markdown(copy: Copy) -> tuple[str, str]:
    """Return the title and the text. Only HTML is converted, and it keeps links to other pages."""
    if not is_html(copy):
        start = structs.replace(copy, text=copy.text[:TITLE_WITHIN_CHARS])
        return title_of(tree_of(start)) if is_markdown(copy) else "", copy.text
    tree = tree_of(copy)
    title, base, content = title_of(tree), base_of(tree, copy), content_of(tree)
    for link in list(content.iter("a")):
        url = absolute(base, link.get("href", ""))
        link.attrib.clear()
        if url and url.partition("#")[0] != copy.final_url:
            link.set("href", url)
        else:
            link.tag = "span"
    return title, to_markdown(markup_of(content))
