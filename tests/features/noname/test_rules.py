"""Which events stand for NoName's rows, given what Aura holds."""

import pytest

from aura.daemon.features.memory.lifecycle import Memory
from aura.daemon.features.memory.rules import Worded
from aura.daemon.features.noname import rules
from aura.schema.errors import Refused
from aura.schema.memory import MemoryProposed, MemoryReviewed, MemoryText
from aura.schema.review import Signature
from aura.schema.taste import TasteProposed, TasteText

ADA, FACTS = Signature("Ada"), MemoryProposed("high")
CANDIDATE = Worded(Memory("m", 1, "m", "high"), FACTS, MemoryText("db", "SQLite"))


@pytest.mark.parametrize(
    ("candidate", "words", "review"),
    [
        (CANDIDATE, "SQLite", MemoryReviewed("m", "accept")),
        (CANDIDATE, "Duck", MemoryReviewed("m", "edit", "new")),
        (None, "Duck", MemoryReviewed("new", "accept")),
    ],
)
def test_a_revision_signs_its_own_words(candidate, words, review):
    assert rules.sign(candidate, FACTS, MemoryText("db", words), ADA, "new")[-1] == (review, ADA)


def test_retiring_needs_something_to_retire():
    assert rules.retire(CANDIDATE, None, ADA) == [(MemoryReviewed("m", "reject"), ADA)]
    with pytest.raises(Refused, match="do not apply"):
        rules.retire(None, None, ADA)


def test_a_taste_that_arrives_paused_is_adopted_first():
    events = rules.first_version(TasteProposed("authored"), TasteText("x"), "paused", ADA, "new")

    assert [facts.action for facts, _ in events[1:]] == ["adopt", "pause"]
