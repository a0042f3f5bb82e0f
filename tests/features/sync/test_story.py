"""Two homes and a bare repository, used as people use them."""

import shutil

import pytest
from playwright.sync_api import expect

from aura.schema.errors import Refused
from aura.schema.hosts import ConnectHost, HostPrompted, HostStarted
from aura.schema.ledger import Forget, Record
from aura.schema.memory import Remember, State, Why
from aura.schema.sync import KeepLocal, PreviewSync, Sync, Trust
from aura.schema.taste import TasteAdd
from tests.features.sync.team import git
from tests.waiting import eventually


def repository_bytes(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_sound(*members):
    for member in members:
        before = member.memory(), member.tastes(), member.inbox()
        assert member.ok("verify")["ok"]
        member.ok("rebuild", terminal=True)
        assert (member.memory(), member.tastes(), member.inbox()) == before


def test_the_whole_story_in_the_terminal(team):
    ada, bob = team.join("Ada"), team.join("Bob")
    note = ada.agent.call(Record(text="The EVIDENCE was a load test.")).id
    fields = {"layer": "high", "source": note, "reason": "It was measured."}
    first = ada.agent.call(Remember(key="db", text="Use SQLite.", files=["README"], **fields)).id
    ada.review(first, "accept", reason="I ran it too.")
    ada.review("db", "pin")
    ada.agent.call(Remember(key="queue", text="An unsigned CANDIDATE.", **fields))
    ada.sign("task", "A PROGRESS note.", "mid")
    ada.sign("mine", "A PRIVATE decision.")
    ada.person.call(TasteAdd(attitude="Short functions."))
    ada.person.call(TasteAdd(attitude="A USER taste.", scope="user"))
    untouched = repository_bytes(ada.workspace)

    assert ada.refused("sync", "--yes")["code"] == "person_only"
    ada.ok("sync", "--keep-local", "Mine", terminal=True)
    declined = ada.run("sync", terminal=True, typed="n\n")
    assert declined.code == 1 and git(team.remote, "for-each-ref", "refs/aura") == ""
    for said in ("Use SQLite.", "Short functions.", str(team.remote), "Anyone who can read"):
        assert said in declined.err
    assert ada.run("sync", terminal=True, typed="y\n").code == 0
    for word in ("EVIDENCE", "CANDIDATE", "PROGRESS", "PRIVATE", "USER"):
        assert word not in team.published() and word not in declined.err
    assert "Use SQLite." in git(team.remote, "show", f"{ada.ref}:pages/0000.jsonl")
    assert repository_bytes(ada.workspace) == untouched

    (signer,) = bob.ok("sync", "--yes", terminal=True)["signers"]
    assert (signer["id"], signer["name"], signer["trusted"]) == (ada.id, "Ada", False)
    assert "Use SQLite." in bob.run("inbox", terminal=True).out
    for command in (
        ["inbox"],
        ["package"],
        ["state"],
        ["log"],
        ["search", "use"],
        ["daemon", "status"],
    ):
        said = bob.run(*command, "--json").out
        assert "SQLite" not in said and "Ada" not in said
    assert bob.refused("trust", ada.id, "--yes")["code"] == "person_only"
    before_trust = bob.agent.call(Record(text="Not yet.")).id
    trusted = bob.run("trust", ada.id, terminal=True, typed="y\n")
    assert ada.id in trusted.err and "Ada is trusted" in trusted.out
    (memory,) = bob.agent.call(State()).memories
    assert (memory.signer, memory.pinned, memory.files, memory.flag) == (
        "Ada",
        True,
        ("README",),
        None,
    )
    assert "I ran it too." in bob.run("why", "db").out and "Short functions." in bob.package()
    assert bob.memory(as_of=before_trust) == {} and bob.inbox() == []

    ada.sync()
    ada.trust(bob)
    ada.sign("db", "Use Postgres.")
    bob.sign("db", "Use DuckDB.")
    for member in (ada, bob, ada):
        member.sync()
    for member in (ada, bob):
        sides = {i.text: i.details["signer"] for i in member.inbox() if i.kind == "disputed"}
        assert sides == {"Use Postgres.": "Ada", "Use DuckDB.": "Bob"}
        assert "**db** is disputed" in member.package() and "db" not in member.memory()
    assert_sound(bob)
    chosen = next(item.id for item in bob.inbox() if item.text == "Use Postgres.")
    assert bob.run("review", chosen, "accept", terminal=True, typed="y\n").code == 0
    for member in (bob, ada):
        member.sync()
        assert member.memory()["db"] == "Use Postgres." and "disputed" not in member.package()

    ada.review("db", "retire", reason="We have no database.")
    ada.sync(), bob.sync()
    assert bob.memory() == {} and "We have no database." in bob.run("why", "db").out
    assert_sound(ada, bob)
    assert (ada.sync().sent, bob.sync().sent, ada.sync().received) == (0, 0, 0)


def test_the_whole_story_in_the_browser(team, browse):
    ada, bob = team.join("Ada"), team.join("Bob")
    ada.sign("db", "Use <b>SQLite</b>.")
    ada.sign("mine", "A PRIVATE decision.")
    hers, his = browse(ada, "sync"), browse(bob, "sync")

    expect(hers.locator("#sync-preview")).to_contain_text("Anyone who can read that repository")
    hers.locator("li", has_text="PRIVATE").get_by_role("button", name="Keep local").click()
    expect(hers.locator("#sync-preview")).not_to_contain_text("PRIVATE")
    for page in (hers, his):
        page.get_by_role("button", name="Turn sync on").click()
        expect(page.locator("#sync-state")).to_contain_text("Sync is on")
        expect(page.locator("#toast")).to_contain_text("Synced")
    assert "PRIVATE" not in team.published()

    his.get_by_role("link", name="Inbox").click()
    his.get_by_role("link", name="Compare the fingerprint").click()
    card = his.locator(f"#signer-{ada.id}")
    expect(card).to_contain_text(ada.id)
    expect(card).to_contain_text("Use <b>SQLite</b>.")
    card.get_by_role("button", name="Trust this fingerprint").click()
    eventually(lambda: bob.memory() == {"db": "Use <b>SQLite</b>."})
    hers.get_by_role("button", name="Sync now").click()
    hers.get_by_role("button", name="Trust this fingerprint").click()
    expect(hers.get_by_role("button", name="Withdraw trust")).to_be_visible()

    ada.sign("db", "Use Postgres.")
    bob.sign("db", "Use DuckDB.")
    ada.sync(), bob.sync(), ada.sync()
    hers.get_by_role("link", name="Disputes to settle: 1").click()
    side = hers.locator("article.item", has=hers.locator(".new", has_text="DuckDB"))
    side.get_by_role("button", name="Accept", exact=True).click()
    expect(hers.locator("#nothing")).to_be_visible()
    ada.sync(), bob.sync()
    assert bob.memory() == {"db": "Use DuckDB."}
    his.get_by_role("link", name="History").click()
    expect(his.locator(".history")).to_contain_text("Signed by Ada")

    his.get_by_role("link", name="Sync", exact=True).click()
    team.remote.rename(team.folder / "away")
    his.get_by_role("button", name="Sync now").click()
    expect(his.locator("#sync-state")).to_contain_text("Needs attention")
    card.get_by_role("button", name="Withdraw trust").click()
    expect(card).to_contain_text("Not trusted")


def test_what_was_signed_after_the_preview_does_not_leave_with_it(team):
    ada = team.join("Ada")
    terms = ada.person.call(PreviewSync()).terms
    ada.sign("late", "Signed meanwhile.")

    for agreed in ("", terms):
        with pytest.raises(Refused, match="you have not seen"):
            ada.person.call(Sync(agreed=agreed))
    assert git(team.remote, "for-each-ref", "refs/aura") == ""


def test_every_signed_version_arrives_in_order_and_so_do_pins_and_confirmations(pair):
    ada, bob = pair
    for text in ("Use Postgres.", "Use DuckDB."):
        ada.sign("db", text, files=["README"])
    ada.sync(), bob.sync()
    for member in pair:
        (member.workspace / "README").write_text("Changed\n", encoding="utf-8")
    assert bob.agent.call(State()).memories[0].flag

    ada.review("db", "confirm")
    ada.review("db", "pin")
    ada.sync(), bob.sync()

    versions = [each.memory for each in bob.agent.call(Why(key="db")).histories[0].versions]
    assert [each.text for each in versions] == ["Use DuckDB.", "Use Postgres.", "Use SQLite."]
    assert (versions[0].pinned, versions[0].flag) == (True, None)


def test_withdrawing_trust_takes_back_what_that_machine_signed(pair):
    ada, bob = pair
    bob.sign("db", "Use DuckDB.")
    bob.sign("port", "Listen on 80.", signer="Ada")
    bob.person.call(TasteAdd(attitude="Long functions."))
    bob.sync(), ada.sync()
    assert ada.agent.call(State(key="port")).memories[0].signer == "Bob (as Ada)"

    assert ada.ok("trust", bob.id, "--withdraw", "--yes", terminal=True)["trusted"] is False
    bob.sign("later", "Signed afterwards.")
    bob.sync(), ada.sync()
    assert (ada.memory(), ada.tastes(), ada.inbox()) == ({"db": "Use SQLite."}, {}, [])

    ada.trust(bob)
    assert (ada.memory(), ada.tastes()) == (bob.memory(), bob.tastes())
    assert_sound(ada)


@pytest.mark.parametrize("who", [0, 1], ids=["its signer", "a teammate"])
def test_forgetting_reaches_the_ref_and_the_other_ledger(team, pair, who):
    ada, bob = pair
    ada.sign("host", "The host is zanzibar-nine.")
    ada.review("db", "pin", reason="Because of quokkas.")
    ada.sync(), bob.sync()
    forgetter, other = pair[who], pair[1 - who]

    forgetter.person.call(Forget(id=forgetter.agent.call(State(key="host")).memories[0].id))
    forgetter.person.call(Forget(matching="quokkas"))
    forgetter.sync(), other.sync()

    for word in ("zanzibar", "quokkas"):
        assert word not in team.published()
        assert [member.files_holding(word) for member in pair] == [[], []]
        assert [member.ok("search", word)["hits"] for member in pair] == [[], []]
    assert ada.memory() == bob.memory() == {"db": "Use SQLite."}
    assert [list(member.home.root.glob("sync/*/cache.git")) for member in [other]] == [[]]
    assert_sound(ada, bob)


def test_forgotten_words_do_not_come_back_with_a_teammates_pin(team, pair):
    ada, bob = pair
    bob.review("db", "pin")
    bob.sync()

    ada.person.call(Forget(id=ada.agent.call(State()).memories[0].id))
    ada.sync()
    assert ada.memory() == {} and ada.files_holding("Use SQLite") == []

    bob.sync()
    assert bob.memory() == {} and "SQLite" not in team.published()


def test_a_running_conversation_hears_of_a_dispute_and_of_its_end(pair):
    ada, bob = pair
    ada.person.call(ConnectHost(host="codex", folder=str(ada.user_home / ".codex")))
    assert "Use SQLite." in ada.agent.call(HostStarted(host="codex", session="s")).context
    ada.sign("db", "Use Postgres.")
    bob.sign("db", "Use DuckDB.")
    bob.sync(), ada.sync()

    def prompt():
        return ada.agent.call(HostPrompted(host="codex", session="s")).context

    assert "**db** is disputed" in (told := prompt()) and "Retired" not in told
    assert not prompt()
    ada.review("db", "edit", text="Use both.")
    assert "Use both." in prompt()


def test_clearing_one_ledger_leaves_the_others_their_memory(pair):
    ada, bob = pair
    bob.review("db", "pin")
    bob.sync(), ada.sync()

    bob.person.call(Forget(all=True))
    bob.sync(), ada.sync()

    assert (ada.memory(), bob.memory()) == ({"db": "Use SQLite."}, {})


def test_a_memory_that_is_kept_local_stays_so_under_a_new_key(team, pair):
    ada, bob = pair
    ada.person.call(KeepLocal(id="mine"))
    ada.sign("mine", "A PRIVATE decision.")
    ada.review("mine", "edit", key="renamed")
    ada.person.call(KeepLocal(id="db"))
    ada.sync()
    assert "PRIVATE" not in team.published() and "SQLite" not in team.published()

    shared = ada.run("sync", "--share", "renamed", terminal=True, typed="y\n")
    ada.sync(), bob.sync()
    assert "PRIVATE" in shared.err and bob.memory()["renamed"] == "A PRIVATE decision."


def test_what_is_kept_local_stays_out_of_the_block_for_other_agents(team):
    ada = team.join("Ada")
    ada.sign("db", "Use SQLite.")
    ada.sign("mine", "A PRIVATE decision.")
    ada.sign("moved", "A PRIVATE plan.")
    ada.person.call(TasteAdd(attitude="Short functions."))
    taste = ada.person.call(TasteAdd(attitude="A PRIVATE taste.")).id
    for id in ("mine", "moved", taste):
        ada.person.call(KeepLocal(id=id))
    ada.review("moved", "edit", key="elsewhere")

    ada.ok("export", "markdown", "--into", "AGENTS.md", terminal=True)
    block = (ada.workspace / "AGENTS.md").read_text(encoding="utf-8")
    assert "Use SQLite." in block and "Short functions." in block and "PRIVATE" not in block


def test_using_a_key_again_does_not_publish_what_was_retired_unseen(team):
    ada = team.join("Ada")

    def sign_and_retire(key):
        ada.sign(key, "A PRIVATE draft.")
        ada.sign(key, "A PRIVATE decision.")
        ada.review(key, "retire")

    sign_and_retire("before")
    ada.sync()
    ada.ok("sync", "--off", terminal=True)
    sign_and_retire("off")
    ada.sync()
    ada.person.call(KeepLocal(id="local"))
    sign_and_retire("local")
    ada.person.call(KeepLocal(id="local", local=False))
    for key in ("before", "off", "local"):
        ada.sign(key, f"New words for {key}.")

    assert ada.sync().sent == 3
    assert "PRIVATE" not in team.published()


def test_withdrawing_trust_ends_a_dispute_over_a_key_that_is_kept_local(pair):
    ada, bob = pair
    ada.sign("db", "Use Postgres.")
    bob.sign("db", "Use DuckDB.")
    ada.sync(), bob.sync()
    bob.person.call(KeepLocal(id="db"))

    bob.trust(ada, trusted=False)
    assert "Postgres" not in bob.package() and bob.memory() == {"db": "Use DuckDB."}
    assert bob.inbox() == []


def test_progress_notes_travel_once_the_person_agrees(pair):
    ada, bob = pair
    ada.sign("task", "Half done.", "mid", next_step="Finish.")
    with pytest.raises(Refused, match="you have not seen"):
        ada.person.call(Sync(progress=True))

    ada.sync(progress=True), bob.sync(progress=True)

    assert "Next step: Finish." in bob.package()


def test_a_taste_is_disputed_and_settled_like_a_memory(pair):
    ada, bob = pair
    first = ada.person.call(TasteAdd(attitude="Short functions.")).id
    ada.sync(), bob.sync()
    ada.review(first, "edit", text="Tiny functions.")
    bob.review(bob.ok("taste", "list")["tastes"][0]["id"], "retire")
    ada.sync(), bob.sync(), ada.sync()
    assert all("A taste** is disputed" in member.package() for member in pair)

    side = next(item for item in bob.inbox() if item.text == "Tiny functions.")
    bob.review(side.id, "edit", text="Small functions.", version=side.version)
    bob.sync(), ada.sync()

    assert ada.tastes() == bob.tastes() == {"Small functions.": "active"}
    assert_sound(ada, bob)


def test_user_taste_goes_only_to_a_private_remote(team, pair):
    ada, bob = pair
    git(team.folder, "init", "--bare", private := team.folder / "private.git")
    ada.person.call(TasteAdd(attitude="A USER taste.", scope="user"))
    for remote, code in (
        ([], "no_remote"),
        (["origin"], "no_remote"),
        ([team.remote], "not_private"),
    ):
        assert ada.refused("sync", "--user", *remote, "--yes", terminal=True)["code"] == code

    ada.ok("sync", "--user", private, "--yes", terminal=True)
    (signer,) = bob.sync(scope="user", remote=str(private)).signers
    bob.person.call(Trust(id=signer.id, scope="user"))
    ada.sync(), bob.sync()

    assert "A USER taste." in bob.package() and "USER" not in team.published()


def test_a_signature_is_sent_without_being_asked_until_sync_is_off(team):
    ada = team.join("Ada", automatic=True)
    ada.sync()

    ada.sign("db", "Use SQLite.")
    eventually(lambda: "Use SQLite." in team.published())

    assert ada.ok("sync", "--off", terminal=True)["on"] is False
    assert ada.person.call(PreviewSync()).terms


def test_a_restored_backup_gets_back_what_this_machine_signed_since(team, pair):
    ada, bob = pair
    ada.ok("backup", backup := team.folder / "backup", terminal=True)
    ada.sign("db", "Use Postgres.")
    ada.sync(), bob.sync()

    ada.ok("restore", backup, "--yes", terminal=True)
    assert ada.memory() == {"db": "Use SQLite."}
    ada.sync()

    assert ada.memory() == {"db": "Use Postgres."} and bob.sync().warnings == []


def test_sync_follows_a_workspace_that_moves(team, pair):
    ada, _ = pair
    moved = shutil.move(ada.workspace, team.folder / "moved")

    assert ada.ok("sync", terminal=True, cwd=moved)["signers"][0]["trusted"]


def test_connecting_in_a_fresh_clone_offers_the_teams_memory(team):
    ada, bob = team.join("Ada"), team.join("Bob")
    ada.sign("db", "Use SQLite.")
    ada.sync()
    bob.ok("connect", "codex", "--yes", terminal=True)
    assert not bob.standing().on

    ran = bob.run("connect", "codex", terminal=True, typed="y\n" * 5)

    assert "signed memory from 1 machine" in ran.err and f"aura trust {ada.id}" in ran.err
    assert bob.standing().on and bob.memory() == {}
