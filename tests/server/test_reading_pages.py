"""Memory, taste and search in a browser: each page says what is so, and loses no words."""

import re

from playwright.sync_api import expect

from aura.schema.events import conversation_id
from aura.schema.ledger import Record
from aura.schema.maps import NodeChange, UpdateMap
from aura.schema.memory import State, WriteMemory
from aura.schema.review import Review
from aura.schema.taste import CardCreate, ListTaste, TasteAdd
from tests.busy import delayed
from tests.features.capture.transcripts import Transcript


def stated(aura, *attitudes):
    return [aura.person.call(TasteAdd(attitude=each)).id for each in attitudes]


def statuses(aura):
    return {t.attitude: t.status for t in aura.person.call(ListTaste(retired=True)).tastes}


def test_splitting_a_card_keeps_its_tensions_and_influence(busy):
    aura = busy.aura
    words = {"attitude": "Be plain", "tensions": "Short or whole", "influence": "Orwell"}
    aura.person.call(CardCreate(title="Style", tastes=stated(aura, "Verbs", "Nouns"), **words))
    page = busy.open("taste")
    page.locator("summary", has_text="Split").click()
    for taste in ("Verbs", "Nouns"):
        page.locator("[data-split]").get_by_label(taste).fill(f"On {taste}")
    busy.stir(page)
    page.get_by_role("button", name="Split").click()

    expect(page.locator("#toast")).to_contain_text("The new cards await your signature")
    cards = aura.person.call(ListTaste()).cards
    assert {each.title: (each.tensions, each.influence) for each in cards} == {
        "On Verbs": ("Short or whole", "Orwell"),
        "On Nouns": ("Short or whole", "Orwell"),
    }


def test_a_reworded_taste_is_said_to_stay_paused_and_its_card_is_marked_stale(aura, browse):
    (id,) = stated(aura, "Use tabs")
    aura.person.call(CardCreate(title="Style", attitude="Be plain", tastes=[id]))
    aura.person.call(Review(id=id, action="pause"))
    page = browse(aura, "taste")
    page.get_by_text("Change", exact=True).click()
    page.locator("#tastes").get_by_label("Preference").fill("Use spaces")
    page.get_by_role("button", name="Sign the new words").click()

    expect(page.locator("#toast")).to_contain_text("It stays paused")
    assert statuses(aura) == {"Use spaces": "paused"}
    page.locator(".tabs").get_by_text("Inbox").click()
    expect(page.locator(".item")).to_contain_text("Stale: one of its tastes changed")


def test_stating_a_paused_taste_again_resumes_it_and_keeps_a_new_example(aura, browse):
    for id in stated(aura, "Use tabs", "Be brief"):
        aura.person.call(Review(id=id, action="pause"))
    page = browse(aura, "taste")
    for number, (attitude, example) in enumerate([("Use tabs", ""), ("Be brief", "One line")], 1):
        page.get_by_text("State a preference", exact=True).click()
        page.locator("#add-taste").get_by_label("Preference").fill(attitude)
        page.locator("#add-taste").get_by_label("Example").fill(example)
        page.get_by_role("button", name="Sign", exact=True).press("Enter")
        expect(page.locator(".taste.active")).to_have_count(number)

    expect(page.locator("#toast")).to_contain_text("Signed. It is active.")
    tastes = aura.person.call(ListTaste()).tastes
    assert {t.attitude: t.example for t in tastes} == {"Use tabs": "", "Be brief": "One line"}


def test_a_retired_taste_can_be_brought_back(aura, browse):
    aura.person.call(Review(id=stated(aura, "Use tabs")[0], action="retire"))
    page = browse(aura, "taste")
    page.get_by_text("Retired (1)").click()
    page.get_by_role("button", name="Bring it back").click()

    expect(page.locator("#tastes")).to_contain_text("Use tabs")
    assert statuses(aura) == {"Use tabs": "active"}


def test_one_button_confirms_every_marked_memory(aura, browse):
    (aura.workspace / "a.txt").write_bytes(b"one")
    for number in range(30):
        aura.person.call(WriteMemory(layer="high", key=f"k{number}", text="t", files=["a.txt"]))
    (aura.workspace / "a.txt").write_bytes(b"another")
    page = browse(aura, "inbox")
    expect(page.locator("#confirm-all")).to_contain_text("30 memories")
    page.get_by_role("button", name="They all still hold").click()

    expect(page.get_by_text("Nothing awaits review")).to_be_visible()
    assert [each.flag for each in aura.person.call(State()).memories] == [None] * 30


def test_one_rival_is_accepted_and_the_next_rejected(busy):
    busy.propose("storage", "Use SQLite")
    busy.propose("storage", "Use Mongo")
    page = busy.open("inbox")
    expect(page.locator(".item").first).to_be_focused()
    with delayed(page, "review"):
        page.keyboard.press("a")
        page.keyboard.press("r")

    expect(page.get_by_text("Nothing awaits review")).to_be_visible()
    assert busy.signed() == {"storage": "Use SQLite"}


def test_history_finds_a_part_of_a_key_and_the_switcher_keeps_the_page(fresh, browse, tmp_path):
    for key in ("Storage engine", "storage.backups", "style"):
        fresh.person.call(WriteMemory(layer="high", key=key, text=f"On {key}"))
    (other := tmp_path.resolve() / "other").mkdir()
    fresh.agent.call(Record(text="Elsewhere", workspace=str(other)))
    page = browse(fresh, "history")
    page.get_by_label("Key").fill("stor")
    page.keyboard.press("Enter")
    expect(page.locator(".history h2")).to_have_text(["storage.backups", "Storage engine"])
    expect(page.get_by_label("Key")).to_have_value("stor")

    page.get_by_label("Workspace").select_option(str(other))
    expect(page.get_by_text("No history yet")).to_be_visible()


def test_a_date_can_be_typed_into_the_search_form(aura, browse):
    aura.agent.call(Record(text="A heron landed"))
    page = browse(aura, "search?q=heron", locale="en-US")
    page.get_by_label("Earliest").focus()
    page.keyboard.type("01312001", delay=150)

    expect(page).to_have_url(re.compile("since=2001-01-31"))
    expect(page.get_by_label("Earliest")).to_be_focused()
    page.get_by_label("Latest").focus()
    page.keyboard.type("01312002", delay=150)
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    page.go_back()
    expect(page.get_by_label("Latest")).to_have_value("")


def test_a_maps_hit_leads_to_its_node(aura, browse):
    aura.person.call(UpdateMap(map="new", topic="Birds", nodes=[NodeChange(title="Herons")]))
    page = browse(aura, "search?q=herons")
    page.get_by_role("link", name="Open the map").click()

    expect(page).to_have_url(re.compile(r"#/map\?id=.+&node=."))
    expect(page.locator("#page-map")).to_contain_text("Herons")


def test_the_live_link_waits_for_a_conversation_and_shows_a_call_at_work(busy):
    log = Transcript(busy.aura)
    page = busy.open(f"session?id={conversation_id(log.session)}")
    expect(page.get_by_role("heading", name="Nothing is here yet")).to_be_visible()

    log.write(log.prompt("Build `it`") + log.call("c"))
    expect(page.locator("h1 code")).to_have_text("it")
    expect(page.locator(".outcome:visible")).to_have_text(["1 awaiting a result"])

    log.write(log.prompt("Never mind"))
    expect(page.locator(".outcome:visible")).to_have_text(["1 no outcome"])
