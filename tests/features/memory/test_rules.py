"""Memory's decisions, given a state and a command."""

import pytest

from aura.daemon.features.memory import rules
from aura.daemon.features.memory.lifecycle import Memory
from aura.daemon.features.memory.rules import Key, Signing, Worded
from aura.schema.errors import Refused
from aura.schema.memory import (
    FileDigests,
    MemoryChecked,
    MemoryProposed,
    MemoryReviewed,
    MemoryText,
)
from aura.schema.review import CANDIDATES_MAX, Review, Signature, Signed

NOW = 1_800_000_000_000
ADA = Signing(Signature("Ada"), NOW, "new")
HIGH, MONGO = MemoryProposed("high"), MemoryText("db", "Mongo")


def given(id, words, status="pending", facts=HIGH, **state):
    memory = Memory(id, 7, "db", "high", status=status, **state)
    return Worded(memory, facts, MemoryText("db", words, "It scales"))


TAKEN = Key("db", given("old", "SQLite", "current"))


def refusal(rule, *arguments, **options):
    with pytest.raises(Refused) as refused:
        rule(*arguments, **options)
    return refused.value.code


def test_a_proposal_joins_its_key_unless_it_says_nothing_new():
    assert rules.propose(TAKEN, HIGH, MONGO, NOW) == [(MemoryProposed("high", "db"), MONGO)]
    assert rules.propose(TAKEN, HIGH, MemoryText("db", "SQLite"), NOW) == []


def test_a_proposal_is_refused_if_it_was_rejected_has_ended_or_has_no_room():
    rejections = [(given("m", "Mongo", "rejected"), Signed("r", "reject", "Ada", "", "2027"))]
    ended = MemoryProposed("high", valid_to_ms=NOW - 1)

    assert refusal(rules.propose, Key(), HIGH, MONGO, NOW, rejections) == "rejected_before"
    assert refusal(rules.propose, Key(), ended, MONGO, NOW) == "bad_time"
    assert refusal(rules.propose, Key(), HIGH, MONGO, NOW, waiting=CANDIDATES_MAX) == "inbox_full"


def test_writing_replaces_only_the_memory_that_the_person_named():
    assert refusal(rules.write, TAKEN, HIGH, MONGO, ADA) == "key_in_use"
    events = rules.write(TAKEN, HIGH, MONGO, ADA._replace(replaces="old"))
    assert events[1] == (MemoryReviewed("new", "accept"), ADA.signature)


@pytest.mark.parametrize(("against", "seen"), [("old", None), (None, "7.0")])
def test_accepting_replaces_what_was_proposed_against_or_shown(against, seen):
    candidate = given("m", "Mongo", proposed_against=against)

    events = rules.review(candidate, TAKEN, "accept", ADA._replace(seen=seen))

    assert events == [(MemoryReviewed("m", "accept"), ADA.signature)]


@pytest.mark.parametrize(
    ("target", "seen", "code"),
    [
        (given("m", "Mongo"), None, "key_in_use"),
        (given("m", "Mongo"), "0.0", "stale_review"),
        (given("m", "Mongo", "rejected"), "7.0", "already_reviewed"),
        (
            given("m", "Mongo", facts=MemoryProposed("high", valid_from_ms=NOW + 1)),
            "7.0",
            "bad_time",
        ),
    ],
)
def test_accepting_is_refused(target, seen, code):
    assert refusal(rules.review, target, TAKEN, "accept", ADA._replace(seen=seen)) == code


def test_confirming_records_the_files_that_were_vouched_for():
    events = rules.review(TAKEN.current, TAKEN, "confirm", ADA._replace(digests=("d",)))

    assert events[1] == (MemoryChecked("old"), FileDigests(("d",)))


def test_an_edit_signs_new_words_without_the_proposers_reason():
    request = Review(id="old", action="edit", text="Duck")

    assert rules.edit(TAKEN.current, TAKEN, TAKEN, request, ADA) == [
        (MemoryProposed("high", "db"), MemoryText("db", "Duck")),
        (MemoryReviewed("old", "edit", "new"), ADA.signature),
    ]
