"""The limits of web pages, against our own server, on a daemon with capped memory and time."""

import gzip
import time
from contextlib import suppress

import pytest

from aura.schema.errors import Refused
from aura.schema.sources import FetchSource, RouteQuestion, SearchSources, SearchSourcesBatch
from tests.features.sources.documentation import only_these, own_site
from tests.soak.checks import only_in_soak

MIB = 1 << 20
QUESTION = "What is the rate limit of Acme?"
TEXT = {"Content-Type": "text/plain; charset=utf-8"}


@pytest.fixture
def site(fresh, call):
    with own_site() as site:
        only_these(fresh, {"acme": {"sources": [{"url": f"{site.url}/"}]}}, site.host)
        yield site


def code_of(call, request):
    with pytest.raises(Refused) as refused:
        call(request)
    return refused.value.code


def without_end(piece, seconds_between=0.0):
    def page(request):
        with suppress(OSError):
            request.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
            while True:
                request.wfile.write(piece)
                time.sleep(seconds_between)

    return page


def test_the_sizes_of_pages_and_requests(site, call, limit):
    def fetching(page):
        site.pages["/"] = page
        return FetchSource(url=f"{site.url}/", refresh=True)

    packed = {**TEXT, "Content-Encoding": "gzip"}
    limit(5 * MIB, lambda size: fetching((200, TEXT, b" " * size)))
    limit(5 * MIB, lambda size: fetching((200, packed, gzip.compress(b" " * size))))
    limit(100_000, lambda count: fetching("<br>" * count))
    assert code_of(call, fetching(without_end(b" " * MIB))) == "too_large"
    site.pages |= {f"/{n}": (302, {"Location": f"/{n - 1 or ''}"}, "") for n in range(1, 7)}
    call(fetching("<p>The rate limit is 60."))
    limit(5, lambda hops: FetchSource(url=f"{site.url}/{hops}"))
    limit(4096, lambda size: FetchSource(url=f"{site.url}/?".ljust(size, "a")))
    limit(200_000, lambda size: FetchSource(url=f"{site.url}/", max_chars=size))
    limit(2000, lambda size: RouteQuestion(question=("a go node " * size)[:size]))
    limit(2000, lambda size: SearchSources(question=(QUESTION * size)[:size]))
    limit(20, lambda count: SearchSourcesBatch(questions=[QUESTION] * count))


# Each is of a shape on which some step's cost multiplies.
WORST_PAGES = {
    "paragraphs": ("", "<p>The rate limit is sixty a minute for each key. ", 99_000),
    "furniture": ("", "<nav></nav>The rate limit is sixty a minute. ", 40_000),
    "quotations": ("<blockquote>" * 250, "<p>The rate limit is sixty a minute. ", 99_000),
    "spans": ("<table>", "<tr><td colspan=1000 rowspan=1000>The rate limit", 49_000),
    "ragged table": ("<table><tr>" + "<td>a" * 1000, "<tr><td>The rate limit", 49_000),
    "lists": ("<ul><li>" * 120, "The rate limit is sixty. ", 200_000),
    "links": ("<ul>", "<li><a href=/>Rate</a> is the limit of each key for a minute", 49_000),
    "Chinese": ("", "rate limit 每分钟六十次", 170_000),
}


@only_in_soak
@pytest.mark.parametrize("shape", WORST_PAGES)
def test_the_worst_page_is_fetched_and_searched(site, call, tally, shape):
    start, unit, count = WORST_PAGES[shape]
    site.pages["/"] = start + unit * count

    assert "limit" in call(FetchSource(url=f"{site.url}/")).text
    assert call(SearchSources(question=QUESTION, max_sources=1)).passages
    tally["limits tried"] += 1


@only_in_soak
def test_a_sitemap_and_a_markdown_page_of_the_largest_size(fresh, site, call, tally):
    urls = "".join(f"<url><loc>{site.url}/rate/{n}</loc></url>" for n in range(80_000))
    site.pages["/map"] = (200, {"Content-Type": "application/xml"}, f"<urlset>{urls}</urlset>")
    markdown = "- [a]( The rate limit is 60.\n" * 180_000
    site.pages["/rate/0"] = (200, {"Content-Type": "text/markdown"}, markdown)
    only_these(fresh, {"acme": {"indexes": [f"{site.url}/map"]}}, site.host)

    assert call(SearchSources(question=QUESTION)).passages
    assert len([path for path, _ in site.asked if path != "/robots.txt"]) <= 7
    tally["limits tried"] += 2


@only_in_soak
def test_a_site_that_trickles_is_given_up(site, call, tally):
    site.pages["/"] = without_end(b"a", seconds_between=0.5)

    assert code_of(call, FetchSource(url=f"{site.url}/")) == "timeout"
    batch = call(SearchSourcesBatch(questions=[QUESTION] * 3, concurrency=1))

    assert [each.mode for each in batch.results] == ["error", "timeout", "timeout"]
    tally["limits tried"] += 2
