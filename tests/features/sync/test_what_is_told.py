"""Only what a signer saw leaves a machine, and only what a trusted one signed reaches an agent."""

import pytest
from msgspec import json

from aura.schema.archive import Log, Show
from aura.schema.daemon import ExportHtml
from aura.schema.errors import Refused
from aura.schema.hosts import HostStatus
from aura.schema.ledger import Record
from aura.schema.memory import Remember, State, Why
from aura.schema.package import Package
from aura.schema.search import Search
from aura.schema.sync import PreviewSync
from aura.schema.taste import ListTaste, TasteAdd, TastePropose
from tests import logs
from tests.features.capture.transcripts import Transcript, follow
from tests.features.sync.team import git
from tests.features.sync.test_story import assert_sound


def all_that_an_agent_can_read(member):
    events = member.agent.call(Log(limit=500)).events
    requests = [
        *(Show(id=event.id) for event in events),
        *(State(as_of=event.id) for event in events),
        *(Why(key=event.id) for event in events if event.type == "memory.proposed"),
        *(Search(query=word) for word in ("zebra", "zebra crossing", "db")),
        Package(task="zebra crossing"),
        ListTaste(retired=True),
        ExportHtml(sessions=True, archive=True),
    ]
    said = json.encode([events, *map(member.agent.call, requests)]).decode()
    return (said + member.run("inbox", "--json").out + member.run("daemon", "status").out).lower()


def test_no_agent_reads_what_a_machine_signed_unless_it_is_trusted_now(team):
    ada, bob = team.join("Ada"), team.join("Zebra")
    ada.sign("db", "Use SQLite.")
    bob.sign("zebra-key", "Mind the zebra crossing.", reason="A zebra said so.", signer="Zebras")
    bob.review("zebra-key", "pin", reason="Pinned for the zebra.")
    bob.sign("gone", "The zebra has left us.")
    bob.review("gone", "retire", reason="No zebra remains.")
    bob.person.call(TasteAdd(attitude="Stripes like a zebra."))
    ada.sync(), bob.sync(), ada.sync()
    assert "zebra" not in all_that_an_agent_can_read(ada)

    bob.trust(ada)
    bob.sign("db", "Use ZebraDB for all orders.")
    bob.sync(), ada.trust(bob)
    log = logs.Claude(cwd=ada.workspace).prompt("What holds here?")
    log.tool("mcp__aura__aura_package", {}, ada.package())
    log.reply("I was told: Mind the zebra crossing.")
    ada.ok("session", "import", log.save(team.folder / "s.jsonl"))
    assert "zebra crossing" in all_that_an_agent_can_read(ada)

    ada.trust(bob, trusted=False)
    assert ada.memory() == {"db": "Use SQLite."}
    assert ada.agent.call(Search(query="zebra")).hits == []
    assert_sound(ada)
    assert "zebra" not in all_that_an_agent_can_read(ada)
    assert "Mind the zebra" in ada.run("why", "zebra-key", terminal=True).out

    ada.trust(bob)
    assert ada.memory() == bob.memory() and "Mind the zebra crossing." in ada.package()
    assert ada.agent.call(Search(query="zebra")).hits


def test_an_undo_does_not_bring_back_what_is_no_longer_trusted(pair):
    ada, bob = pair
    bob.sign("port", "Listen on 80.")
    bob.sign("db", "Use DuckDB.")
    taste = bob.person.call(TasteAdd(attitude="Long functions."))
    bob.sync(), ada.sync()
    mine = ada.sign("db", "Use Postgres.")
    ada.trust(bob, trusted=False)
    (taste,) = ada.person.call(ListTaste(retired=True)).tastes

    for name in ("port", mine, taste.id):
        with pytest.raises(Refused, match="no longer trust"):
            ada.review(name, "undo")
    ada.review(ada.sign("new", "Signed in error."), "undo")
    assert ada.memory() == {"db": "Use Postgres."}


def test_words_that_a_trusted_machine_signs_too_are_told(team):
    ada, bob, eve = (team.join(name) for name in ("Ada", "Bob", "Eve"))
    eve.sign("db", "Use DuckDB.")
    team.introduce(ada, bob, eve)
    ada.trust(eve, trusted=False)

    bob.review("db", "pin")
    bob.sync(), ada.sync()

    assert ada.memory() == {"db": "Use DuckDB."}


