"""A ledger that the first release wrote is corrected from the logs, without being asked."""

import time
from pathlib import Path

import pytest

from aura.schema.connections import EVERYWHERE, Connections, Gap
from aura.schema.stored import save_state
from tests.features.capture.released_story import FOLDER, logs
from tests.frozen.thawing import thaw
from tests.logs import START_MS


def correct(aura, *, with_logs=True):
    aura.stop()
    done = aura.home.root / "corrected.json"
    done.unlink(missing_ok=True)
    for log in logs(whole=True) if with_logs else ():
        folder = ".codex/sessions" if "codex" in log.session else ".claude/projects/shop"
        log.save(Path(aura.env["HOME"], folder, f"{log.session}.jsonl"))
    aura.ok("daemon", "start")
    deadline = time.monotonic() + 60
    while not (done.exists() and "frozen" in done.read_text(encoding="utf-8")):
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture
def old(fresh):
    thaw(fresh, FOLDER)
    return fresh


def hits(aura, word):
    return [hit["id"] for hit in aura.ok("search", word)["hits"]]


def events(aura):
    return aura.ok("log", "--limit", "200")["events"]


def test_an_old_ledger_comes_to_say_what_the_logs_do(old):
    correct(old)

    assert {each["text"] for each in old.ok("extract")["candidates"]} == {
        "Never log card numbers.",
        "Never use yarn in this repo.",
        "We decided to use files for carts.",
    }
    assert hits(old, "gone")
    assert not hits(old, "okapis")
    facts = [event["facts"] for event in events(old)]
    assert sum(each.get("cache_read", 0) for each in facts) == 900
    (memory,) = (event for event in events(old) if event["type"] == "memory.proposed")
    (source,) = memory["facts"]["sources"]
    cited = old.ok("show", source["id"])["text"]
    assert cited[source.get("start", 0) : source["end"]] == "Never log card numbers"
    assert old.ok("verify")["ok"]

    correct(old)

    assert len(events(old)) == len(facts)


def test_what_was_erased_does_not_come_back(old):
    correct(old, with_logs=False)
    for word in ("yarn", "narwhals"):
        old.ok("forget", "--matching", word, "--yes", terminal=True)

    correct(old)

    assert [hits(old, word) for word in ("yarn", "narwhals", "Why", "gone")] == [[]] * 4
    assert "Never use walruses here." not in str(old.ok("extract"))


def test_a_subagents_work_during_a_pause_stays_out(old):
    pause = Gap(EVERYWHERE, START_MS + 4000, START_MS + 5000)
    save_state(Connections.path(old.home), Connections(gaps=[pause]))

    correct(old)

    assert len(hits(old, "Look")) > 1
    assert not hits(old, "gone")


def test_forgetting_an_entry_erases_its_earlier_readings(old):
    correct(old)

    for id in hits(old, "Redis"):
        old.ok("forget", id, "--yes", terminal=True)

    assert old.ok("forget", "--matching", "Redis", "--yes", terminal=True)["erased"] == 0


def test_a_withdrawn_prompt_cannot_be_cited(old):
    correct(old)
    memory = "remember", "--layer", "high", "--key", "k", "--text", "Carts", "--reason", "r"

    for source in (*hits(old, "Redis"), "decided to use Redis for carts"):
        assert old.run(*memory, "--source", source).code == 1

    assert old.ok(*memory, "--source", "decided to use files for carts")["status"] == "proposed"
