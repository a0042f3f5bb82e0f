"""Reads the links of a sitemap or an index page, each with the words that describe it."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple
from urllib.parse import urlsplit

from lxml import etree
from lxml.html import HtmlElement

from aura.daemon.features.sources.markup import absolute, base_of, is_html, tree_of
from aura.daemon.features.sources.page_copies import Copy

LINKS_MAX = 50_000
LABEL_CHARS_MAX = 200

_NOT_A_PAGE = re.compile(r"\.(png|jpe?g|gif|svg|ico|pdf|epub|zip|t?gz|bz2|xz|css|mp4)$", re.I)


class Link(NamedTuple):
    url: str
    anchor: str
    label: str


class Links(NamedTuple):
    pages: list[Link]
    sitemaps: list[str]


def _scope(url: str) -> str:
    """Return the site and its top folder, which often stands for a version or a language."""
    parts = urlsplit(url)
    top, slash, _ = parts.path.lstrip("/").partition("/")
    return f"{parts.scheme}://{parts.netloc}/{top + slash if slash else ''}"


def _term_of(entry: HtmlElement) -> str:
    """Return what an entry of a list begins with, such as the term in a book's index."""
    text = (entry.text or "").strip()
    return text or (entry[0].text_content() if len(entry) and entry[0].tag == "a" else "")


def _label(link: HtmlElement) -> str:
    """Return a link's text with the terms of its list entry and of that entry's parent."""
    words = [link.text_content()]
    for _, entry in zip(range(2), link.iterancestors("li", "dt", "dd", "td"), strict=False):
        term = entry.getprevious() if entry.tag == "dd" else entry
        words.append(_term_of(term) if term is not None else "")
    return " ".join(part[:LABEL_CHARS_MAX] for part in dict.fromkeys(words))


def _in_page(copy: Copy) -> Iterator[Link]:
    tree = tree_of(copy)
    base = base_of(tree, copy)
    resolved = cache(lambda path: absolute(base, path))
    for link in tree.iterfind(".//a[@href]"):
        path, _, anchor = link.get("href", "").partition("#")
        if url := resolved(path):
            yield Link(url, anchor, _label(link))


def links_in(copy: Copy) -> Links:
    """Return only the links to the index's own site, since other sites are not official."""
    found: Iterator[Link] = _in_page(copy)
    scope = _scope(copy.final_url)
    if not is_html(copy) and re.search(r"<(urlset|sitemapindex)\b", copy.text[:2000]):
        parser = etree.XMLParser(encoding="utf-8", resolve_entities=False, recover=True)
        root = etree.fromstring(copy.text.strip().encode(errors="replace"), parser)
        scope = absolute(copy.final_url, "/") or scope
        urls = [] if root is None else [(e.text or "").strip() for e in root.iterfind("*/{*}loc")]
        if root is not None and str(root.tag).endswith("sitemapindex"):
            return Links([], [url for url in urls if url.startswith(scope)])
        found = (Link(url, "", "") for url in urls)
    pages = [
        link
        for link in dict.fromkeys(found)
        if link.url.startswith(scope)
        and link.url != copy.final_url
        and not _NOT_A_PAGE.search(link.url)
    ]
    return Links(pages[:LINKS_MAX], [])
