"""The Sessions view in a real browser: live, exported and replayed."""

import pytest
from markdown_it import MarkdownIt
from playwright.sync_api import expect

from aura.schema.capture import ImportSession
from aura.schema.events import conversation_id
from aura.schema.ledger import Forget
from aura.schema.summaries import ForwardReasoning
from tests.logs import PNG_BASE64, Claude, conversation

HOSTILE = '</script><img src=x onerror="window.ran=1"><script>window.ran=1</script>'
SECRET = "ghp_" + "A1b2" * 9
ROUTE = f"session?id={conversation_id('claude-1')}"


def story(folder):
    """Write a log and its subagent's, and return the first."""
    log = conversation(Claude()).prompt(f"{HOSTILE} [a](javascript:ran=1) ![b](http://localhost/b)")
    for number in range(40):
        log.bash(f"step {number}", f"output-{number}", int(number == 35))
    log.tool(HOSTILE, {HOSTILE: HOSTILE}, f"{HOSTILE} {SECRET}", thought=HOSTILE)
    patch = {"filePath": "a.py", "structuredPatch": [{"lines": ["-before", "+after"]}]}
    log.tool("Edit", {"file_path": "a.py"}, "Edited", details=patch)
    image = {"type": "image", "source": {"media_type": "image/png", "data": PNG_BASE64}}
    log.tool("Read", {"file_path": "dot.png"}, [image])
    log.tool("Agent", {"prompt": "Look"}, "Delegated", details={"agentId": "a1"})
    child = Claude(isSidechain=True, agentId="a1").prompt("Look").reply("The child's answer")
    child.save(folder / "log/subagents/agent-a1.jsonl")
    return log.reply("```python\nreturn 1\n```").save(folder / "log.jsonl")


def live(aura, folder):
    for path in (story(folder), folder / "log/subagents/agent-a1.jsonl"):
        aura.agent.call(ImportSession(path=str(path)))


@pytest.fixture(params=["live", "exported", "replayed"])
def page(request, aura, browse, tmp_path):
    file = tmp_path / "out.html"
    if request.param == "replayed":
        aura.ok("session", "replay", story(tmp_path), "-o", file)
        return browse(file.as_uri())
    live(aura, tmp_path)
    if request.param == "exported":
        aura.ok("export", "html", "--sessions", "-o", file)
    page = (
        browse(aura, "sessions")
        if request.param == "live"
        else browse(f"{file.as_uri()}#/sessions")
    )
    row = page.locator(".sessions > li")
    expect(row).to_contain_text(["46 calls"])
    row.get_by_text("Why does checkout fail?").click()
    return page


def find(page, text):
    page.get_by_placeholder("Find in this session").locator("visible=true").fill(text)
    return page.locator(".here")


def test_a_session_is_read_folded_and_everything_in_it_can_be_reached(page):
    expect(page.locator(".prose strong")).to_have_text("twice")
    expect(page.locator(".prose .hl-k")).to_have_text("return")
    expect(page.locator("[data-row]", has_text="×40").first).to_contain_text("exit 1")
    expect(page.get_by_text("output-35")).to_have_text(["exit 1: output-35"])
    expect(page.get_by_text("output-34")).to_have_count(0)

    for failure in ("测试失败", "output-35"):
        page.get_by_role("button", name="Next failure").click()
        expect(page.locator(".here")).to_contain_text(failure)
    expect(page.locator(".here")).to_be_in_viewport()
    link = page.locator(".here").get_by_role("link", name="Link").evaluate("a => a.href")

    expect(find(page, "+after").locator(".added")).to_have_text("+after")
    expect(find(page, "dot.png").locator("img")).to_have_js_property("naturalWidth", 2)
    expect(find(page, "[masked]")).to_contain_text(HOSTILE)
    assert page.evaluate("window.ran") is None and SECRET not in page.content()
    expect(page.locator(".prose :is(img, a[href^=java])")).to_have_count(0)

    find(page, "Delegated").get_by_role("link", name="Open the subagent").click()
    expect(page.get_by_text("The child's answer")).to_be_visible()

    page.goto(link)
    page.reload()
    expect(page.locator(".here")).to_contain_text("output-35")


