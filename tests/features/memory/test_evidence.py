import pytest

from aura.schema.errors import Refused
from aura.schema.ledger import Forget, Record
from aura.schema.package import Package
from aura.schema.review import Inbox
from tests import logs


@pytest.fixture
def session(aura, tmp_path):
    log = logs.Claude(cwd=aura.workspace)
    log.prompt("Never deploy\non a Friday, please.")
    log.reply("Understood: never deploy on a Friday.")
    log.tool("Bash", {"command": "pytest -x"}, "Exit code 3\n测试失败", error=True)
    log.tool("mcp__aura__aura_search", {"query": "x"}, "the moon is cheese")
    aura.ok("session", "import", log.save(tmp_path / "s.jsonl"))


def cited(aura, memories, source):
    memories.propose("k", f"about {source}", source=source)
    return aura.agent.call(Inbox()).items[-1].evidence


@pytest.mark.parametrize("source", ["call_1", "测试失败"])
def test_a_call_id_or_a_quotation_leads_to_the_result_and_its_outcome(
    aura, memories, session, source
):
    (evidence,) = cited(aura, memories, source)

    assert (evidence.kind, evidence.exit_code, evidence.command) == ("tool_result", 3, "pytest -x")


def test_a_quotation_prefers_the_person_to_the_agents_repetition(aura, memories, session):
    (evidence,) = cited(aura, memories, '"never deploy on a friday"')

    assert (evidence.kind, evidence.quoted) == ("prompt", "Never deploy\non a Friday")


def test_several_sources_are_kept_once_each(aura, memories, session):
    assert len(cited(aura, memories, [memories.source.upper(), "call_1", memories.source])) == 2


def test_what_is_not_real_evidence_is_refused(aura, memories, session):
    erased = aura.agent.call(Record(text="soon gone")).id
    aura.person.call(Forget(id=erased))
    sources = {
        "0" * 24: "unknown_source",
        "deploy on a Monday": "unknown_source",
        "on a": "unknown_source",
        "the moon is cheese": "unknown_source",
        "call_2": "not_evidence",
        memories.propose("a", "a candidate").id: "not_evidence",
        aura.agent.call(Record(text=aura.agent.call(Package()).markdown)).id: "not_evidence",
        erased: "source_erased",
        " ": "no_source",
    }

    for source, code in sources.items():
        with pytest.raises(Refused) as refused:
            memories.propose("k", "t", source=source)
        assert refused.value.code == code, source
