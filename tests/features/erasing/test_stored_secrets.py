"""What earlier masking rules let through is found after an upgrade, and can be erased."""

import json
import os

import pytest
from msgspec import json as encoding
from msgspec.structs import replace
from playwright.sync_api import expect

from aura.daemon.app import APP
from aura.daemon.core.library import Library
from aura.daemon.core.links import USER
from aura.daemon.ledger.batch import Author
from aura.daemon.ledger.chain import SALT_BYTES, body_hash
from aura.daemon.ledger.codec import compress, draft
from aura.daemon.ledger.redact.unmasked import describe_secret
from aura.schema.events import Event
from aura.schema.ledger import FindSecrets, NoteRecorded, NoteText, Record
from aura.schema.memory import MemoryText
from aura.schema.sessions import EntryBody, Image
from tests.driver import Driver, run_async
from tests.waiting import eventually

PASSWORD = "Xk9mP2vLq8wZ"
TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


def store_in_clear(aura, root, *texts):
    """Write notes as a version would that masked nothing."""

    def decide(batch):
        for body in map(NoteText, texts):
            salt, encoded = os.urandom(SALT_BYTES), encoding.encode(body)
            sealed = {
                "salt": salt,
                "data": compress(encoded),
                "body_hash": body_hash(salt, encoded),
            }
            batch.add(replace(draft(NoteRecorded(), NoteText("")), body=body, **sealed))

    async def write():
        library = Library(aura.home, APP)
        await (await library.ensure(root)).write(Author("agent", "cli"), decide)
        await library.close()

    aura.home.create()
    run_async(write())


def found(aura):
    eventually(lambda: aura.person.call(FindSecrets()).complete)
    return aura.person.call(FindSecrets()).found


@pytest.fixture
def upgraded(fresh, tmp_path):
    (tmp_path / "other").mkdir()
    store_in_clear(fresh, fresh.workspace, "Nothing here", f"DB_PASSWORD={PASSWORD}")
    store_in_clear(fresh, tmp_path / "other", *["filler"] * 500, f"{PASSWORD} and {TOKEN}")
    store_in_clear(fresh, USER, f"Use {TOKEN}")
    return fresh


def test_secrets_are_reported_previewed_unseen_and_erased(upgraded, tmp_path):
    aura = upgraded
    assert found(aura) == {str(aura.workspace): 1, str(tmp_path / "other"): 1, "user": 1}
    assert aura.agent.call(FindSecrets()).found == {str(aura.workspace): 1, "user": 1}
    for command in (("daemon", "status"), ("doctor",)):
        out = aura.run(*command, terminal=True).out
        assert "3 stored events hold" in out and "aura forget --secrets" in out

    preview = aura.run("forget", "--secrets", "--dry-run", "--json", terminal=True).out
    assert "DB_PASSWORD=[masked]" in preview
    assert PASSWORD not in preview and TOKEN[4:12] not in preview

    assert aura.ok("forget", "--secrets", terminal=True, typed="y\n")["erased"] == 3
    assert aura.files_holding(PASSWORD) == aura.files_holding(TOKEN) == []
    assert (found(aura), aura.status().notices) == ({}, [])


def test_the_search_resumes_and_is_repeated_only_for_other_rules(upgraded):
    aura, path = upgraded, upgraded.home.root / "secret-search.json"

    def restart_with(rules=None, **change):
        aura.stop()
        progress = json.loads(path.read_bytes())
        progress["rules"] = rules or progress["rules"]
        for searched in progress["ledgers"].values():
            searched.update(found=[], **change)
        path.write_text(json.dumps(progress), encoding="utf-8")
        return sum(found(aura).values())

    assert sum(found(aura).values()) == 3
    assert restart_with() == 0
    assert restart_with(done=False, position=400) == 1
    assert restart_with(rules="earlier") == 3


def test_finds_that_the_person_keeps_are_not_pointed_out_again(upgraded):
    found(upgraded)
    upgraded.ok("forget", "--secrets", "--keep", terminal=True)
    upgraded.stop()

    assert found(upgraded) == {}
    assert upgraded.ok("forget", "--secrets", "--dry-run", terminal=True)["matched"] == 3


def test_what_todays_rules_masked_is_no_find(fresh):
    fresh.agent.call(Record(text=f"DB_PASSWORD={PASSWORD} {TOKEN}"))
    fresh.stop()
    (fresh.home.root / "secret-search.json").write_bytes(b"cut sh")

    assert found(fresh) == {}


@pytest.mark.parametrize(
    ("body", "is_find"),
    [
        (MemoryText("hashing", "password: argon2id, never bcrypt"), False),
        (MemoryText("deploy", "Push as the bot", reason=f"It has {TOKEN}"), True),
        (EntryBody(arguments={"password": PASSWORD}), True),
        (EntryBody(arguments={"password": "[masked]"}), False),
        (EntryBody(text="password=[masked]", images=(Image("image/png"),)), False),
    ],
)
def test_in_a_memory_only_a_sure_secret_is_a_find(body, is_find):
    event = Event(1, "", 0, 0, "agent", "cli", "shared", None, 1, NoteRecorded(), body)

    assert bool(describe_secret(event)) == is_find


def test_the_page_offers_to_erase_them(upgraded, browse):
    page = browse(upgraded, "now")
    expect(page.locator("#stored-secrets")).to_contain_text("3 stored events")
    page.get_by_role("link", name="See and erase").click()
    page.get_by_role("button", name="List them").click()
    expect(page.locator("#stored-secrets")).to_have_count(0)
    expect(page.locator("#erasure")).to_contain_text("will be erased: 3")
    assert PASSWORD not in page.content()

    page.get_by_role("button", name="Erase for good").click()

    expect(page.locator("#erasure")).to_contain_text("was erased: 3")
    expect(page.locator("#stored-secrets")).to_have_count(0)


def test_a_find_gives_its_line_and_a_placeholder_is_none():
    def described(text):
        body = EntryBody(text)
        return describe_secret(
            Event(1, "", 0, 0, "agent", "cli", "shared", None, 1, NoteRecorded(), body)
        )

    assert described('password="test-key"\napi_key="phc_invalid_key_1"') is None
    assert described(f"First\nLog in as {PASSWORD} with {TOKEN}") == (
        "Log in as … with [masked], a GitHub token, in line 2"
    )


def test_an_export_of_an_older_version_is_searched_when_it_is_imported(fresh, tmp_path):
    assert found(fresh) == {}
    (tmp_path / "old").mkdir()
    old = Driver(tmp_path / "old", tmp_path / "old" / "project")
    store_in_clear(old, old.workspace, f"DB_PASSWORD={PASSWORD}")
    try:
        old.ok("export", "jsonl", "-o", tmp_path / "old.jsonl", terminal=True)
    finally:
        old.stop()

    fresh.ok("import", "jsonl", tmp_path / "old.jsonl", "--yes", terminal=True)

    assert found(fresh) == {str(fresh.workspace): 1}
