"""A fetched page as a tree: its title, its content without the furniture, and its Markdown."""

import html
import re
from contextlib import suppress
from urllib.parse import urljoin

import html_to_markdown
import lxml.html
from lxml import etree
from lxml.html import HtmlElement
from markdown_it import MarkdownIt

from aura.daemon.sources.copies import Copy
from aura.schema.errors import Refused

_FURNITURE = etree.XPath(
    """.//script | .//style | .//noscript | .//template | .//svg | .//nav | .//button | .//dialog
    | .//*[@role='navigation' or @role='search' or @role='banner' or @role='contentinfo']
    | .//*[@class='navheader' or @class='navfooter' or @class='toc']
    | (.//header | .//footer | .//aside)
        [not(ancestor::main or ancestor::article or ancestor::section or ancestor::*[@role='main'])]
    """
)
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
    elif is_markdown(copy):
        markup = MarkdownIt().enable("table").render(copy.text)
    else:
        markup = "".join(f"<pre>{html.escape(part)}</pre>" for part in copy.text.split("\n\n"))
    parser = lxml.html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True)
    try:
        return lxml.html.document_fromstring(markup.encode(errors="replace"), parser)
    except etree.ParserError:  # There is nothing in it.
        return lxml.html.document_fromstring("<p></p>")


def words_of(element: HtmlElement) -> str:
    return " ".join(element.text_content().split())


def title_of(tree: HtmlElement) -> str:
    found = tree.xpath("(/html/head/title | //h1)[1]")
    return words_of(found[0])[:200] if found else ""


def base_of(tree: HtmlElement, copy: Copy) -> str:
    return absolute(copy.final_url, tree.xpath("string(/html/head/base/@href)")) or copy.final_url


def absolute(base: str, link: str) -> str | None:
    with suppress(ValueError):
        if (url := urljoin(base, link.strip())).startswith(("http://", "https://")):
            return url
    return None


def content_of(tree: HtmlElement) -> HtmlElement:
    """Strip the tree of its furniture, and return the element that holds the content."""
    articles = tree.xpath("//article")
    mains = tree.xpath("//main | //*[@role='main']") or (articles if len(articles) == 1 else [])
    content: HtmlElement = max(mains or tree.xpath("//body") or [tree], key=_size)
    for element in _FURNITURE(content):
        element.drop_tree()
    for link in content.xpath(".//a[starts-with(@href, '#')]"):
        if not link.text_content().strip(_PERMALINK_SIGNS) and not link.get("id"):
            link.drop_tree()
    for block in content.iter("pre"):
        _name_language(block)
    return content


def _size(element: HtmlElement) -> int:
    return len(element.text_content())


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
        return title_of(tree_of(copy)) if is_markdown(copy) else "", copy.text
    tree = tree_of(copy)
    title, base, content = title_of(tree), base_of(tree, copy), content_of(tree)
    for link in list(content.iter("a")):
        url = absolute(base, link.get("href", ""))
        link.attrib.clear()
        if url and url.partition("#")[0] != copy.final_url:
            link.set("href", url)
        else:
            link.drop_tag()
    return title, to_markdown(markup_of(content))
