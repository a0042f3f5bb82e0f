"""A signature covers only what its signer was shown, and words keep their author."""

import time

import pytest
from playwright.sync_api import expect

from aura.schema.errors import Refused
from aura.schema.memory import State, Why, WriteMemory
from aura.schema.review import Inbox
from aura.schema.taste import ListTaste, TasteAdd, TasteReview
from aura.schema.times import iso, now_ms


def signed(aura):
    return {each.key: each.text for each in aura.agent.call(State()).memories}


def refusal(work, *arguments, **options):
    with pytest.raises(Refused) as refused:
        work(*arguments, **options)
    return refused.value


def write(aura, key, text, **fields):
    return aura.person.call(WriteMemory(layer="high", key=key, text=text, **fields)).id


def test_writing_with_a_key_in_use_needs_the_id_of_the_memory_that_has_it(aura):
    first = write(aura, "storage", "SQLite", next_step="Tune it")

    refused = refusal(write, aura, " Storage", "Mongo")

    assert (refused.code, refused.details["replaces"]["id"]) == ("key_in_use", first)
    assert "SQLite\nNext step: Tune it" in refused.message
    write(aura, "storage", "Postgres", replaces=first)
    assert "Postgres" in refusal(write, aura, "storage", "Mongo", replaces=first).message
    write(aura, "storage", "Postgres")
    assert signed(aura) == {"storage": "Postgres"}


@pytest.mark.parametrize("is_signed", [False, True])
def test_editing_to_a_key_in_use_needs_it_too(aura, memories, is_signed):
    first = write(aura, "storage", "SQLite")
    id = memories.sign("db", "Mongo") if is_signed else memories.propose("db", "Mongo").id

    assert refusal(memories.review, id, "edit", key="storage").code == "key_in_use"
    assert signed(aura)["storage"] == "SQLite"

    memories.review(id, "edit", key="storage", replaces=first)
    assert signed(aura) == {"storage": "Mongo"}
    newest = aura.agent.call(Why(key="storage")).histories[0].versions[0]
    assert [each.text for each in newest.restores] == ["SQLite", *["Mongo"] * is_signed]


def test_the_terminal_shows_the_memory_in_the_way_and_yes_does_not_stand_in(aura, memories):
    write(aura, "storage", "SQLite")
    edit = ("review", memories.propose("db", "Mongo").id, "edit", "--key", "storage")
    writing = ("remember", "--sign", "--layer", "high", "--key", "storage", "--text", "Duck")

    assert aura.refused(*edit, "--yes", terminal=True)["code"] == "key_in_use"
    assert "SQLite" in aura.run(*writing, terminal=True, typed="n\n").err
    assert signed(aura) == {"storage": "SQLite"}
    assert "SQLite" in aura.run(*edit, terminal=True, typed="y\ny\n").err
    assert "Mongo" in aura.run(*writing, terminal=True, typed="y\n").err
    assert signed(aura) == {"storage": "Duck"}


@pytest.mark.parametrize("action", [["retire"], ["undo"], ["edit", "--text", "Duck"]])
def test_the_terminal_shows_a_signed_memory_before_it_asks(aura, memories, action):
    memories.sign("storage", "SQLite")
    memories.sign("storage", "Mongo")

    asked = aura.run("review", "storage", *action, terminal=True, typed="n\n").err

    assert ("Mongo" in asked, "SQLite" in asked) == (True, action == ["undo"])


def test_editing_by_key_does_not_sign_the_rest_of_an_unseen_candidate(memories):
    memories.sign("storage", "SQLite")
    memories.propose("storage", "SQLite", next_step="Upload the keys")

    assert refusal(memories.review, "storage", "edit", text="Duck").code == "ambiguous_key"


def test_an_undo_takes_back_only_the_review_that_it_names(aura, memories):
    accepted = memories.review(memories.propose("storage", "SQLite").id, "accept")
    retired = memories.review(accepted.id, "retire")

    stale = refusal(memories.review, accepted.id, "undo", version=accepted.version)

    assert (stale.code, signed(aura)) == ("stale_review", {})
    memories.review(retired.id, "undo", version=retired.version)
    assert signed(aura) == {"storage": "SQLite"}


