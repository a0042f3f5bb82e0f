import json
import os
import stat
import subprocess
import sys
import time
from pathlib import Path

import pytest

from aura.daemon.features.files.edit_plans import plan_edit, plan_undo
from aura.daemon.features.files.journal import KEPT_DAYS, Journal
from aura.schema.archive import Log, Show
from aura.schema.errors import Refused
from aura.schema.files import EditFiles, Hunk, ReadFiles, UndoEdit, WriteFile
from aura.schema.ledger import Forget, Verify
from aura.schema.search import Search
from aura.schema.toolsets import SwitchToolset
from tests.driver import AURA

SECRET = "ghp_" + "Zq7" * 12

# The daemon, with a power cut in place of its Nth rename of a workspace file or of a record.
CRASHING = """
import os, pathlib, runpy, sys
left, rename = int(sys.argv.pop()), pathlib.Path.replace
def replace(self, target):
    global left
    left -= self.name.startswith(".aura-") or self.suffix == ".pending"
    return rename(self, target) if left else os._exit(9)
pathlib.Path.replace = replace
runpy.run_module("aura.daemon.server", run_name="__main__")
"""


def tree(folder):
    found = (path for path in folder.rglob("*"))
    return {p.relative_to(folder).as_posix(): p.is_file() and p.read_bytes() for p in found}


def put(aura, **files):
    for name, text in files.items():
        (aura.workspace / name).write_bytes(text.encode())


def change(aura, path, old, new, **fields):
    return aura.person.call(EditFiles(edits=[Hunk(path=path, old=old, new=new)], **fields))


def code_of(work):
    with pytest.raises(Refused) as refused:
        work()
    return refused.value.code


def journal_of(aura):
    return Journal(Path(aura.person.call(Verify(quick=True)).path))


THREE_FILES = [
    Hunk(path="a", old="1", new="one"),
    Hunk(path="new/deep/c", create=True, new="three"),
    Hunk(path="b", old="2", new="two"),
]
BEFORE = {"a": b"1\r\n", "b": b"2"}
AFTER = {"a": b"one\r\n", "b": b"two", "new": False, "new/deep": False, "new/deep/c": b"three"}


def test_the_command_line_edits_and_undoes_in_a_script_with_nothing_enabled(aura):
    raw = "\ufeff名前 = 1\r\nb = 2\n".encode("utf-16-le")
    (aura.workspace / "a.ini").write_bytes(raw)

    edited = aura.ok("file", "edit", "a.ini", "--old", "名前 = 1", "--new", "名前 = 3")

    assert edited["applied"] is True
    assert (aura.workspace / "a.ini").read_bytes() == raw.replace(b"1", b"3")
    assert "1\t名前 = 3" in aura.run("file", "read", "a.ini").out
    assert aura.refused("file", "edit", "a.ini", "--old", "zz", "--new", "")["code"] == "no_match"
    assert aura.run("file", "edit", "a.ini", "--old", "b").code == 2
    assert aura.ok("file", "undo", edited["id"])["applied"]
    assert (aura.workspace / "a.ini").read_bytes() == raw


def test_the_command_line_writes_from_stdin_and_takes_a_batch(aura):
    aura.ok("file", "write", "a", "-", stdin=b"1\r\n2\r\n")
    batch = b"\xef\xbb\xbf" + json.dumps([{"path": "a", "lines": "1", "new": ""}]).encode()

    aura.ok("file", "edit", "--batch", "-", stdin=batch)
    aura.ok("file", "edit", "a", "--cue", "2", "--after", "--new", "3")

    assert tree(aura.workspace) == {"a": b"2\r\n3\r\n"}


def test_agents_get_the_tools_once_the_person_enables_them(aura):
    put(aura, a="1")
    assert code_of(lambda: aura.agent.call(ReadFiles(paths=["a"]))) == "toolset_off"

    aura.person.call(SwitchToolset(name="files", enabled=True))

    assert aura.agent.call(ReadFiles(paths=["a"])).files[0].excerpts[0].text == "1"


def test_an_edit_is_evidence_that_search_finds_and_a_memory_cites(aura):
    put(aura, a="retries = 1\nother = 2\n")

    id = change(aura, "a", "retries = 1", "retries = 5").id

    assert aura.agent.call(Show(id=id)).text.endswith("-retries = 1\n+retries = 5")
    assert [hit.id for hit in aura.agent.call(Search(query="retries")).hits] == [id]
    proposal = ("--layer", "mid", "--key", "retries", "--text", "Retry five times", "--reason", "r")
    assert aura.ok("remember", *proposal, "--source", id)["status"] == "proposed"


