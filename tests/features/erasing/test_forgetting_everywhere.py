"""Erasing reaches every ledger, field and side copy, from the command line and from the page."""

import json
import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect

from aura.schema.archive import Show
from aura.schema.errors import Refused
from aura.schema.ledger import Forget, Record, Verify
from aura.schema.memory import Remember
from aura.schema.review import Review
from aura.schema.search import Search
from tests import logs
from tests.driver import Driver
from tests.features.capture.transcripts import Transcript

LEAK = "quokkazebra"


@pytest.fixture
def other(fresh, tmp_path):
    driver = Driver(tmp_path, tmp_path / "other")
    yield driver
    driver.disconnect()


def add_taste(aura, text):
    return aura.ok("taste", "add", text, "--scope", "user", terminal=True)["id"]


def by_place(reply, count):
    return {place["workspace"]: place[count] for place in reply["places"]}


def test_a_text_goes_from_every_ledger_after_a_preview_by_workspace(fresh, other):
    for aura in (fresh, other, other):
        aura.agent.call(Record(text=f"It is {LEAK}"))
    add_taste(fresh, f"Never say {LEAK}")
    expected = {str(fresh.workspace): 1, str(other.workspace): 2, "user": 1}

    preview = fresh.run("forget", "--matching", LEAK, "--dry-run", terminal=True).out
    done = fresh.ok("forget", "--matching", LEAK, terminal=True, typed="y\n")

    assert f"2 events in {other.workspace}:" in preview
    assert "1 event in your own ledger:" in preview
    assert (done["erased"], by_place(done, "erased")) == (4, expected)
    assert fresh.files_holding(LEAK[1:]) == []
    assert other.agent.call(Verify()).ok


def test_a_named_workspace_confines_the_erasure_and_says_so(fresh, other):
    fresh.agent.call(Record(text=LEAK))
    add_taste(fresh, f"Never say {LEAK}")
    other.agent.call(Record(text=LEAK))

    named = ("--workspace", other.workspace)
    out = fresh.run("forget", "--matching", LEAK, *named, "--yes", terminal=True).out

    assert f"1 in {other.workspace}" in out and "Other ledgers were not searched" in out
    assert len(fresh.agent.call(Search(query=LEAK)).hits) == 2


def test_selectors_that_name_no_text_stay_in_their_workspace(fresh, other):
    id = other.agent.call(Record(text="kept", session="s")).id

    for request in (Forget(all=True), Forget(before="2999-01-01"), Forget(session="s")):
        fresh.person.call(request)
    with pytest.raises(Refused, match="Say what to forget"):
        fresh.person.call(Forget(matching=" "))

    assert other.agent.call(Show(id=id)).text == "kept"


def test_what_another_workspace_records_after_the_preview_is_left_alone(fresh, other):
    fresh.agent.call(Record(text=LEAK))
    seen = fresh.person.call(Forget(matching=LEAK, preview=True)).seen
    late = other.agent.call(Record(text=LEAK)).id

    assert fresh.person.call(Forget(matching=LEAK, seen=seen)).erased == 1
    assert other.agent.call(Show(id=late)).text == LEAK


def test_a_ledger_that_cannot_be_read_is_reported_and_does_not_stop_the_rest(fresh, other):
    other.agent.call(Record(text=LEAK))
    fresh.agent.call(Record(text=LEAK))
    add_taste(fresh, f"Never say {LEAK}")
    database = other.agent.call(Verify()).path
    other.stop()
    with open(database, "r+b") as file:  # noqa: PTH123
        file.write(b"not a database")

    preview = fresh.run("forget", "--matching", LEAK, "--dry-run", terminal=True).out
    error = fresh.refused("forget", "--matching", LEAK, "--yes", terminal=True)

    assert f"Not searched: {other.workspace}" in preview
    assert str(other.workspace) in error["message"] and "other ledgers: 2" in error["message"]
    assert fresh.agent.call(Search(query=LEAK)).hits == []


