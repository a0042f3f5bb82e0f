import pytest
from playwright.sync_api import expect

from aura.schema.errors import Refused
from aura.schema.hosts import HostPrompted
from aura.schema.memory import State, Why
from aura.schema.review import Inbox, Review


def pinned(aura):
    return {each.key for each in aura.agent.call(State()).memories if each.pinned}


def review(aura, id, action, **fields):
    return aura.person.call(Review(id=id, action=action, **fields))


def test_a_person_pins_and_unpins_by_key_and_an_agent_cannot(aura, memories):
    memories.sign("backup", "Back up first")
    memories.propose("backup", "A rival that waits")

    assert aura.refused("review", "backup", "pin", "--yes")["code"] == "person_only"
    assert aura.ok("review", "backup", "pin", "--yes", terminal=True)["status"] == "pinned"
    assert pinned(aura) == {"backup"}
    assert aura.ok("review", "backup", "unpin", "--yes", terminal=True)["status"] == "unpinned"
    assert pinned(aura) == set()


def test_an_agents_pin_is_a_proposal_that_the_signer_is_shown(aura, memories):
    memories.sign("backup", "Back up first")
    fields = ("--layer", "high", "--key", "backup", "--text", "Back up first", "--reason", "r")
    remember = ("remember", *fields, "--source", memories.source, "--pin")

    proposal = aura.ok(*remember)

    assert (proposal["status"], aura.ok(*remember)["status"]) == ("proposed", "already_pending")
    assert pinned(aura) == set()
    assert "pin" in aura.person.call(Inbox()).items[0].details
    review(aura, proposal["id"], "accept")
    assert (pinned(aura), aura.ok(*remember)["status"]) == ({"backup"}, "unchanged")
    review(aura, proposal["id"], "undo")
    assert pinned(aura) == set()


def test_a_pin_stays_through_new_words_and_so_does_its_removal(aura, memories):
    memories.sign("backup", "Back up first", pin=True)
    memories.sign("backup", "Back up twice")
    review(aura, "backup", "edit", key="backups")
    assert pinned(aura) == {"backups"}

    review(aura, "backups", "unpin")
    review(aura, "backups", "edit", text="Back up three times")
    assert pinned(aura) == set()


def test_every_way_of_pinning_more_than_fits_is_refused(aura, memories):
    retired = memories.sign("retired", "r" * 2000, pin=True)
    review(aura, retired, "retire")
    memories.sign("large", "界" * 1300, pin=True)
    memories.sign("small", "s", pin=True)
    memories.sign("loose", "l" * 2000)

    for attempt in (
        lambda: review(aura, "loose", "pin"),
        lambda: review(aura, "small", "edit", text="s" * 2000),
        lambda: review(aura, retired, "undo"),
        lambda: memories.sign("new", "n" * 2000, pin=True),
    ):
        with pytest.raises(Refused, match="unpin another"):
            attempt()
    assert pinned(aura) == {"large", "small"}


def test_the_pages_pin_and_show_what_is_told(aura, memories, browse):
    id = memories.sign("kafka", "Consumers of the Kafka cluster are idempotent. " * 30)
    for number in range(8):
        memories.sign(f"filler {number}", f"Filler {number}. " * 100)
    memories.propose("asks", "It wants a pin", pin=True)
    page = browse(aura, "now")
    row = page.locator(f"#memory-{id}")
    expect(row).to_contain_text("On demand")
    expect(page.locator("#starting")).not_to_contain_text("kafka")

    row.get_by_role("button", name="Pin", exact=True).click()

    expect(row.get_by_role("button", name="Unpin")).to_be_visible()
    expect(page.locator("#starting")).to_contain_text("kafka")
    aura.agent.call(HostPrompted(host="codex", session="s1", prompt="Go on"))
    expect(row).to_contain_text("Told 1 time")
    expect(browse(aura, "told?session=s1").locator(".card")).to_contain_text("With a prompt")
    expect(browse(aura, "inbox").locator(".item")).to_contain_text("Signing pins it")


def test_undo_takes_back_each_change_of_a_pin_before_the_signature(aura, memories):
    id = memories.propose("backup", "Back up first").id
    signed = review(aura, id, "accept")
    review(aura, id, "pin")
    done = review(aura, id, "unpin")
    assert aura.person.call(Why(key=id)).histories[0].versions[0].undo_would == "pin"

    review(aura, id, "undo", version=done.version)
    assert pinned(aura) == {"backup"}
    assert "its signature stays" in aura.run("review", id, "undo", terminal=True, typed="y\n").err
    assert [each.pinned for each in aura.agent.call(State()).memories] == [False]
    review(aura, id, "undo", version=signed.version)
    assert aura.agent.call(State()).memories == []
