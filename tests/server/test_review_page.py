"""The review page, in a real browser."""

import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect

from aura.schema.ledger import Record
from aura.schema.memory import Remember, State, Why, WriteMemory
from aura.schema.review import Inbox, Review
from aura.schema.taste import ListTaste, TasteAdd, TasteReview

MARKUP = '<img src=x onerror="window.hit=1"></script></textarea>{{7*7}}'


def propose(aura, key, text, reason="It was decided.", seen="The load test ran."):
    source = aura.agent.call(Record(text=seen)).id
    return aura.agent.call(
        Remember(layer="high", key=key, text=text, source=source, reason=reason)
    ).id


def signed(aura):
    return {each.key: each.text for each in aura.agent.call(State()).memories}


def test_a_memorys_whole_life(aura, browse):
    page = browse(aura, "inbox")
    expect(page.get_by_text("Nothing awaits review")).to_be_visible()
    propose(aura, "storage", "Use SQLite")
    expect(page.locator(".item")).to_contain_text("The load test ran.")
    page.get_by_label("Signing as").fill("Ada")

    page.get_by_role("button", name="Defer").click()
    expect(page.locator(".item .tag", has_text="Deferred")).to_be_visible()
    page.get_by_role("button", name="Edit").click()
    page.get_by_label("Text").fill("Use SQLite in WAL mode")
    page.get_by_role("button", name="Accept with these words").click()
    expect(page.locator(".item")).to_have_count(0)

    propose(aura, "storage", "Use Mongo in WAL mode")
    expect(page.locator(".old del")).to_have_text("SQLite")
    page.get_by_label("Reason (optional)").fill("We need joins")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Reject").click()
    expect(page.locator(".item")).to_have_count(0)

    page.get_by_role("link", name="Now").click()
    expect(page.locator(".memory")).to_contain_text("Use SQLite in WAL mode")
    page.get_by_text("Change", exact=True).click()
    page.get_by_role("button", name="Retire").click()
    expect(page.get_by_text("Nothing is signed yet")).to_be_visible()

    page.get_by_role("link", name="History").click()
    for told in ("Edited and signed by Ada", "We need joins", "Retired by Ada", "Version 1"):
        expect(page.locator(".history")).to_contain_text(told)
    page.get_by_role("button", name="Bring it back").click()
    expect(page.locator(".versions > .current")).to_be_visible()


def test_twenty_candidates_by_keyboard_with_a_slip_undone(aura, browse):
    for number in range(20):
        propose(aura, f"key {number:03}", f"Text {number}")
    page = browse(aura, "inbox")
    expect(page.locator(".item").first).to_be_focused()

    page.keyboard.press("r")
    expect(page.locator(".item")).to_have_count(19)
    page.keyboard.press("u")
    expect(page.locator(".item:has(h2:text('key 000'))")).to_be_focused()
    page.keyboard.type("ar" * 10)

    expect(page.get_by_text("Nothing awaits review")).to_be_visible()
    assert sorted(signed(aura)) == [f"key {number:03}" for number in range(0, 20, 2)]


def test_live_updates_and_reloads_keep_the_scroll_position_and_a_half_typed_edit(aura, browse):
    ids = [propose(aura, f"key {number:03}", f"Text {number}") for number in range(12)]
    page = browse(aura, "inbox")
    item = page.locator(f"#item-{ids[6]}")
    item.get_by_role("button", name="Edit").click()
    item.get_by_label("Text").fill("Half")
    top = item.bounding_box()["y"]

    aura.person.call(Review(id=ids[0], action="accept"))
    propose(aura, "late", "One more")
    expect(page.locator(".item").last).to_contain_text("One more")
    page.keyboard.type(" typed")

    assert item.bounding_box()["y"] == pytest.approx(top, abs=2)
    page.reload()
    expect(item.get_by_label("Text")).to_have_value("Half typed")
    aura.person.call(Review(id=ids[6], action="reject"))
    expect(item).to_have_class("card item gone")
    expect(item.get_by_label("Text")).to_have_value("Half typed")


def test_signing_what_has_since_changed_is_refused_and_the_change_is_shown(aura, browse):
    mine, rival = propose(aura, "storage", "Use SQLite"), propose(aura, "storage", "Use Mongo")
    page = browse(aura, "inbox")
    item = page.locator(f"#item-{mine}")
    expect(item.locator(".rival")).to_contain_text("Use Mongo")

    aura.person.call(Review(id=rival, action="accept"))
    expect(item.get_by_text("This changed while")).to_be_visible()
    item.get_by_role("button", name="Accept", exact=True).click()

    expect(item.locator(".error")).to_contain_text("changed after you were shown it")
    expect(item.locator(".old")).to_contain_text("Use Mongo")
    expect(item.locator("form")).not_to_have_attribute("aria-busy", "true")
    assert signed(aura) == {"storage": "Use Mongo"}
    item.get_by_role("button", name="Accept", exact=True).click()
    expect(item).to_have_count(0)
    assert signed(aura) == {"storage": "Use SQLite"}