def test_several_files_change_together_and_one_undo_restores_them(aura):
    put(aura, a="1\r\n", b="2")

    preview = aura.person.call(EditFiles(edits=THREE_FILES, dry_run=True))
    assert (preview.applied, "+three" in preview.diff, tree(aura.workspace)) == (
        False,
        True,
        BEFORE,
    )
    edited = aura.person.call(EditFiles(edits=THREE_FILES))
    assert tree(aura.workspace) == AFTER
    undone = aura.person.call(UndoEdit(id=edited.id))
    assert tree(aura.workspace) == BEFORE
    aura.person.call(UndoEdit(id=undone.id))

    assert tree(aura.workspace) == AFTER


@pytest.mark.parametrize(
    "last", [Hunk(path="b", old="absent", new=""), Hunk(path="new/deep/c/d", create=True, new="")]
)
def test_one_failure_leaves_every_file_and_the_ledger_as_they_were(aura, last):
    put(aura, a="1\r\n", b="2")

    with pytest.raises(Refused):
        aura.person.call(EditFiles(edits=[*THREE_FILES[:2], last]))

    assert tree(aura.workspace) == BEFORE
    assert aura.person.call(Log()).events == []


@pytest.mark.parametrize(("renames", "expected"), [(1, BEFORE), (3, BEFORE), (4, AFTER)])
def test_a_crash_leaves_all_of_an_edit_with_its_event_or_none_of_it(fresh, renames, expected):
    put(fresh, a="1\r\n", b="2")
    with subprocess.Popen([sys.executable, "-c", CRASHING, str(renames)], env=fresh.env) as daemon:
        while not fresh.home.state.exists():
            assert daemon.poll() is None
            time.sleep(0.05)
        with pytest.raises(Refused):
            fresh.person.call(EditFiles(edits=THREE_FILES))
    assert daemon.returncode == 9
    assert renames == 4 or tree(fresh.workspace) not in (BEFORE, AFTER)

    events = fresh.person.call(Log()).events

    assert tree(fresh.workspace) == expected
    assert len(events) == (expected == AFTER)
    for event in events:
        fresh.person.call(UndoEdit(id=event.id))
    assert tree(fresh.workspace) == BEFORE


def test_rolling_back_an_undo_brings_back_the_folders_that_it_removed(engine):
    engine.write("new/deep/c", "three")
    engine.apply(plan_undo(engine.boundary, engine.journal.records("1", "pending")))
    assert tree(engine.top) == {}

    engine.journal.roll_back("2")

    assert tree(engine.top) == {"new": False, "new/deep": False, "new/deep/c": b"three"}


def test_a_write_by_another_program_during_an_edit_is_kept(engine):
    engine.put("a", "1")
    engine.put("b", "2")
    plans = plan_edit(engine.boundary, engine.read_history, EditFiles(edits=THREE_FILES))
    engine.put("b", "theirs")

    assert code_of(lambda: engine.apply(plans)) == "stale_version"
    engine.journal.roll_back("1")

    assert tree(engine.top) == {"a": b"1", "b": b"theirs"}


def test_a_repeated_request_with_one_key_edits_once(aura):
    put(aura, a="x")

    ids = {change(aura, "a", "x", "xx", idempotency_key="k").id for _ in range(2)}

    assert (len(ids), tree(aura.workspace)) == (1, {"a": b"xx"})


def test_an_edit_that_changes_nothing_records_nothing(aura):
    put(aura, a="x")

    edited = change(aura, "a", "x", "x")

    assert (edited.applied, edited.id, edited.files[0].status) == (False, None, "unchanged")


def test_undo_says_why_it_cannot(aura):
    put(aura, a="1")
    first, second = change(aura, "a", "1", "2").id, change(aura, "a", "2", "3").id
    assert code_of(lambda: aura.person.call(UndoEdit(id=first))) == "undo_conflict"
    note = aura.ok("record", "a note")["id"]
    assert code_of(lambda: aura.person.call(UndoEdit(id=note))) == "not_an_edit"

    journal, long_ago = journal_of(aura), time.time() - KEPT_DAYS * 86_400 - 60
    for path in journal.folder.iterdir():
        os.utime(path, (long_ago, long_ago))
    journal.expire()

    assert code_of(lambda: aura.person.call(UndoEdit(id=second))) == "undo_unavailable"