def test_the_live_page_follows_new_entries_and_erasure_and_stays_open(aura, browse, tmp_path):
    log = Claude().prompt("Go").bash("first", "private words")
    aura.agent.call(ImportSession(path=str(log.save(tmp_path / "log.jsonl"))))
    page = browse(aura, ROUTE)
    entry = find(page, "private")
    expect(entry).to_contain_text("private words")

    aura.agent.call(ImportSession(path=str(log.bash("second", "").save(tmp_path / "log.jsonl"))))
    expect(page.locator(".entry .brief")).to_have_text(["first", "second"])
    expect(page.get_by_text("private words", exact=True)).to_be_visible()
    entry.get_by_role("link", name="Propose a memory").click()
    source = page.locator("#write-memory [name=source]").input_value()
    page.go_back()
    find(page, "private").wait_for()

    assert aura.person.call(Forget(id=source)).erased == 1
    expect(page.get_by_text("private words")).to_have_count(0)


def test_a_jump_far_into_a_long_turn_leaves_a_gap_that_can_be_filled(aura, browse, tmp_path):
    log = Claude().prompt("Go")
    for number in range(1, 601):
        log.bash(f"step {number}", "out", int(number == 500))
    aura.agent.call(ImportSession(path=str(log.save(tmp_path / "log.jsonl"))))
    page = browse(aura, ROUTE)
    numbers, more = page.locator(".entry .number"), page.locator("[data-keep] > .more-text")

    page.get_by_role("button", name="Next failure").click()

    expect(page.locator(".here")).to_contain_text("step 500")
    expect(page.locator(".here")).to_be_in_viewport()
    expect(numbers).to_have_text([str(n) for n in (*range(1, 26), *range(301, 501))])
    expect(more).to_have_text(["Show more (275)", "Show more (100)"])
    for _ in range(3):
        more.first.click()
    expect(numbers).to_have_text([str(n) for n in range(1, 601)])
    expect(more).to_have_count(0)


def test_reasoning_in_progress_is_shown_and_not_recorded(aura, browse, tmp_path):
    log = Claude()
    for record in log.prompt("Go").records:
        del record["timestamp"]
    aura.agent.call(ImportSession(path=str(log.save(tmp_path / "log.jsonl"))))
    page = browse(aura, ROUTE)

    aura.agent.call(ForwardReasoning(session="claude-1", text="The cache looks stale. So I"))

    expect(page.locator(".thinking")).to_contain_text("The cache looks stale.")
    assert aura.ok("search", "stale")["hits"] == []


def test_a_replay_is_in_chinese_fits_a_phone_and_makes_no_request(fresh, browse, tmp_path):
    fresh.ok("session", "replay", story(tmp_path), "-o", tmp_path / "out.html")

    page = browse(
        (tmp_path / "out.html").as_uri(), locale="zh-CN", viewport={"width": 360, "height": 700}
    )
    page.locator("[data-row=steps] > summary").first.click()

    expect(page.locator(".step b").first).to_have_text("运行 ls src")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.evaluate("performance.getEntriesByType('resource')") == []
    assert not fresh.home.root.exists()


def test_a_markdown_replay_masks_secrets_and_lets_no_text_become_markup(aura, tmp_path):
    aura.ok("session", "replay", story(tmp_path), "-o", tmp_path / "o", "--format", "markdown")

    written = (tmp_path / "o").read_text(encoding="utf-8")
    html = MarkdownIt("commonmark").render(written)

    assert "测试失败" in written and "The child's answer" in written and SECRET not in written
    assert not any(tag in html for tag in ("<img", "<script", "<a "))


def test_replay_refuses_to_overwrite_the_log_or_to_draw_what_is_none(aura, tmp_path):
    log, notes = story(tmp_path), tmp_path / "notes.txt"
    notes.write_bytes(b"words\n")

    assert aura.refused("session", "replay", log, "-o", log)["code"] == "same_file"
    assert aura.refused("session", "replay", notes, "-o", "x.html")["code"] == "nothing_to_replay"


def test_an_image_whose_base64_looks_like_a_key_is_replayed_whole(fresh, tmp_path):
    data = "AAAA/AKIA" + "B" * 16 + "/AA"
    image = {"type": "image", "source": {"media_type": "image/png", "data": data}}
    log = Claude().prompt([image]).save(tmp_path / "s.jsonl")

    fresh.ok("session", "replay", log, "-o", tmp_path / "s.html")

    assert data in (tmp_path / "s.html").read_text(encoding="utf-8")
