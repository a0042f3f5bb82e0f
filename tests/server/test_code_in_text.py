import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markupsafe import Markup
from playwright.sync_api import expect

from aura.daemon.core.safe_markdown import with_code


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("Run `a <b>` *now*", "Run <code>a &lt;b&gt;</code> *now*"),
        ("Do:\n```\na `b`\n```\nthen", 'Do:\n<code class="block">a `b`</code>then'),
        ("  ~~~go on\na\n  ~~~", '<code class="block"><small>go on</small>a</code>'),
        ("````\n```\n````", '<code class="block">```</code>'),
        ("```go\nnever closed, ` alone", "```go\nnever closed, ` alone"),
    ],
)
def test_only_code_is_set_apart(text, html):
    assert with_code(text) == html


@given(st.lists(st.sampled_from(["`", "```", "~~~", "\n", " ", "a", "b", "<i>", "&", "[x](y)"])))
def test_no_word_is_hidden_and_no_tag_gets_through(pieces):
    html = str(with_code(text := "".join(pieces)))
    shown = re.sub(r'</?(code( class="block")?|small)>', "", html)

    assert "<" not in shown
    assert re.sub(r"[\s`~]", "", Markup(shown).unescape()) == re.sub(r"[\s`~]", "", text)


def test_a_candidate_shows_its_code_and_is_signed_with_its_fences(busy):
    busy.propose("lint", text := "Run `make`:\n```sh\nmake lint\n```")
    page = busy.open("inbox")

    expect(page.locator(".item .lead code")).to_have_text(["make", "shmake lint"])
    page.get_by_role("button", name="Accept", exact=True).click()
    expect(page.locator(".item")).to_have_count(0)
    assert busy.signed() == {"lint": text}
