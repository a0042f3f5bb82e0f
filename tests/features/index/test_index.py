"""The index on a real file, at sizes and in states that the daemon is slow to reach."""

import random

import pytest

from aura.daemon.features.index import lookup, parts, postings
from aura.daemon.features.index.documents import documents, facet, is_echo
from aura.daemon.features.index.lookup import evidence_for, find, holding
from aura.daemon.features.index.postings import Filters
from aura.daemon.features.index.query import any_of, read_query
from aura.daemon.features.index.tables import TABLES
from aura.daemon.ledger.verify import verify
from aura.schema.events import Event
from aura.schema.memory import MemoryProposed, MemoryText
from aura.schema.sessions import EntryBody, EntryCaptured


def test_a_personal_event_is_never_indexed(index):
    index.add("a private thought", header={"audience": "personal"})

    assert list(parts.contents(index.view.db)) == []


def test_evidence_leaves_out_echoes_memory_older_readings_and_one_conversation(index):
    (older,) = index.add("kiwi misread")
    (newer,) = index.add("kiwi read well", supersedes=older)
    index.add("kiwi echoed", echo=True)
    index.add("kiwi here", header={"conversation": "ab" * 8})
    index.write(lambda batch: batch.append(MemoryProposed("high"), MemoryText("k", "kiwi")))

    found = evidence_for(index.view, 'fix "the kiwi"', 10, excluding_conversation="ab" * 8)

    assert [(event.id, snippet) for event, snippet in found] == [(newer, "kiwi read well")]


def test_a_quotation_is_found_though_it_starts_and_ends_inside_words(index):
    ids = index.add("The retry has no idempotency key", "no key has the retry", "超时后重复扣款")

    assert [event.id for event in holding(index.view, "try has no idem")] == ids[:1]
    assert [event.id for event in holding(index.view, "后重复")] == ids[2:]


def test_old_events_are_found_behind_more_matches_than_a_search_reads(index):
    old = index.add("apple rarity", "apple pear", "plum then fig")
    memory = index.write(lambda b: b.append(MemoryProposed("high"), MemoryText("k", "pear")).id)
    index.add(*["apple", "pear", "fig plum"] * (postings.ROWS_PER_TERM_MAX + 10), "rarity")

    assert index.ids("apple rarity")[0] == old[0]
    assert index.ids("pear apple")[0] == old[1]
    assert index.ids('"plum then fig"') == [old[2]]
    assert index.ids("pear")[0] == memory


def test_a_phrase_is_sought_past_the_ranked_rows_and_a_cut_is_reported(index, monkeypatch):
    old = index.add("plum fig")
    index.add(*["fig plum"] * (postings.ROWS_PER_TERM_MAX + 600))
    assert index.ids('"plum fig"') == old

    monkeypatch.setattr(lookup, "PHRASE_CHECKS_MAX", 500)

    assert not index.find('"plum fig"').complete


def test_a_filter_gives_the_same_by_facet_as_by_row_number(index, monkeypatch):
    for kind in ("prompt", "tool_call", "context"):
        for host in ("dsh", "codex"):
            index.add("kiwi", "kiwi", kind=kind, host=host)
    kinds = any_of([facet("kind", "prompt"), facet("kind", "tool_call")])
    required = (kinds, any_of([facet("host", "codex")]))
    by_facet = index.ids("kiwi", required=required)

    monkeypatch.setattr(postings, "FACET_ROWS_PASSED_MAX", 0)

    assert len(by_facet) == 4 and index.ids("kiwi", required=required) == by_facet


def test_the_index_tells_apart_any_number_of_hosts():
    def indexed(host, echo):
        facts = EntryCaptured("reply", host, echo=echo)
        event = Event(1, "", 0, 0, "host", "import", "shared", None, 1, facts, EntryBody("kiwi"))
        ((row, words),) = documents(event)
        return is_echo(row), [each for each in hosts if facet("host", each) in words.split()]

    hosts = [f"host {number}" for number in range(9)]

    assert all(indexed(host, echo) == (echo, [host]) for host in hosts for echo in (False, True))


