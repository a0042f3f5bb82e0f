import asyncio
import html
import re
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aura.daemon.features.sources.links import links_in
from aura.daemon.features.sources.markup import page_markdown
from aura.daemon.features.sources.page_copies import Copy
from aura.daemon.features.sources.parse_cache import analysed
from aura.daemon.features.sources.passages import LEAD_CHARS_MAX, PASSAGE_CHARS_MAX, cut
from tests.driver import run_async
from tests.features.sources.documentation import letters

URL = "https://docs.example/v2/guide.html"
PAGE = """<html><head><title>Guide</title><script>track()</script></head><body>
<header>Sign in</header><nav><a href="other.html">Other</a></nav>
<main><header><h1 id="top">Guide<a href="#top">¶</a></h1></header>
<p>See <a href="limits.html#rate" title="t">the limits</a>, <a href="#top">above</a>.</p>
<section id="setup"><h2>Setup</h2>
<div class="highlight-python"><pre>if a &lt; b:
    <span>run</span>(*args)</pre></div>
<table><tr><th>Name</th><th>Size</th></tr><tr><td><code>int</code></td><td>4</td></tr></table>
<aside>A note.</aside></section></main><footer>Cookies</footer></body></html>"""


def copy_of(text, content_type="text/html", url=URL):
    return Copy("name", url, url, content_type, text, 0, {})


def test_a_page_becomes_markdown_with_its_code_and_tables_and_without_its_furniture():
    assert page_markdown(copy_of(PAGE)) == (
        "Guide",
        "# Guide\n\nSee [the limits](https://docs.example/v2/limits.html#rate), above.\n\n"
        "## Setup\n\n```python\nif a < b:\n    run(*args)\n```\n\n"
        "| Name | Size |\n| --- | --- |\n| `int` | 4 |\n\nA note.",
    )


def test_passages_know_their_headings_and_anchors():
    title, (first, second) = cut(copy_of(PAGE))

    assert (title, first) == ("Guide", (("Guide",), "top", "See the limits, above."))
    assert (second.headings, second.anchor) == (("Guide", "Setup"), "setup")


def test_a_definition_is_a_section_that_ends_with_its_list():
    definition = "<dl><dt id='f'>f(x=3)</dt><dd><p>" + "It does a thing. " * 8 + "</p></dd></dl>"

    _, (inside, after) = cut(copy_of(f"<h1>API</h1>{definition}<p>After.</p>"))

    assert (inside.headings, inside.anchor, inside.text[:10]) == (
        ("API", "f(x=3)"),
        "f",
        "f(x=3)\n\nIt",
    )
    assert after.headings == ("API",)


def test_each_part_of_a_long_table_or_listing_stands_alone():
    rows = "".join(f"<tr><td>row{n}</td><td>{n}</td></tr>" for n in range(200))
    code = "\n".join(f"    line({n})" for n in range(200))

    _, table = cut(copy_of(f"<table><tr><th>A</th><th>B</th></tr>{rows}</table>"))
    _, listing = cut(copy_of(f"<pre>start\n{code}</pre>"))

    assert len(table) > 2 and all(each.text.startswith("| A | B |\n| --- |") for each in table)
    assert len(listing) > 2 and all(each.text.count("```") == 2 for each in listing)
    assert listing[1].text.startswith("```\n    line(")


@pytest.mark.parametrize(
    ("text", "content_type"),
    [("# T\n\nSome *text*", "text/markdown"), ("Some <text>", "text/plain")],
)
def test_other_text_is_fetched_as_it_is_and_can_be_quoted(text, content_type):
    copy = copy_of(text, content_type)

    assert page_markdown(copy)[1] == text
    assert letters(cut(copy)[1][0].text) == "sometext"


@pytest.mark.parametrize("text", ["", "<!-- -->", "<frameset>", "<div>" * 5000, "<dl><dd>" * 5000])
def test_a_page_with_nothing_to_read_gives_nothing(text):
    copy = copy_of(text)

    assert (cut(copy)[1], links_in(copy).pages) == ([], [])
    assert letters(page_markdown(copy)[1]) == ""


WORDS = st.lists(st.text("ab中<&.", min_size=1, max_size=300), max_size=6).map(" ".join)
MARKUP = st.recursive(
    WORDS.map(html.escape),
    lambda inner: st.builds(
        lambda tag, parts: f"<{tag}>{''.join(parts)}</{tag}>",
        st.sampled_from(["div", "p", "b", "span", "blockquote", "dl", "dt", "dd", "ul", "li"]),
        st.lists(inner, max_size=4),
    ),
    max_leaves=10,
)


@given(MARKUP)
def test_passages_hold_every_word_of_a_page_in_order_and_are_bounded(markup):
    _, cuts = cut(copy_of(f"<main>{markup}</main>"))

    words = html.unescape(re.sub("<[^>]*>", "", markup))
    assert letters("".join(each.text for each in cuts)) == letters(words)
    assert all(len(each.text) <= PASSAGE_CHARS_MAX + 2 * LEAD_CHARS_MAX + 2 for each in cuts)


def test_an_index_leads_only_within_its_own_site_and_version():
    index = """<dl><dt>locks, <a href="a.html#x">Explicit</a></dt>
    <dd><dl><dt>advisory, <a href="b.html">More</a></dt></dl></dd></dl>
    <a href="/v1/a.html">old</a><a href="https://elsewhere.example/v2/">x</a>
    <a href="a.pdf">pdf</a>"""

    pages = links_in(copy_of(index)).pages

    assert [(each.url[-6:], set(each.label.split())) for each in pages] == [
        ("a.html", {"locks,", "Explicit"}),
        ("b.html", {"locks,", "advisory,", "More"}),
    ]


def test_pages_that_wait_to_be_read_take_no_thread_from_other_work():
    may_finish = threading.Event()
    copies = [Copy(f"waiting {n}", "", "", "text/plain", "", 0, {}) for n in range(40)]

    async def meanwhile():
        waiting = asyncio.gather(*(analysed(copy, lambda _: may_finish.wait(2)) for copy in copies))
        await asyncio.sleep(0)
        await asyncio.to_thread(may_finish.set)
        return await waiting

    assert all(run_async(meanwhile()))


def test_a_link_with_a_control_character_keeps_only_its_words():
    markup = "<p>See <a href='/a&#1;b'>the limits</a>.</p>"

    assert page_markdown(Copy("", "", "http://a.example/", "text/html", markup, 0, {}))[1] == (
        "See the limits."
    )
