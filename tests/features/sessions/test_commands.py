"""`aura session validate` and `aura session import`, through the real command line."""

import json
import sqlite3
from contextlib import closing

import pytest
from msgspec.structs import replace

from aura.daemon.hosts.discovery import live_names
from aura.schema.capture import ImportSession
from aura.schema.events import conversation_id
from aura.schema.ledger import Forget
from aura.schema.settings import SetConfig
from tests.logs import BUILDERS, START_MS, Claude, Codex, Dsh, Reading, conversation, iso


def stored(aura, sql):
    with closing(sqlite3.connect(aura.ok("verify")["path"])) as db:
        return db.execute(sql).fetchall()


def kinds(aura):
    rows = stored(aura, "SELECT facts FROM events WHERE type = 'session.entry'")
    return [json.loads(facts)["kind"] for (facts,) in rows]


def test_validate_reads_folders_and_stdin_with_no_daemon(fresh, tmp_path):
    conversation(Dsh()).save(tmp_path / "logs/a/session.v4.jsonl.zstd")

    ran = fresh.run(
        "session", "validate", tmp_path / "logs", "-", "--json", stdin=bytes(Codex()) + b"[]\n"
    )

    good, bad = ran.json["files"]
    assert (good["host"], good["verdict"], good["host_loads"]) == ("dsh", "valid", True)
    assert (good["tool_calls"], good["failed_calls"]) == (2, 1)
    assert (ran.code, bad["verdict"], bad["host_loads"]) == (1, "corrupt", None)
    assert [(f["line"], f["severity"]) for f in bad["findings"]] == [(2, "error")]
    assert not fresh.home.root.exists()


def test_validate_names_a_path_that_is_missing_or_holds_no_log(aura):
    assert aura.refused("session", "validate", "nowhere.jsonl")["code"] == "no_such_file"
    assert aura.refused("session", "validate", ".")["code"] == "no_logs"


def test_validate_checks_the_chain_of_an_export(aura, tmp_path):
    aura.ok("record", "one")
    aura.ok("record", "two")
    export = tmp_path / "ledger.jsonl"
    aura.ok("export", "jsonl", "-o", export, terminal=True)
    assert aura.ok("session", "validate", export)["files"][0]["verdict"] == "valid"

    export.write_bytes(export.read_bytes().replace(b"two", b"owt"))

    (report,) = aura.run("session", "validate", export, "--json").json["files"]
    assert (report["verdict"], report["findings"][0]["line"]) == ("corrupt", 3)


def test_a_folder_yields_only_the_live_generation_of_a_log():
    names = ["session.jsonl.zstd", "session.v4.jsonl.zstd", "a.jsonl", "a.jsonl.zst", "b.jsonl.zst"]

    assert live_names(names) == ["a.jsonl", "b.jsonl.zst", "session.v4.jsonl.zstd"]


@pytest.mark.parametrize("builder", BUILDERS.values(), ids=BUILDERS)
def test_importing_again_adds_only_what_is_new(aura, tmp_path, builder):
    log, path = conversation(builder(cwd=aura.workspace)), tmp_path / "log.jsonl"
    assert aura.ok("session", "import", log.save(path))["events"] == len(Reading(log).all)
    assert aura.ok("session", "import", path)["events"] == 0

    assert aura.ok("session", "import", log.prompt("More").save(path))["events"] == 1
    assert stored(aura, "SELECT count(*), sum(failed) FROM session_calls") == [(2, 1)]


def test_a_log_goes_to_its_own_folder_unless_a_workspace_is_given(aura, tmp_path):
    (tmp_path / "other").mkdir()
    path = conversation(Claude(cwd=tmp_path / "other")).save(tmp_path / "log.jsonl")

    own = aura.ok("session", "import", path)["files"][0]
    given = aura.ok("session", "import", path, "--workspace", aura.workspace)["files"][0]

    assert (own["workspace"], given["workspace"]) == (str(tmp_path / "other"), str(aura.workspace))
    assert own["events"] == given["events"] > 0