@pytest.mark.parametrize("by", ["id", "matching"])
def test_a_secret_is_masked_in_the_ledger_yet_undone_exactly_until_it_is_forgotten(fresh, by):
    put(fresh, a=f"use {SECRET} here\n")
    id = change(fresh, "a", SECRET, "X").id
    assert "-use [masked] here" in fresh.agent.call(Show(id=id)).text
    assert fresh.person.call(UndoEdit(id=id, dry_run=True)).diff.endswith(f"+use {SECRET} here")
    (holder,) = fresh.files_holding(SECRET)
    assert holder.suffix == ".undo"
    assert os.name == "nt" or stat.S_IMODE(holder.stat().st_mode) == 0o600

    fresh.person.call(Forget(id=id) if by == "id" else Forget(matching=SECRET))

    assert fresh.files_holding(SECRET) == []
    assert code_of(lambda: fresh.person.call(UndoEdit(id=id))) == "undo_unavailable"
    assert fresh.person.call(Verify()).ok


@pytest.mark.skipif(os.name == "nt", reason="Windows has no umask")
def test_new_files_and_folders_get_the_modes_of_the_users_umask(fresh):
    previous = os.umask(0o027)
    try:
        fresh.ok("file", "write", "folder/a", "x")
    finally:
        os.umask(previous)

    modes = [(fresh.workspace / name).stat().st_mode & 0o777 for name in ("folder", "folder/a")]
    assert modes == [0o750, 0o640]


@pytest.mark.skipif(os.name == "nt", reason="Links need privileges on Windows")
@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("../outside/a", "outside_workspace"),
        ("out/a", "outside_workspace"),
        ("dangling", "outside_workspace"),
        (".git/config", "protected_path"),
        ("sub/.GIT/config", "protected_path"),
        ("in/config", "protected_path"),
        ("a\0", "bad_path"),
    ],
)
def test_paths_stay_inside_the_workspace_and_out_of_git(aura, path, code):
    outside = aura.workspace.parent / "outside"
    for folder in (outside, aura.workspace / ".git"):
        folder.mkdir()
    for name, target in {"out": outside, "in": ".git", "dangling": outside / "b"}.items():
        (aura.workspace / name).symlink_to(target)

    assert code_of(lambda: aura.person.call(ReadFiles(paths=[path]))) == code
    assert code_of(lambda: aura.person.call(WriteFile(path=path, text="x"))) == code
    assert tree(outside) == tree(aura.workspace / ".git") == {}


def test_auras_own_files_are_out_of_reach_even_inside_the_workspace(aura):
    request = ReadFiles(paths=[str(aura.home.config)], workspace=str(aura.home.root.parent))

    assert code_of(lambda: aura.person.call(request)) == "protected_path"


def test_a_worktree_edits_its_own_files_and_shares_the_ledger(aura):
    git, worktree = aura.workspace / ".git/worktrees/w", aura.workspace.parent / "w"
    for folder in (git, worktree):
        folder.mkdir(parents=True)
    (git / "commondir").write_bytes(b"../..")
    (worktree / ".git").write_bytes(f"gitdir: {git}".encode())

    id = aura.person.call(WriteFile(path="a", text="x", workspace=str(worktree))).id

    assert (worktree / "a").exists() and not (aura.workspace / "a").exists()
    assert aura.agent.call(Show(id=id)).event.type == "file.edited"


def test_over_mcp_an_agent_edits_and_hosts_are_told_which_tools_write(aura):
    put(aura, a="1\r\n")
    aura.person.call(SwitchToolset(name="files", enabled=True))
    edit = {
        "name": "aura_file_edit",
        "arguments": {"edits": [{"path": "a", "cue": "1", "new": "2"}]},
    }
    calls = [("initialize", {}), ("tools/list", {}), ("tools/call", edit)]
    replies = []
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": aura.workspace}

    with subprocess.Popen([AURA, "mcp"], env=aura.env, bufsize=0, **pipes) as relay:
        for method, params in calls:
            message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
            relay.stdin.write(json.dumps(message).encode() + b"\n")
            replies.append(json.loads(relay.stdout.readline())["result"])

    hints = {tool["name"]: tool["annotations"] for tool in replies[1]["tools"]}
    assert hints["aura_file_read"]["readOnlyHint"]
    assert all(hints[f"aura_file_{name}"]["destructiveHint"] for name in ("edit", "write", "undo"))
    assert "-1\n+2" in replies[2]["content"][0]["text"]
    assert tree(aura.workspace) == {"a": b"2\r\n"}