def test_a_person_writes_a_memory_on_the_page(aura, browse):
    page = browse(aura)
    page.get_by_text("Write a memory").click()
    page.get_by_label("Key").fill("deploys")
    page.get_by_label("Text").fill("Never on Fridays")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("button", name="Sign", exact=True)).to_be_focused()
    page.keyboard.press("Enter")

    expect(page.locator(".memory")).to_contain_text("Never on Fridays")
    assert aura.agent.call(Why(key="deploys")).histories[0].versions[0].memory.proposer == "person"


def test_the_life_of_a_taste_and_a_card(aura, browse):
    page = browse(aura, "taste")
    page.get_by_text("State a preference", exact=True).click()
    page.locator("#add-taste textarea").fill("Short names")
    page.get_by_role("button", name="Sign", exact=True).click()
    expect(page.locator("#tastes")).to_contain_text("Self-stated")
    aura.agent.call(TasteAdd(attitude="Small commits"))
    aura.agent.call(TasteReview(id=aura.agent.call(ListTaste()).tastes[0].id, action="pause"))

    page.get_by_role("link", name="Inbox").click()
    expect(page.locator(".item")).to_have_count(2)
    page.keyboard.type("aa")
    expect(page.locator(".item")).to_have_count(0)
    page.get_by_role("link", name="Taste").click()
    page.locator(".taste.paused").get_by_text("Change").click()
    page.get_by_role("button", name="Resume").click()
    expect(page.locator(".taste.active")).to_have_count(2)

    page.get_by_text("Group tastes into a card").click()
    for box in page.get_by_role("checkbox").all():
        box.check()
    page.locator("#add-card").get_by_label("Title").fill("Small things")
    page.locator("#add-card [name=attitude]").fill("Less is more")
    page.get_by_role("button", name="Make the card").click()
    page.locator(".taste-card").get_by_role("button", name="Accept").click()
    page.locator(".taste-card.active summary", has_text="Split").click()
    for title, field in zip("AB", page.locator("[data-split] input").all(), strict=True):
        field.fill(title)
    page.get_by_role("button", name="Split").click()
    expect(page.locator("#cards .taste-card.candidate h3")).to_have_text(["A", "B"])


def test_the_view_only_link_cannot_sign_and_a_stranger_sees_nothing(aura, browse):
    propose(aura, "storage", "Use SQLite")
    page = browse(aura.status().url)
    page.get_by_role("link", name="Inbox").click()

    expect(page.locator(".item")).to_contain_text("Use SQLite")
    expect(page.get_by_text("View only. To sign, run aura open")).to_be_visible()
    assert (page.locator(".item button").count(), "aura_" in page.url) == (0, False)
    stranger = browse(page.url)
    expect(stranger.get_by_role("heading", name="Sign in to Aura")).to_be_visible()
    assert "SQLite" not in stranger.content()
    assert aura.agent.call(Inbox()).total == 1


def test_a_browser_stays_signed_in_and_live_across_a_restart_with_no_cookie(fresh, browse):
    page = browse(fresh, "inbox")
    expect(page.get_by_text("Nothing awaits review")).to_be_visible()
    fresh.stop()
    expect(page.get_by_text("The daemon is not answering")).to_be_visible()

    propose(fresh, "storage", "Use SQLite")
    page.get_by_role("button", name="Accept", exact=True).click()

    expect(page.get_by_text("Nothing awaits review")).to_be_visible()
    assert (signed(fresh), page.context.cookies()) == ({"storage": "Use SQLite"}, [])


def test_the_archive_pages_and_filters_and_workspaces_switch(aura, browse, tmp_path):
    for number in range(105):
        aura.agent.call(Record(text=f"note {number}"))
    propose(aura, "storage", "Use SQLite")
    (tmp_path / "other").mkdir()
    aura.agent.call(Record(text="far away", workspace=str(tmp_path / "other")))
    page = browse(aura, "archive")
    expect(page.locator("#verified")).to_have_text("Verified")

    page.get_by_role("link", name="Older").click()
    expect(page.locator(".events li")).to_have_count(7)
    page.get_by_label("Type").select_option("memory")
    expect(page.locator(".events li")).to_have_count(1)
    page.get_by_label("Workspace").select_option(str(tmp_path / "other"))
    expect(page.locator("#status")).to_contain_text("1 event")