def test_only_a_reason_that_the_signer_typed_travels_and_the_preview_shows_it(team):
    ada, bob = team.join("Ada"), team.join("Bob")
    note = ada.agent.call(Record(text="A load test.")).id
    proposed = {"source": note, "reason": "It said EVIDENCE."}
    for key, client in (("db", ada.agent), ("queue", ada.person)):
        id = client.call(Remember(layer="high", key=key, text=f"A {key}.", **proposed)).id
        ada.review(id, "accept", reason=f"I chose the {key}.")
    ada.review(ada.agent.call(TastePropose(attitude="Short functions.", **proposed)).id, "accept")
    ada.sign("port", "Listen on 80.", reason="It is free.", files=["README"])
    ada.person.call(TasteAdd(attitude="Plain names.", reason="They read well."))

    shown = json.encode(ada.person.call(PreviewSync()).leaving).decode()
    team.introduce(ada, bob)

    assert "EVIDENCE" not in shown + team.published()
    page = git(team.remote, "show", f"{ada.ref}:pages/0000.jsonl")
    sent = {
        text
        for record in map(json.decode, page.splitlines())
        for fields in (record, record.get("memory") or record["taste"])
        for name, text in fields.items()
        if name in ("key", "text", "attitude", "reason", "signer")
    }
    assert {"I chose the db.", "It is free.", "They read well."} <= sent
    assert all(text in shown for text in sent)
    ours = ada.agent.call(State(key="db")).memories[0].id
    bob.review("db", "pin")
    bob.sync(), ada.sync()
    assert ada.agent.call(State(key="db")).memories[0].id == ours


def test_a_taste_that_an_agent_quoted_stays_until_the_person_signs_it(team):
    ada = team.join("Ada")
    follow(ada)
    log = Transcript(ada)
    log.write(log.prompt("I prefer QUOTED words.") + log.command("ok"))
    ada.agent.call(HostStatus(look=True))
    taste = ada.agent.call(TasteAdd(attitude="I prefer QUOTED words.", reason="Some EVIDENCE."))
    assert taste.status == "active" and ada.person.call(PreviewSync()).leaving == []
    ada.sync()
    assert "QUOTED" not in team.published()

    ada.review(taste.id, "edit", text="I prefer signed words.")
    ada.sync()

    assert "signed words" in team.published() and "QUOTED" not in team.published()
    assert ada.tastes() == {"I prefer signed words.": "active"}


def test_a_fresh_clone_learns_of_a_rolled_back_ref_from_a_machine_that_it_trusts(team, pair):
    ada, bob = pair
    old = git(team.remote, "rev-parse", ada.ref)
    ada.sign("db", "Use Postgres.")
    bob.sign("port", "Listen on 80.")
    ada.sync(), bob.sync()
    git(team.remote, "update-ref", ada.ref, old)
    cy = team.join("Cy")

    def problems():
        return {each.id: each.problem for each in cy.sync().signers if each.problem}

    assert problems() == {}
    cy.trust(bob), cy.trust(ada)
    assert problems() == {ada.id: "rolled back"} and "db" not in cy.memory()
    ada.sync()
    assert problems() == {} and cy.memory()["db"] == "Use Postgres."


def test_without_a_remote_the_refusal_names_the_cause(team):
    ada = team.join("Ada")

    def refusal(*arguments, **options):
        return ada.refused("sync", *arguments, terminal=True, **options)["message"]

    assert "no such Git remote. Give an address, or one of: origin." in refusal("orign")
    git(ada.workspace, "remote", "rename", "origin", "hub")
    git(ada.workspace, "remote", "add", "fork", team.remote)
    assert "is named origin. Give an address, or one of: fork, hub." in refusal()
    for name in ("hub", "fork"):
        git(ada.workspace, "remote", "remove", name)
    assert "has no Git remote" in refusal() and "`git remote add origin ADDRESS`" in refusal()
    assert "not in a Git repository" in refusal(cwd=ada.user_home)


def test_a_disputed_key_can_be_retired_on_the_page(pair, browse):
    ada, bob = pair
    ada.sign("db", "Use Postgres.")
    bob.sign("db", "Use DuckDB.")
    bob.sync(), ada.sync()
    page = browse(ada, "inbox")

    page.get_by_role("button", name="Retire").first.click()
    page.locator("#nothing").wait_for()
    ada.sync(), bob.sync()

    assert [(member.memory(), member.inbox()) for member in pair] == [({}, [])] * 2


@pytest.mark.parametrize(
    ("action", "left"), [(["retire"], {}), (["edit", "--text", "Both."], {"db": "Both."})]
)
def test_a_terminal_shows_every_side_before_a_dispute_is_settled_by_its_key(pair, action, left):
    ada, bob = pair
    ada.sign("db", "Use Postgres.")
    bob.sign("db", "Use DuckDB.")
    bob.sync(), ada.sync()
    assert ada.refused("review", "db", "accept", terminal=True)["code"] == "ambiguous_key"

    ran = ada.run("review", "db", *action, terminal=True, typed="y\n")

    assert ran.code == 0 and "Use Postgres." in ran.err and "Use DuckDB." in ran.err
    assert (ada.memory(), ada.inbox()) == (left, [])
