"""What a model adds to a prompt's memories, a candidate's nearest ones, and leads."""

import pytest

from aura.schema.hosts import HostPrompted, HostStarted
from aura.schema.ledger import Record
from aura.schema.memory import Remember, WriteMemory
from aura.schema.review import Inbox, Review
from tests.features.extraction.test_leads import leads, say
from tests.features.meaning.models import install, tiny_model

VAULT = "Each credential lives in Keyhouse, which the platform group set up for us last spring"


@pytest.fixture
def tiny(fresh, tmp_path):
    fresh.person.call(WriteMemory(layer="high", key="vault", text=VAULT))
    fresh.person.call(WriteMemory(layer="high", key="colour", text="Every button is blue"))
    return tiny_model(tmp_path / "tiny")


def test_a_prompt_brings_a_memory_that_has_none_of_its_words(fresh, tiny):
    def told(session, prompt):
        package = fresh.agent.call(HostStarted(host="codex", session=session)).context
        assert "Keyhouse" not in package
        return fresh.agent.call(HostPrompted(host="codex", session=session, prompt=prompt)).context

    for number in range(150):  # These are newer, and fill the package.
        text = f"Always run the linter before you commit, and push after review number {number}."
        fresh.person.call(WriteMemory(layer="high", key=f"rule {number}", text=text))
    assert told("before", "Log the password") == ""

    install(fresh, tiny)

    context = told("after", "Log the password")
    assert VAULT in context and "blue" not in context
    assert told("other", "Feed the walrus") == ""


def test_a_candidate_is_shown_a_memory_in_other_words_and_its_version_stays_good(fresh, tiny):
    source = fresh.agent.call(Record(text="So I was told")).id
    fields = {"layer": "high", "source": source, "reason": "It was said"}
    first = fresh.agent.call(Remember(key="logging", text="Mask each password", **fields))
    (before,) = fresh.person.call(Inbox()).items
    install(fresh, tiny)

    (after,) = fresh.person.call(Inbox()).items
    fresh.person.call(Review(id=first.id, action="accept", version=before.version))
    second = fresh.agent.call(Remember(key="hiding", text="Keep a secret hidden", **fields))

    assert (before.resembles, [each.title for each in after.resembles]) == ([], ["vault"])
    assert {each.title for each in second.resembles} == {"vault", "logging"}


def test_one_instruction_in_three_wordings_with_no_word_in_common_is_a_lead(fresh, tiny):
    say(fresh, ["Please deploy the database", "Please ship postgres", "Please release storage"])
    assert leads(fresh) == []

    install(fresh, tiny)

    assert [lead.count for lead in leads(fresh)] == [3]