def test_a_ledger_that_no_folder_has_is_named_as_not_searched(fresh):
    fresh.agent.call(Record(text=LEAK))
    (stray := fresh.home.ledgers / "stray.db").touch()

    out = fresh.run("forget", "--matching", LEAK, "--yes", terminal=True).out

    assert f"Not searched: {stray}" in out


def test_the_undo_journal_of_another_workspace_is_cleared(fresh, other):
    (other.workspace / ".env").write_text("DB_PASSWORD=Xk9mP2vLq8wZ\n", encoding="utf-8")
    other.ok("file", "edit", ".env", "--old", "Xk9mP2vLq8wZ", "--new", "Bc4nT7", terminal=True)
    assert fresh.files_holding("Xk9mP2vLq8wZ")

    fresh.person.call(Forget(matching="Xk9mP2vLq8wZ"))

    assert fresh.files_holding("Xk9mP2vLq8wZ") == []


def test_a_taste_of_the_user_takes_its_echoes_in_every_workspace(fresh, other, tmp_path):
    text = f"Never mention {LEAK} in a commit"
    id = add_taste(fresh, text)
    for n, aura in enumerate((fresh, other)):
        log = logs.Claude(f"s{n}", aura.workspace).prompt("Go on.")
        log.tool("mcp__aura__aura_package", {}, f"Taste:\n- {text}")
        aura.ok("session", "import", log.save(tmp_path / f"{n}.jsonl"))

    assert fresh.person.call(Forget(id=id)).erased == 4  # With the signature.
    assert fresh.files_holding(LEAK[1:]) == []


def test_copies_are_found_while_an_upgrade_rebuilds_the_index(fresh, other, tmp_path):
    id = fresh.agent.call(Record(text=f"It is {LEAK}")).id
    log = logs.Claude(cwd=other.workspace).prompt(f"It is {LEAK}")
    for n in range(4000):
        log.bash(f"make {n}", " ".join(f"word{n * each}" for each in range(100)))
    other.ok("session", "import", log.save(tmp_path / "s.jsonl"))
    database = other.agent.call(Verify(known_faults=True)).path
    other.stop()
    with closing(sqlite3.connect(database, isolation_level=None)) as db:
        db.execute("UPDATE projections SET version = 'earlier' WHERE name = 'search'")

    assert fresh.person.call(Forget(id=id, copies=True)).erased == 2


def test_reasons_are_found_and_erased(fresh):
    source = fresh.agent.call(Record(text="seen")).id
    asked = Remember(layer="high", key="k", text="t", source=source, reason=f"It saw {LEAK}")
    id = fresh.agent.call(asked).id
    fresh.person.call(Review(id=id, action="accept", reason=f"I checked {LEAK} too"))

    for query in (LEAK, f'"{LEAK}"'):
        hits = fresh.agent.call(Search(query=query)).hits
        assert [LEAK in hit.snippet for hit in hits] == [True, True]
    assert fresh.person.call(Forget(matching=LEAK)).erased == 2
    assert fresh.files_holding(LEAK[1:]) == []
    assert fresh.agent.call(Verify()).ok


@pytest.mark.parametrize(
    ("text", "arguments", "output"),
    [
        ('say "wombat"', {}, json.dumps({"a": 'say "wombat"'})),
        ("袋熊口令", {}, json.dumps(["袋熊口令"])),
        ("wombatword", {}, "wom\x1b[31mbat\x1b[0mword"),
        ("91827364", {"account": 91827364}, "done"),
    ],
)
def test_a_text_is_matched_as_tools_write_it(aura, tmp_path, text, arguments, output):
    log = logs.Claude(cwd=aura.workspace).prompt("Go")
    log.tool("Look", arguments, output)
    aura.ok("session", "import", log.save(tmp_path / "s.jsonl"))

    assert aura.person.call(Forget(matching=text, confined=True)).erased == 1


