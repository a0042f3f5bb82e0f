"""Extraction's decisions, given what memory already holds."""

from aura.daemon.features.extraction.matching import place
from aura.daemon.features.extraction.rules import Earlier, Finding, Known, reimport, unproposed
from aura.daemon.features.memory.lifecycle import Memory
from aura.daemon.features.memory.wording import digest
from aura.schema.extraction import Candidate, RuleRemoved
from aura.schema.memory import MemoryText

OLD = "Run the tests before every push"


def finding(text):
    return Finding(
        Candidate(rule="instruction", layer="high", key="tests", text=text), 0, len(text)
    )


def imported():
    memory = Memory("m", 1, "m", "high", status="current")
    return [Earlier(place(OLD, 0, len(OLD), OLD), MemoryText("mine", OLD), [memory], [OLD])]


def test_only_new_texts_are_offered_and_under_free_keys():
    known = Known({digest("tests")}, {digest(OLD)})

    new, old = unproposed(known, [finding(OLD), finding("Lint"), finding("lint.")])

    assert ([each.candidate.key for each in new], old) == (["tests-2"], 1)


def test_a_reworded_rule_is_offered_under_its_key_unless_it_was_rejected():
    text = "Run the tests before every commit"

    (offered,) = reimport(Known(), imported(), [], text, [finding(text)], []).findings

    assert (offered.candidate.key, offered.candidate.updates) == ("mine", True)
    assert not reimport(
        Known(rejected={digest(text)}), imported(), [], text, [finding(text)], []
    ).findings


def test_a_rule_that_left_its_file_is_brought_to_the_person():
    changes = reimport(Known(), imported(), [], "", [], [])

    assert (changes.removals, changes.removed_keys) == ([RuleRemoved("m")], ["mine"])
