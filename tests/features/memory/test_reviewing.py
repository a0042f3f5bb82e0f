import pytest

from aura.schema.errors import Refused
from aura.schema.memory import State, Why, WriteMemory
from aura.schema.review import CANDIDATES_MAX, Inbox


def signed(aura, **options):
    return {each.key: each.text for each in aura.agent.call(State(**options)).memories}


def refusal(work, *arguments, **options):
    with pytest.raises(Refused) as refused:
        work(*arguments, **options)
    return refused.value


def test_a_proposal_says_when_it_adds_nothing(aura, memories):
    first = memories.propose("storage", "Use SQLite")
    again = memories.propose(" Storage ", "Use SQLite\r\n", reason="Another reason")
    assert (first.status, again.status, again.id) == ("proposed", "already_pending", first.id)
    assert signed(aura) == {}

    memories.review(first.id, "accept")
    assert memories.propose("storage", "Use SQLite").status == "unchanged"
    assert memories.propose("storage", "Use SQLite", layer="mid").status == "proposed"
    assert memories.propose("storage", "Use PostgreSQL").replaces == first.id


def test_nothing_that_the_signer_cannot_see_is_signed(aura, memories):
    memories.sign("k", "Use ruff ❤️‍🔥 1️⃣.\U000e0041\u200b\u200d\u200d")

    assert signed(aura)["k"] == "Use ruff ❤️‍🔥 1️⃣.\\U000e0041\\u200b\u200d\\u200d"


def test_a_masked_proposal_is_still_recognised(memories):
    first = memories.propose("db", "Connect with password=hunter22")

    assert memories.propose("db", "Connect with password=hunter22").id == first.id


@pytest.mark.parametrize(
    ("done", "then"),
    [
        (["reject"], "edit"),
        (["reject"], "accept"),
        (["accept"], "defer"),
        (["accept"], "accept"),
        (["accept"], "reject"),
        (["edit"], "accept"),
        (["accept", "retire"], "accept"),
        ([], "retire"),
        ([], "undo"),
    ],
)
def test_the_state_machine_is_strict(memories, done, then):
    id = memories.propose("k", "text").id

    def review(action):
        return memories.review(id, action, text="other" if action == "edit" else None)

    for action in done:
        review(action)

    assert refusal(review, then).code in ("already_reviewed", "bad_transition")


def test_rivals_wait_side_by_side_and_a_signature_covers_what_was_shown(aura, memories):
    ids = [memories.propose("storage", text).id for text in ("SQLite", "PostgreSQL")]
    first, second = aura.agent.call(Inbox()).items
    assert [first.rivals[0].id, second.rivals[0].id] == ids[::-1]

    memories.review(first.id, "accept", version=first.version)

    assert (
        refusal(memories.review, second.id, "accept", version=second.version).code == "stale_review"
    )
    (second,) = aura.agent.call(Inbox()).items
    assert second.replaces.text == "SQLite"
    memories.review(second.id, "accept", version=second.version)
    assert signed(aura) == {"storage": "PostgreSQL"}


def test_a_key_keeps_one_history_through_edits_and_retirement(aura, memories):
    memories.sign("storage", "one")
    memories.review("storage", "edit", text="two", signer="Ada", reason="Clearer")
    memories.review("storage", "retire")
    assert signed(aura) == {}
    memories.sign("storage", "three")

    (history,) = aura.agent.call(Why(key="STORAGE")).histories

    assert [(v.number, v.memory.text, v.memory.status) for v in history.versions] == [
        (3, "three", "current"),
        (2, "two", "retired"),
        (1, "one", "superseded"),
    ]
    printed = aura.run("why", "storage").out
    assert all(each in printed for each in ("edit by Ada", "Clearer", "The load test ran"))


@pytest.mark.parametrize("action", ["accept", "reject", "defer", "edit"])
def test_a_slip_is_undone_by_a_new_event(aura, memories, action):
    memories.sign("storage", "old")
    id = memories.propose("storage", "new").id
    before = aura.agent.call(Inbox())

    memories.review(id, action, text="edited" if action == "edit" else None)
    memories.review(id, "undo")

    assert (signed(aura), aura.agent.call(Inbox())) == ({"storage": "old"}, before)
    assert aura.ok("log")["events"][0]["facts"]["action"] == "undo"


def test_a_rejected_proposal_is_answered_with_the_reason(memories):
    memories.review(memories.propose("a", "Use Mongo").id, "reject", reason="We need joins.")

    refused = refusal(memories.propose, "b", "use  mongo.")

    assert (refused.code, "We need joins." in refused.message) == ("rejected_before", True)


def test_a_proposal_is_pointed_at_the_key_that_it_resembles(aura, memories):
    memories.sign("storage", "Orders are stored in one SQLite file")
    memories.sign("部署", "周五不发布新版本")

    def resembles(key, text):
        return [each.title for each in memories.propose(key, text).resembles]

    assert resembles("logging", "Write logs to one file") == []
    assert resembles("storage-limits", "Uploads are at most 5 MB") == []
    assert resembles("发布", "周五不要发布新版本") == ["部署"]
    assert resembles("database", "Orders are stored in a SQLite file") == ["storage"]
    assert resembles("storage-v2", "Use PostgreSQL") == ["storage"]

    (current,) = (each.id for each in aura.agent.call(State()).memories if each.key == "storage")
    memories.review("storage-v2", "edit", key="storage", replaces=current)
    assert signed(aura)["storage"] == "Use PostgreSQL"


def test_validity_dates_and_past_states(aura, memories):
    memories.sign("future", "not yet", valid_from="2999-01-01")
    memories.sign("storage", "one")
    then = aura.ok("log")["events"][0]
    memories.sign("storage", "two")

    assert signed(aura) == {"storage": "two"}
    assert signed(aura, as_of=then["id"]) == signed(aura, as_of=then["time"]) == {"storage": "one"}
    assert signed(aura, as_of="2000-01-01") == {}
    assert signed(aura, as_of="2999-06-01") == {"storage": "two", "future": "not yet"}
    assert len(aura.agent.call(Why(key="storage", as_of=then["id"])).histories[0].versions) == 1
    assert refusal(signed, aura, as_of="last Tuesday").code == "bad_time"
    assert refusal(memories.propose, "k", "t", valid_from="2030-01-01", valid_to="2029-01-01")


def test_only_a_person_writes_a_memory_directly(aura):
    request = WriteMemory(layer="high", key="k", text="Mine", signer="Ada")

    assert refusal(aura.agent.call, request).code == "person_only"
    aura.person.call(request)
    assert aura.agent.call(State()).memories[0].signer == "Ada"


def test_the_inbox_has_a_cap(aura, memories):
    for number in range(CANDIDATES_MAX):
        memories.propose("k", f"text {number}")

    assert refusal(memories.propose, "k", "one more").code == "inbox_full"
    assert memories.propose("k", "text 1").status == "already_pending"


@pytest.mark.parametrize(
    ("command", "code"),
    [
        ("review nope pin", "not_found"),
        (f"review {'0' * 24} undo", "not_found"),
        ("review waiting pin", "bad_transition"),
        ("review waiting edit", "nothing_edited"),
        ("review waiting accept --text new", "not_an_edit"),
        ("restore nope", "no_such_file"),
        ("import jsonl nope", "no_such_file"),
    ],
)
def test_no_question_is_asked_about_what_cannot_be_done(aura, memories, command, code):
    memories.propose("waiting", "Use SQLite")

    ran = aura.run(*command.split(), "--json", terminal=True, typed="n\n")

    assert ran.json["error"]["code"] == code and "[y/N]" not in ran.err