@pytest.mark.parametrize("every_copy", [False, True])
def test_the_page_of_an_event_says_what_stays_and_can_take_it(fresh, other, browse, every_copy):
    id, copy = (aura.agent.call(Record(text=f"<b>It is {LEAK}")).id for aura in (fresh, other))
    page = browse(fresh, f"event?id={id}")
    page.get_by_text("Erase its text").click()
    page.get_by_role("button", name="Show what would go").click()
    outcome = page.locator("#erasure")
    expect(outcome).to_contain_text(f"keep the same text: 1{other.workspace}")
    expect(outcome).to_contain_text("<b>It is")

    if every_copy:
        page.get_by_role("button", name="Include every copy").click()
        expect(outcome).to_contain_text("will be erased: 2")
    page.get_by_role("button", name="Erase for good").click()

    expect(page.get_by_text("The text was erased.")).to_be_visible()
    expect(outcome).to_contain_text(f"was erased: {1 + every_copy}")
    assert ("keep the same text: 1" in outcome.inner_text()) != every_copy
    assert other.agent.call(Show(id=copy)).event.erased == every_copy


def test_the_page_erases_a_text_everywhere_and_keeps_no_copy_itself(fresh, other, browse):
    for n, aura in enumerate((fresh, other)):
        aura.agent.call(Record(text=f"{n} {LEAK}"))
    page = browse(fresh, "archive")
    page.get_by_role("link", name="Erase a text everywhere").click()
    page.get_by_label("Text to erase").fill(LEAK)
    page.get_by_role("button", name="Find every copy").click()
    page.get_by_role("button", name="Erase for good").click()

    expect(page.locator("#erasure")).to_contain_text("was erased: 2")
    assert fresh.files_holding(LEAK[1:]) == []
    assert LEAK not in page.evaluate(
        "location.href + JSON.stringify([sessionStorage,localStorage])"
    )


@pytest.mark.parametrize(
    ("text", "stored", "is_match"),
    [
        ("gecko pass/9", "postgres://db/?p=gecko%20pass%2F9", True),
        ("gecko pass/9", "p=gecko+pass%2f9", True),
        ("Xk9&mP2vLq8wZ=r4", "It is [masked]&mP2vLq8wZ=r4", True),
        ("Xk9&mP2vLq8wZ=r4", "It is [masked]&other", False),
        ("ada@example.com", "See [masked]@example.com", False),
        ("Xk9mP2);", "connect([masked]);", False),
    ],
)
def test_a_text_is_found_encoded_or_half_masked(aura, text, stored, is_match):
    aura.agent.call(Record(text=stored))

    assert aura.person.call(Forget(matching=text, preview=True, confined=True)).matched == is_match


def test_the_preview_shows_the_match_and_the_memory_that_it_retires(fresh):
    source = fresh.agent.call(Record(text="filler " * 200 + f"before {LEAK} after")).id
    for key, sign in (("gateway", ["--sign"]), ("draft", ["--source", source, "--reason", "Seen"])):
        claim = ["--layer", "high", "--key", key, "--text", f"The {key} is {LEAK}"]
        fresh.ok("remember", *sign, *claim, terminal=True)

    preview = fresh.run("forget", "--matching", LEAK, "--dry-run", terminal=True).out

    assert f"before {LEAK} after" in preview
    assert "signed memory gateway, will be retired" in preview
    assert "signed memory draft" not in preview


def test_erasing_the_users_whole_ledger_takes_only_its_echoes_from_workspaces(fresh, other):
    add_taste(fresh, f"Never say {LEAK} aloud")
    kept = other.agent.call(Record(text="This is the project's own")).id
    log = Transcript(other)
    log.write(log.prompt("Hello") + log.context(other.run("package").out))
    other.ok("session", "import", log.path, terminal=True)

    done = fresh.ok("forget", "--user", "--all", "--yes", terminal=True)

    assert by_place(done, "erased")[str(other.workspace)] == 1
    assert fresh.files_holding(LEAK[1:]) == []
    assert other.agent.call(Show(id=kept)).text == "This is the project's own"
