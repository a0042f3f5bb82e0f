import pytest
from playwright.sync_api import expect

from aura.schema.errors import Refused
from aura.schema.events import conversation_id
from aura.schema.hosts import HostPrompted, HostStatus
from aura.schema.ledger import Forget
from aura.schema.outbox import MESSAGE_BYTES_MAX, CancelMessage, ListOutbox, SendMessage
from tests.features.capture.transcripts import Transcript, follow


def prompted(aura, session):
    return aura.agent.call(HostPrompted(host="claude-code", session=session)).context


def states(aura):
    return [message.state for message in aura.person.call(ListOutbox()).messages]


def test_a_message_can_be_cancelled_twice_and_only_by_a_person(aura):
    id = aura.ok("outbox", "send", "look at the tests", terminal=True)["id"]
    assert states(aura) == ["queued"]
    assert aura.refused("outbox", "cancel", id)["code"] == "person_only"

    for _ in range(2):
        aura.person.call(CancelMessage(id=id))

    assert states(aura) == ["cancelled"]
    assert aura.ok("verify")["ok"]


def test_a_message_that_a_host_would_cut_is_refused(aura):
    with pytest.raises(Refused, match="Shorten it"):
        aura.person.call(SendMessage(text="字" * (MESSAGE_BYTES_MAX // 3 + 1)))


def test_a_message_is_repeated_until_the_log_shows_it_even_when_no_talk_is_kept(fresh):
    follow(fresh)
    fresh.ok("config", "capture.keep", "tools", terminal=True)
    log = Transcript(fresh)
    fresh.person.call(SendMessage(text="Mind the cache"))

    first = prompted(fresh, log.session)
    log.ran(first)  # A tool's output that holds it proves nothing.
    fresh.agent.call(HostStatus(look=True))
    assert prompted(fresh, "another") == ""
    assert first in prompted(fresh, log.session) != first
    log.write(log.context(first))

    assert prompted(fresh, log.session) == ""
    assert states(fresh) == ["confirmed"]


def test_what_does_not_fit_goes_next_time_and_what_was_erased_never_goes(aura):
    ids = [aura.person.call(SendMessage(text=letter * 6000)).id for letter in "xyz"]
    aura.person.call(Forget(id=ids[1]))

    handed = [prompted(aura, "s") for _ in range(2)]

    assert [[id for id in ids if id in text] for text in handed] == [[ids[0]], [ids[2]]]
    assert sorted(states(aura)) == ["cancelled", "handed_over", "handed_over"]
    assert aura.ok("verify")["ok"]


def test_the_page_says_what_will_happen_and_a_pasted_copy_is_confirmed(fresh, browse):
    page = browse(fresh, "hosts", permissions=["clipboard-read", "clipboard-write"])
    expect(page.locator(".recipient p:visible")).to_contain_text("copy it and paste it")
    follow(fresh)
    log = Transcript(fresh)
    log.write(log.prompt("Fix <b>the</b> build"))
    expect(page.locator("#captures")).to_contain_text("Claude Code · last capture")

    for text in ("Keep <i>this</i>", "Drop this"):
        page.get_by_label("To the conversation").select_option(conversation_id(log.session))
        expect(page.locator(".recipient p:visible")).to_contain_text("your next prompt")
        page.get_by_label("Message").fill(text)
        page.get_by_role("button", name="Send").click()
        expect(page.locator(".message", has_text=text)).to_contain_text("Fix <b>the</b> build")
    page.locator(".message", has_text="Drop").get_by_role("button", name="Cancel").click()
    page.locator(".message", has_text="Keep").get_by_role("button", name="Copy").click()
    expect(page.locator("#toast")).to_be_visible()
    log.write(log.prompt(page.evaluate("navigator.clipboard.readText()")))

    expect(page.locator(".message", has_text="Keep")).to_contain_text("Delivered")
    expect(page.locator(".message", has_text="Drop")).to_contain_text("Cancelled")
