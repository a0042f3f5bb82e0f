from playwright.sync_api import expect

from aura.schema.archive import Log
from aura.schema.events import conversation_id
from aura.schema.reading import Handoff
from tests.features.reading.test_handoff import imported, unfinished
from tests.features.reading.test_reading import found, mended
from tests.waiting import eventually

ROUTE = f"session?id={conversation_id('claude-1')}"


def test_the_button_shows_the_handoff_and_copying_it_is_recorded(aura, browse):
    imported(aura, unfinished(aura))
    page = browse(aura, ROUTE)
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])

    page.get_by_role("link", name="Hand off").click()
    expect(page.locator("pre.block")).to_contain_text("Document refunds")
    assert not aura.agent.call(Log(type="package")).events
    page.get_by_role("button", name="Copy the handoff").click()

    eventually(lambda: aura.agent.call(Log(type="package")).events)
    expected = aura.agent.call(Handoff(conversation="claude-1")).markdown
    assert page.evaluate("navigator.clipboard.readText()") == expected


def test_a_failure_links_to_what_made_it_pass_on_both_pages(aura, browse):
    imported(aura, mended(aura))
    id = found(aura, "test_walrus")

    for route in (f"{ROUTE}&at=entry-{id}", f"event?id={id}"):
        page = browse(aura, route)
        expect(page.get_by_text("What made it pass").first).to_be_visible()
        page.get_by_role("link", name="Bash pytest -q → ok").click()
        expect(page.get_by_text("3 passed", exact=True)).to_be_visible()


def test_an_entrys_page_names_it_and_those_around_it_in_the_readers_language(aura, browse):
    imported(aura, mended(aura))

    page = browse(aura, f"event?id={found(aura, 'test_walrus')}", locale="zh-CN")

    expect(page.locator("#content h1")).to_have_text("工具结果")
    expect(page.locator(".rows li", has_text="Fix the totals")).to_have_text("提问 Fix the totals")
