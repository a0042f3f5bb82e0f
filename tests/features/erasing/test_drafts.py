"""Erasing reaches the unsaved drafts that a browser keeps."""

from playwright.sync_api import expect

from aura.schema.ledger import Forget, Record
from aura.schema.memory import Remember
from aura.schema.taste import TastePropose
from tests.waiting import eventually


def stored(page):
    return page.evaluate("JSON.stringify(localStorage)")


def test_the_draft_of_what_was_erased_goes_and_the_others_stay(fresh, browse):
    cited = {"source": fresh.agent.call(Record(text="Seen.")).id, "reason": "It was seen."}
    ids = {
        name: fresh.agent.call(Remember(layer="high", key=name, text=f"A {name}.", **cited)).id
        for name in ("quokka", "wombat", "numbat")
    }
    ids["bilby"] = fresh.agent.call(TastePropose(attitude="A bilby.", **cited)).id
    page = browse(fresh, "inbox")
    for name, id in ids.items():
        page.locator(f"#item-{id} [data-edit]").click()
        page.locator(f"#item-{id} textarea[name=text]").fill(f"A {name}, and more {name}s.")
    assert all(f"{name}s" in stored(page) for name in ids)

    fresh.person.call(Forget(id=ids["quokka"]))
    fresh.person.call(Forget(matching="bilby"))
    eventually(lambda: "quokka" not in stored(page) and "bilby" not in stored(page))
    expect(page.locator("#orphans")).to_be_empty()

    page.evaluate("location.hash = '#/erase'")
    page.locator("form[data-erase] [name=matching]").fill("MORE wombats")
    page.keyboard.press("Enter")
    page.locator("[data-part=erase]").click()
    eventually(lambda: "wombat" not in stored(page))
    assert "more numbats" in stored(page)