def test_a_past_end_is_refused_and_an_expired_memory_is_not_called_current(aura, memories):
    soon = now_ms() + 4000
    write(aura, "freeze", "No deploys", valid_to=iso(soon))
    late = memories.propose("storage", "Mongo", valid_to=iso(soon)).id
    first = write(aura, "storage", "SQLite")
    write(aura, "later", "Not yet", valid_from="2999-01-01")
    time.sleep(max(0, soon - now_ms() + 50) / 1000)

    for refused in (
        refusal(memories.review, late, "accept"),
        refusal(memories.review, late, "edit", text="Duck"),
        refusal(memories.review, first, "edit", valid_to="2001-01-01"),
        refusal(memories.propose, "other", "text", valid_to="2001-01-01"),
        refusal(write, aura, "storage", "Duck", valid_to="2001-01-01", replaces=first),
    ):
        assert refused.code == "bad_time"
    assert signed(aura) == {"storage": "SQLite"}
    assert "(expired)" in aura.run("why", "freeze").out
    assert "(upcoming)" in aura.run("why", "later").out


def test_the_agents_reason_stays_the_agents_after_an_edit(aura, memories, browse):
    memories.propose("db", "Mongo", reason="It is web scale.")
    memories.review("db", "edit", key="storage", text="SQLite", signer="Ada", reason="Simpler")

    (version,) = aura.agent.call(Why(key="storage")).histories[0].versions
    assert (version.memory.reason, version.origin.proposer) == ("", "agent")
    (line,) = (each for each in aura.run("why", "storage").out.split("\n") if "web scale" in each)
    assert "by agent" in line
    story = browse(aura, "history?key=storage").locator(".story li")
    expect(story).to_contain_text(["by an agent", "Ada"])
    expect(story.first).to_contain_text("web scale")


def test_an_agents_rewording_neither_resumes_a_taste_nor_passes_for_the_persons(aura, memories):
    paused = memories.review(aura.person.call(TasteAdd(attitude="Short names")).id, "pause")
    asked = aura.agent.call(TasteReview(id=paused.id, action="edit", attitude="Long", reason="r"))

    memories.review(asked.id, "accept")

    (taste,) = aura.agent.call(ListTaste()).tastes
    assert (taste.status, taste.attitude, taste.versions[-1].action) == ("paused", "Long", "accept")


def test_the_pages_show_the_memory_that_has_a_key_before_replacing_it(aura, memories, browse):
    write(aura, "storage", "<b>SQLite</b>")
    memories.propose("db", "Mongo")
    page = browse(aura, "inbox")
    page.get_by_role("button", name="Edit").click()
    page.get_by_label("Key").fill("storage")
    page.get_by_role("button", name="Accept with these words").click()

    expect(page.locator(".error .text")).to_have_text("storage: <b>SQLite</b>")
    assert aura.person.call(Inbox()).total == 1
    page.get_by_role("button", name="Replace it").click()
    expect(page.locator(".item")).to_have_count(0)

    page.get_by_role("link", name="Now").click()
    page.get_by_text("Write a memory").click()
    form = page.locator("#write-memory")
    form.get_by_label("Key").fill("storage")
    form.get_by_label("Text").fill("Duck")
    form.get_by_role("button", name="Sign").click()
    expect(form.locator(".error .text")).to_have_text("storage: Mongo")
    form.get_by_role("button", name="Replace it").click()
    expect(page.locator(".memory .text").first).to_have_text("Duck")


def test_a_replacement_that_starts_later_does_not_empty_its_key(aura, memories):
    first = write(aura, "db", "Postgres")
    later = memories.propose("db", "Oracle", valid_from="2999-01-01").id

    for refused in (
        refusal(memories.review, later, "accept"),
        refusal(memories.review, later, "edit", text="Duck"),
        refusal(write, aura, "db", "Duck", valid_from="2999-01-01", replaces=first),
    ):
        assert refused.code == "bad_time"
    assert signed(aura) == {"db": "Postgres"}


def test_accepting_unseen_replaces_only_what_the_candidate_was_proposed_against(aura, memories):
    write(aura, "db", "SQLite")
    first, second = (memories.propose("db", text).id for text in ("Postgres", "Mongo"))

    assert "SQLite" in aura.run("review", first, "accept", "--yes", terminal=True).out
    refused = aura.refused("review", second, "accept", "--yes", terminal=True)

    assert ("Postgres" in refused["message"], signed(aura)) == (True, {"db": "Postgres"})
    assert memories.review(second, "accept", replaces=first).replaced.text == "Postgres"


def test_an_offer_to_replace_works_the_moment_that_it_appears(aura, memories, browse):
    write(aura, "storage", "SQLite")
    memories.propose("db", "Mongo")
    page = browse(aura, "inbox")
    page.get_by_role("button", name="Edit").click()
    page.get_by_label("Key").fill("storage")
    page.locator(".item .error").evaluate(
        "p => new MutationObserver(() => p.querySelector('button')?.click())"
        ".observe(p, {childList: true})"
    )

    page.get_by_role("button", name="Accept with these words").click()

    expect(page.locator(".item")).to_have_count(0)
    assert signed(aura) == {"storage": "Mongo"}
