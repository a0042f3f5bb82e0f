import json

import pytest

from aura.schema.errors import Refused
from aura.schema.ledger import ExportJsonl, Forget, ImportJsonl, Record, Verify
from aura.schema.memory import Remember, State
from aura.schema.review import Review


@pytest.fixture
def exported(aura, tmp_path):
    ids = [aura.agent.call(Record(text=f"note {n} 中文\u2028\n")).id for n in range(4)]
    id = aura.agent.call(Remember(layer="high", key="k", text="t", source=ids[0], reason="r")).id
    aura.person.call(Review(id=id, action="accept"))
    aura.person.call(Forget(id=ids[1]))
    aura.person.call(ExportJsonl(path=str(tmp_path / "ledger.jsonl")))
    (tmp_path / "copy").mkdir()
    return tmp_path / "ledger.jsonl"


def restore(aura, path):
    return aura.person.call(ImportJsonl(path=str(path), workspace=str(path.with_name("copy"))))


@pytest.mark.parametrize(
    "resaved", [lambda b: b, lambda b: b"\xef\xbb\xbf" + b.replace(b"\n", b"\r\n\r\n")]
)
def test_an_export_restores_to_the_same_head_and_state(aura, exported, resaved):
    exported.write_bytes(resaved(exported.read_bytes()))
    copy = str(exported.with_name("copy"))

    assert aura.ok("session", "validate", exported)["files"][0]["verdict"] == "valid"
    assert restore(aura, exported).checkpoint == aura.agent.call(Verify()).checkpoint
    assert aura.agent.call(State(workspace=copy)) == aura.agent.call(State())
    assert aura.agent.call(Verify(workspace=copy)).ok


@pytest.mark.parametrize(
    ("change", "line"),
    [
        (lambda lines: [*lines[:3], lines[3].replace(b"note 2", b"note 9"), *lines[4:]], 4),
        (lambda lines: [*lines[:3], lines[3].replace(b'"agent"', b'"person"'), *lines[4:]], 4),
        (lambda lines: lines[:3] + lines[4:], 4),
        (lambda lines: lines[:4] + lines[3:], 5),
        (lambda lines: [*lines[:3], b"{nope\n", *lines[4:]], 4),
        (lambda lines: lines[:-1], 3),  # The lost line is the erasure that explains line 3.
    ],
)
def test_a_changed_export_is_refused_whole(aura, exported, change, line):
    exported.write_bytes(b"".join(change(exported.read_bytes().splitlines(keepends=True))))
    before = set(aura.home.ledgers.glob("copy-*"))

    with pytest.raises(Refused, match=f"line {line}:"):
        restore(aura, exported)
    assert aura.run("session", "validate", exported).code == 1
    assert set(aura.home.ledgers.glob("copy-*")) == before


def test_a_restore_erases_again_what_was_forgotten_since(aura, exported):
    id = json.loads(exported.read_bytes().splitlines()[3])["id"]
    aura.person.call(Forget(id=id))

    restore(aura, exported)

    assert aura.ok("show", id, "--workspace", exported.with_name("copy"))["event"]["erased"]


def test_only_a_person_moves_a_ledger_and_never_onto_events(aura, exported):
    assert aura.refused("export", "jsonl", "-o", exported)["code"] == "person_only"
    assert aura.refused("import", "jsonl", exported, "--yes")["code"] == "person_only"
    assert aura.refused("import", "jsonl", exported, "--yes", terminal=True)["code"] == "not_empty"


def test_an_export_whose_keys_were_sorted_is_still_checked(aura):
    aura.ok("record", "First")
    path = aura.workspace / "sorted.jsonl"
    aura.ok("export", "jsonl", "-o", path, terminal=True)
    heading, _ = path.read_text(encoding="utf-8").splitlines()
    path.write_text(json.dumps(json.loads(heading), sort_keys=True) + "\n", encoding="utf-8")

    assert aura.run("session", "validate", path).code == 1
