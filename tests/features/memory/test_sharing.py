import json

import pytest

from aura.schema.ledger import Record
from aura.schema.review import Inbox
from tests import logs

SETTINGS = "UPSTREAM=unquoted_-one\nLISTEN_PORT=8123 # public\nTENANT=unquoted_-two\n"


def exported(aura, tmp_path, *options):
    aura.ok("export", "html", *options, "-o", tmp_path / "out.html")
    markdown = aura.ok("export", "markdown")["markdown"]
    return (tmp_path / "out.html").read_text(encoding="utf-8") + markdown


def capture(aura, tmp_path, output):
    log = logs.Claude(cwd=aura.workspace).bash("REGION=unquoted_-three cat .env", output)
    aura.ok("session", "import", log.save(tmp_path / "s.jsonl"))


@pytest.mark.parametrize(
    "output",
    [SETTINGS, SETTINGS.replace("\n", "\r\n"), json.dumps({"output": SETTINGS})],
    ids=["plain", "crlf", "json"],
)
def test_an_export_holds_only_the_quoted_line(aura, memories, tmp_path, output):
    capture(aura, tmp_path, output)
    memories.sign("port", "It listens on 8123", source="LISTEN_PORT=8123")
    memories.propose("waiting", "The port is fixed", source="LISTEN_PORT=8123")
    aura.ok("taste", "add", "Fixed ports", "--source", "LISTEN_PORT=8123", terminal=True)

    for options in ([], ["--archive"]):
        shared = exported(aura, tmp_path, *options)
        assert shared.count("<mark>LISTEN_PORT=8123</mark> # public") >= 3
        assert "unquoted_" not in shared
    assert "unquoted_-two" in aura.person.call(Inbox()).items[0].evidence[0].excerpt


def test_a_long_line_gives_only_the_quotation(aura, memories, tmp_path):
    capture(aura, tmp_path, "unquoted_=1; " * 20 + "LISTEN_PORT=8123; unquoted_=2")
    memories.sign("port", "It listens on 8123", source="LISTEN_PORT=8123")

    shared = exported(aura, tmp_path)

    assert ("…<mark>LISTEN_PORT=8123</mark>…" in shared, "unquoted_" in shared) == (True, False)


def test_an_event_cited_by_its_id_is_shown_only_if_it_is_one_line_that_was_said(
    aura, memories, tmp_path
):
    capture(aura, tmp_path, "unquoted_-alone")
    note = aura.agent.call(Record(text=SETTINGS)).id
    memories.sign("port", "It listens on 8123", source=["call_1", note, memories.source])

    shared = exported(aura, tmp_path)

    assert ("The load test ran for an hour." in shared, "unquoted_" in shared) == (True, False)
