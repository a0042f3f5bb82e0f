"""What a person writes is stored exactly or refused. Everything else is masked."""

import pytest

from aura.daemon.ledger.codec import draft
from aura.schema.errors import Refused
from aura.schema.ledger import Forget, Record
from aura.schema.maps import NodeChange, UpdateMap
from aura.schema.memory import Remember, WriteMemory
from aura.schema.review import Review
from aura.schema.sessions import SessionBody, SessionDescribed
from aura.schema.taste import TasteAdd
from tests.features.extraction.test_extract import bring
from tests.features.maps.building import begin_map
from tests.ledger.test_redact import NOISE
from tests.logs import Claude

GUESS = "secret: shop-tls-2026"
TOKEN = "ghp" + "_" + NOISE[:36]


def shown(aura, id):
    return aura.ok("show", id)["text"]


def proposed(aura, text="Use TLS."):
    source = aura.agent.call(Record(text="The shop needs TLS.")).id
    return aura.agent.call(Remember(layer="high", key="tls", text=text, source=source, reason="r"))


WRITINGS = {
    "memory": lambda aura, text: WriteMemory(layer="high", key="tls", text=text),
    "edit": lambda aura, text: Review(id=proposed(aura).id, action="edit", text=text),
    "note": lambda aura, text: Record(text=text),
    "taste": lambda aura, text: TasteAdd(attitude=text, scope="project"),
}


@pytest.mark.parametrize("writing", WRITINGS)
def test_a_persons_words_are_not_rewritten_on_a_guess(aura, writing):
    aura.person.call(WRITINGS[writing](aura, GUESS))

    assert any(GUESS in shown(aura, hit["id"]) for hit in aura.ok("search", "shop-tls")["hits"])


@pytest.mark.parametrize("writing", WRITINGS)
def test_a_sure_secret_in_them_is_refused_with_its_place(aura, writing):
    with pytest.raises(Refused, match="a GitHub token, at line 2, column 5") as refusal:
        aura.person.call(WRITINGS[writing](aura, f"Deploy.\nUse {TOKEN}"))

    assert refusal.value.code == "holds_secret"
    assert TOKEN not in refusal.value.message
    assert aura.files_holding(TOKEN) == []


def test_a_secret_in_a_reason_leaves_the_candidate_unsigned(aura):
    id = proposed(aura).id

    with pytest.raises(Refused, match="The reason holds"):
        aura.person.call(Review(id=id, action="accept", reason=TOKEN))

    assert proposed(aura).status == "already_pending"


def test_an_agents_proposal_is_masked_and_known_when_repeated(aura):
    first, second = proposed(aura, GUESS), proposed(aura, GUESS)

    assert shown(aura, first.id) == "tls: secret: [masked]"
    assert (second.status, second.id) == ("already_pending", first.id)


def test_a_persons_note_can_be_quoted_as_they_wrote_it(aura):
    words = f"The ingress reads {GUESS} from the cluster."
    aura.person.call(Record(text=words))

    reply = aura.agent.call(Remember(layer="high", key="k", text="t", source=words, reason="r"))

    assert reply.status == "proposed"


def test_an_agents_change_to_a_node_keeps_the_persons_other_fields(aura):
    begin_map(aura)
    added = aura.person.call(
        UpdateMap(nodes=[NodeChange(title="TLS", parent="root", understanding=GUESS)])
    )

    aura.agent.call(UpdateMap(nodes=[NodeChange(added.created[0].id, next_step=f"Use {TOKEN}")]))

    assert f"{GUESS}\nUse [masked]" in shown(aura, aura.ok("log")["events"][0]["id"])


def test_a_persons_rules_file_loses_only_its_sure_secrets(aura):
    path = aura.workspace / "CLAUDE.md"
    path.write_text(f"- Always mount the {GUESS}\n- Always push with {TOKEN}\n", encoding="utf-8")

    reply = aura.ok("import", "markdown", str(path), terminal=True)

    texts = [each["text"] for each in reply["candidates"]]
    assert texts == [f"Always mount the {GUESS}", "Always push with [masked]"]


def test_a_persons_edit_of_a_file_is_made_and_its_diff_is_masked(aura):
    path = aura.workspace / "notes.txt"
    path.write_text("use nothing\n", encoding="utf-8")

    reply = aura.ok("file", "edit", str(path), "--old", "nothing", "--new", TOKEN, terminal=True)

    assert path.read_text(encoding="utf-8") == f"use {TOKEN}\n"
    assert "+use [masked]" in shown(aura, reply["id"])


def test_a_conversations_id_is_kept_when_its_branch_speaks_of_secrets():
    body = SessionBody(session="94e6b2f0-5c1d-4e7a-9b3f-2d8c6a1e0f47", branch="track-token-usage")

    assert draft(SessionDescribed(host="codex"), body).body == body


def test_such_a_conversations_id_is_not_reported_as_a_stored_secret(aura):
    log = Claude("94e6b2f0-5c1d-4e7a-9b3f-2d8c6a1e0f47", gitBranch="track-token-usage")
    bring(aura, log.prompt("Count them"))

    assert aura.person.call(Forget(secrets=True)).erased == 0