def test_a_bad_file_is_reported_and_the_others_are_imported(aura, tmp_path):
    (tmp_path / "a.jsonl").write_bytes(b"\x00\x01 not a log\n")
    good = conversation(Claude(cwd=aura.workspace)).save(tmp_path / "b.jsonl")

    ran = aura.run("session", "import", tmp_path / "a.jsonl", "missing.jsonl", good)

    assert ran.code == 1
    assert "a.jsonl: line 1: This is not a session log" in ran.out
    assert "missing.jsonl is not a file" in ran.out
    assert kinds(aura).count("tool_call") == 2


def test_an_interrupted_import_is_completed_by_the_next(aura, tmp_path):
    log = Claude(cwd=aura.workspace)
    for number in range(60):
        log.bash(f"cat {number}", "words " * 10_000)
    request = ImportSession(path=str(log.save(tmp_path / "long.jsonl")), pause_after_ms=0)

    first = aura.agent.call(request)
    second = aura.agent.call(replace(request, resume=first.resume))
    rest = aura.ok("session", "import", request.path)["events"]

    assert 0 < first.bytes_read < second.bytes_read and rest > 0
    assert first.events + second.events + rest == len(Reading(log).all)


def test_what_was_forgotten_does_not_come_back(aura, tmp_path):
    path = conversation(Claude(cwd=aura.workspace)).save(tmp_path / "log.jsonl")
    aura.ok("session", "import", path)
    aura.person.call(Forget(session="claude-1"))

    assert aura.ok("session", "import", path)["events"] == 0
    assert aura.ok("search", "checkout")["hits"] == []
    assert stored(aura, "SELECT kept FROM sessions") == [(0,)]


def test_copied_history_goes_to_the_original_even_if_that_was_written_last(aura, tmp_path):
    original, fork = conversation(Claude("original", aura.workspace)), Claude("fork")
    fork.records = [{"type": "queue-operation", "timestamp": iso(original.tick())}]
    fork.records += [{**record, "sessionId": "fork"} for record in original.records]
    fork.prompt("Its own").save(tmp_path / "logs/a.jsonl")
    original.save(tmp_path / "logs/b.jsonl")

    aura.ok("session", "import", tmp_path / "logs")

    kept = dict(stored(aura, "SELECT lower(hex(conversation)), kept FROM sessions"))
    assert kept == {conversation_id("original"): 6, conversation_id("fork"): 1}


def test_dsh_sessions_that_share_an_id_stay_apart(aura, tmp_path):
    logs = [conversation(Dsh("job", aura.workspace, createdAt=START_MS + n)) for n in (0, 1)]
    paths = [log.save(tmp_path / f"{n}.jsonl") for n, log in enumerate(logs)]
    aura.ok("session", "import", *paths)

    aura.ok("session", "import", logs[1].prompt("More").save(paths[1]))

    assert sorted(stored(aura, "SELECT kept FROM sessions")) == [(6,), (7,)]


def test_with_no_path_the_workspaces_own_logs_are_offered(fresh):
    projects = fresh.user_home / ".claude/projects"
    conversation(Claude("ours", fresh.workspace)).save(projects / "a/ours.jsonl")
    conversation(Claude("theirs", "/srv/elsewhere")).save(projects / "b/theirs.jsonl")
    assert "1 log of this workspace" in fresh.refused("session", "import")["message"]

    (file,) = fresh.ok("session", "import", terminal=True, typed="y\n")["files"]

    assert file["path"].endswith("ours.jsonl") and file["events"] > 0


def test_capture_can_be_limited_to_tool_calls(fresh, tmp_path):
    fresh.person.call(SetConfig(key="capture.keep", value="tools"))
    log = conversation(Claude(cwd=fresh.workspace)).add("ai-title", aiTitle="Checkout")

    fresh.ok("session", "import", log.save(tmp_path / "log.jsonl"))

    assert set(kinds(fresh)) == {"tool_call", "tool_result"}
    assert fresh.run("log", "--json").out.lower().count("checkout") == 0


def test_a_conversation_that_carries_out_a_plan_has_the_plans_title(aura):
    log = Claude().prompt("Implement the following plan:\n\n# Tax each order\n\n## Context\n\nWhy.")
    aura.agent.call(ImportSession(path=str(log.save(aura.workspace / "log.jsonl"))))

    assert [each["title"] for each in aura.ok("session", "list")["sessions"]] == ["Tax each order"]