def test_a_period_is_exact_when_events_arrive_out_of_order(index):
    wanted = []
    for time, count in ((50, 3), (900, 700), (10, 700), (60, 4), (99, 1)):
        added = index.add(*["kiwi"] * count, header={"occurred_ms": time})
        wanted += added * (50 <= time <= 60)

    assert sorted(index.ids("kiwi", period_ms=(50, 60))) == sorted(wanted)


@pytest.mark.parametrize("seed", range(6))
def test_erased_words_leave_no_byte_whatever_shape_the_index_has(index, seed, monkeypatch):
    monkeypatch.setitem(parts.EVENTS_PER_PART, parts.TALK, 256)
    monkeypatch.setattr(parts, "EVENTS_PER_STEP", 50)
    rng, living = random.Random(seed), {}
    for _ in range(10):
        for size in rng.choices((1, 3, 200), (10, 4, seed % 3), k=rng.choice((1, 5, 20))):
            words = [f"{rng.getrandbits(96):024x}0" for _ in range(size)]
            living.update(zip(index.add(*(f"common {w}" for w in words)), words, strict=True))
        doomed = rng.sample(sorted(living), min(len(living), rng.choice((1, 2, 50, 1000))))
        index.write(lambda batch, doomed=doomed: batch.erase(doomed))
        while index.scrub_step():
            if rng.random() < 0.3:
                index.add("written between the steps")
        assert index.writer.finish_scrub()

        stored = b"".join(path.read_bytes() for path in index.files.database.parent.iterdir())
        # The index keeps only what a word does not share with the one before it.
        erased = [living.pop(id)[8:].encode() for id in doomed]
        assert [word for word in erased[:60] if word in stored] == []
    assert verify(index.files, TABLES).faults == []


def test_erasing_replaces_only_the_part_that_held_the_event(index, monkeypatch):
    monkeypatch.setitem(parts.EVENTS_PER_PART, parts.WORK, 16)
    index.add("kiwi said")
    ids = index.add(*(f"kiwi n{number}" for number in range(100)), kind="tool_result")
    before = set(parts.in_use(index.view.db))

    index.write(lambda batch: batch.erase([ids[40]]))
    while index.scrub_step():
        pass

    assert (len(before), len(before - set(parts.in_use(index.view.db)))) == (8, 1)
    assert [index.ids(f"n{number}") for number in (39, 40, 41)] == [[ids[39]], [], [ids[41]]]


def test_an_erasure_during_a_scrub_is_not_carried_into_the_new_part(index, monkeypatch):
    monkeypatch.setattr(parts, "EVENTS_PER_STEP", 2)
    ids = index.add("zanzibarquokka", "one", "two", "three", "four")
    index.write(lambda batch: batch.erase(ids[-1:]))
    index.scrub_step()

    index.write(lambda batch: batch.erase(ids[:1]))
    while index.scrub_step():
        pass

    assert index.writer.finish_scrub()
    assert b"zibarquokka" not in index.files.database.read_bytes()
    assert verify(index.files, TABLES).faults == []


def test_every_copy_of_a_phrase_is_found_when_that_many_are_asked_for(index):
    copies = index.add(*["plum then fig"] * 2500, kind="tool_result") + index.add("plum then fig")
    index.add(*["fig then plum"] * 600, kind="tool_result")

    found = find(index.view, read_query('"plum then fig"'), Filters(), 20_000)

    assert sorted(match.event.id for match in found.best) == sorted(copies)


def test_parts_of_growing_size_lose_no_event_at_their_borders(index, monkeypatch):
    monkeypatch.setattr(parts, "EVENTS_PER_PART_MIN", 4)
    monkeypatch.setitem(parts.EVENTS_PER_PART, parts.WORK, 16)
    ids = index.add(*(f"kiwi n{number}" for number in range(100)), kind="tool_call")

    index.write(lambda batch: batch.erase(ids[1::5]))
    while index.scrub_step():
        pass

    found = [index.ids(f"n{number}") for number in range(100)]
    assert found == [[] if number % 5 == 1 else [id] for number, id in enumerate(ids)]