def test_tampering_shows_on_the_page(fresh, browse):
    fresh.ok("record", "one")
    page = browse(fresh)
    expect(page.locator("#verified")).to_have_text("Verified")
    with closing(sqlite3.connect(fresh.ok("verify")["path"])) as db, db:
        db.execute("UPDATE events SET actor = 'person'")

    page.locator("#verified").click()

    expect(page.get_by_role("alert")).to_contain_text("Event 1")


def test_markup_stays_text_and_fits_a_narrow_chinese_page_live_and_offline(aura, browse):
    text = MARKUP + "长" * 80 + "w" * 120
    aura.person.call(
        Review(
            id=propose(aura, MARKUP, text, MARKUP, MARKUP),
            action="accept",
            signer=MARKUP,
            reason=MARKUP,
        )
    )
    propose(aura, MARKUP, text + " more", MARKUP, MARKUP)
    aura.person.call(TasteAdd(attitude=text, example=MARKUP, avoid=MARKUP))
    aura.ok("export", "html", "--archive", "-o", "out.html")
    options = {"locale": "zh-CN", "viewport": {"width": 360, "height": 700}}

    for page in (
        browse(aura, **options),
        browse((aura.workspace / "out.html").as_uri(), **options),
    ):
        for name in ("当前", "收件箱", "偏好", "历史", "档案"):
            page.locator(".tabs").get_by_role("link", name=name).click()
            expect(page.get_by_role("heading", name=name, level=1)).to_be_visible()
            assert MARKUP in page.locator("#content").inner_text()
            assert page.evaluate("[window.hit, document.documentElement.scrollWidth]") == [
                None,
                360,
            ]


def test_the_offline_file_asks_for_nothing_and_holds_only_what_is_cited(aura, browser):
    aura.agent.call(Record(text="an uncited aside"))
    aura.person.call(Review(id=propose(aura, "storage", "Use SQLite"), action="accept"))
    path = aura.workspace / "out.html"
    aura.ok("export", "html", "-o", path, terminal=True)
    html, asked = path.read_text(encoding="utf-8"), []

    with browser.new_page() as page:
        page.on("request", lambda request: asked.append(request.url))
        page.goto(path.as_uri())
        page.get_by_role("link", name="storage").click()
        expect(page.locator(".history")).to_contain_text("The load test ran.")
        assert page.locator("form").count() == 0

    assert asked == [path.as_uri()]
    assert not any(each in html for each in ("aura_", "an uncited aside", str(aura.workspace)))
    aura.ok("export", "html", "--archive", "-o", path)
    assert "an uncited aside" in path.read_text(encoding="utf-8")


def test_editing_a_memorys_text_keeps_the_lines_of_its_next_step(aura, browse):
    aura.person.call(WriteMemory(layer="mid", key="port", text="Begun", next_step="Test\nShip"))
    page = browse(aura, "now")

    page.get_by_text("Change", exact=True).click()
    page.locator(".memory").get_by_label("Text").fill("Half done")
    page.get_by_role("button", name="Sign the new words").click()

    expect(page.locator(".memory .text").first).to_have_text("Half done")
    assert aura.agent.call(State()).memories[0].next_step == "Test\nShip"


def test_the_undo_key_works_only_on_the_page_that_shows_what_it_undoes(aura, browse):
    propose(aura, "storage", "Use SQLite")
    page = browse(aura, "inbox")
    page.get_by_role("button", name="Accept", exact=True).click()
    expect(page.locator(".item")).to_have_count(0)

    page.get_by_role("link", name="Sessions").click()
    expect(page.get_by_text("No sessions")).to_be_visible()
    page.keyboard.press("u")
    page.get_by_role("link", name="Inbox").click()
    expect(page.get_by_text("Nothing awaits review")).to_be_visible()
    assert signed(aura) == {"storage": "Use SQLite"}

    page.keyboard.press("u")
    expect(page.locator(".item")).to_have_count(1)


def test_a_message_that_is_refused_says_why_and_is_kept(aura, browse):
    page = browse(aura, "hosts")

    page.get_by_label("Message").fill("word " * 2000)
    page.get_by_role("button", name="Send").click()
    aura.agent.call(Record(text="The page is drawn again."))

    expect(page.locator("#status")).to_contain_text("1 event")
    expect(page.get_by_text("Shorten it")).to_be_visible()
    expect(page.get_by_label("Message")).to_have_value("word " * 2000)
