import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aura.daemon.features.workbench import git_graph
from aura.schema.errors import Refused
from aura.schema.git import (
    Commit,
    GitBranches,
    GitDiff,
    GitLog,
    GitOutput,
    GitRun,
    GitShow,
    GitStatus,
)
from aura.schema.workbench import ListFileCalls
from tests.features.workbench.setting import (
    commit,
    git,
    imported,
    outcome_of_git,
    repository,
    run_git,
)
from tests.logs import Claude, Codex, Dsh


@pytest.fixture
def top(aura):
    return repository(aura.workspace)


def changes(aura):
    found = aura.person.call(GitStatus()).changes
    return {
        area: [(each.letter, each.path, each.added, each.removed) for each in listed]
        for area, listed in found.items()
        if listed
    }


def test_changes_come_with_their_line_counts_and_diffs(aura, top):
    commit(top, "First", a="1\n2\n", old="same\n" * 9, gone="x\n")
    git(top, "mv", "old", "new")
    (top / "a").write_bytes(b"1\n3\n4\n")
    (top / "gone").unlink()
    (top / "fresh").write_bytes(b"one\ntwo")
    (top / "image").write_bytes(b"\0\1")

    assert changes(aura) == {
        "staged": [("R", "new", 0, 0)],
        "unstaged": [("M", "a", 2, 1), ("D", "gone", 0, 1)],
        "untracked": [("?", "fresh", 2, 0), ("?", "image", None, None)],
    }
    assert "-2\n+3\n+4\n" in aura.person.call(GitDiff(key="a")).text
    assert "+one\n+two" in aura.person.call(GitDiff(key="fresh", area="untracked")).text
    renamed = aura.person.call(GitStatus()).changes["staged"][0]
    assert run_git(aura, "unstage", keys=[renamed.key])[0] == 0
    assert "staged" not in changes(aura)


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems refuse some of these names")
@pytest.mark.parametrize("name", [b"--all", b"*", b":!x", b"-", b"a b\n$(x)\t\"'", b"caf\xe9"])
def test_an_odd_name_and_message_stay_text(aura, top, name):
    (top / os.fsdecode(name)).write_bytes(b"odd\n")
    (top / "other").write_bytes(b"other\n")
    untracked = aura.person.call(GitStatus()).changes["untracked"]
    (key,) = (each.key for each in untracked if each.path != "other")
    message = "--amend $(touch x) <b>中文</b>\n\n# not a comment\n"

    assert "+odd" in aura.person.call(GitDiff(key=key, area="untracked")).text
    assert run_git(aura, "stage", keys=[key])[0] == run_git(aura, "commit", message=message)[0] == 0

    shown = aura.person.call(GitShow(commit=git(top, "rev-parse", "HEAD")))
    assert shown.commit.message == message
    assert [(each.key, each.added) for each in shown.changes] == [(key, 1)]
    assert "+odd" in aura.person.call(GitDiff(key=key, commit=shown.commit.id)).text
    assert changes(aura) == {"untracked": [("?", "other", 1, 0)]}


def test_a_repository_without_commits_works_and_a_plain_folder_says_what_to_do(aura):
    with pytest.raises(Refused, match="git init"):
        aura.person.call(GitStatus())
    (repository(aura.workspace) / "a").write_bytes(b"a\n")

    assert aura.person.call(GitLog()).commits == []
    assert run_git(aura, "stage")[0] == 0 and changes(aura) == {"staged": [("A", "a", 1, 0)]}
    assert run_git(aura, "unstage")[0] == 0 and list(changes(aura)) == ["untracked"]


def test_a_key_cannot_lead_outside_the_repository(aura, top):
    (top.parent / "outside").write_bytes(b"private\n")

    for key in ("../outside", str(top.parent / "outside"), "%00", " "):
        with pytest.raises(Refused, match="not the key of a change"):
            aura.person.call(GitDiff(key=key, area="untracked"))


def test_push_sets_the_upstream_and_pull_and_switch_follow_a_remote(aura, top, tmp_path):
    commit(top, "First", a="1\n")
    with pytest.raises(Refused, match="git remote add"):
        run_git(aura, "push")
    git(tmp_path, "init", "--bare", "-b", "main", "remote.git")
    git(top, "remote", "add", "origin", tmp_path / "remote.git")
    assert run_git(aura, "push")[0] == 0
    git(tmp_path, "clone", "remote.git", "clone")
    commit(clone := repository(tmp_path / "clone"), "Theirs", b="2\n")
    git(clone, "push", "origin", "main", "main:topic")

    assert run_git(aura, "pull")[0] == 0 and (top / "b").exists()
    assert aura.person.call(GitBranches()).remote == ["origin/topic"]
    assert run_git(aura, "switch", branch="origin/topic")[0] == 0
    state = aura.person.call(GitStatus())
    assert (state.branch, state.upstream) == ("topic", "origin/topic")
    assert "not a valid branch name" in run_git(aura, "create", branch="--orphan=x")[1]


def test_a_conflict_is_listed_and_the_merge_shows_against_its_first_parent(aura, top):
    commit(top, "Base", a="0\n")
    git(top, "switch", "-c", "side")
    commit(top, "Side", a="side\n")
    git(top, "switch", "main")
    commit(top, "Main", a="main\n")
    subprocess.run(["git", "merge", "side"], cwd=top, capture_output=True)

    assert list(changes(aura)) == ["conflicted"]
    assert "+<<<<<<<" in aura.person.call(GitDiff(key="a", area="conflicted")).text
    merge = aura.person.call(GitShow(commit=commit(top, "Merge", a="both\n")))
    assert len(merge.commit.parents) == 2
    assert [(each.path, each.added, each.removed) for each in merge.changes] == [("a", 1, 1)]


def test_output_comes_while_a_command_runs_and_it_can_be_cancelled(aura, top):
    hook = top / ".git" / "hooks" / "pre-commit"
    hook.write_bytes(b"#!/bin/sh\necho checking\nsleep 60\n")
    hook.chmod(0o755)
    aura.person.call(GitRun(action="commit", message="Slow"))

    assert aura.person.call(GitOutput()).chunk.data == b"checking\n"
    with pytest.raises(Refused, match="still running"):
        aura.person.call(GitRun(action="stage"))
    aura.person.call(GitRun(action="cancel"))
    assert outcome_of_git(aura)[0] != 0


def test_a_file_leads_to_the_calls_that_changed_it_and_not_to_those_that_read_it(aura, top):
    path = str(top / "src" / "cart.py")
    claude = Claude(cwd=top).prompt("Fix").tool("Read", {"file_path": path}, "text")
    claude.tool("Edit", {"file_path": path}, "Done")
    claude.tool("Write", {"file_path": path}, "Refused", error=True)
    claude.tool("Edit", {"file_path": str(top / "cart.py")}, "Done")
    claude.bash("cat src/cart.py > copy.py", "").bash("sed -i 's/a/b/' src/cart.py", "")
    codex = Codex(cwd=top / "src").prompt("Fix")
    patch = "*** Begin Patch\n*** Update File: cart.py\n@@\n-a\n+b\n*** End Patch"
    codex.item("custom_tool_call", call_id="c", name="apply_patch", input=patch)
    changes = {each: {"type": "add", "content": "a"} for each in (str(top / "other"), path)}
    item = {"type": "FileChange", "id": "f", "status": "completed", "changes": changes}
    codex.event("item_completed", item=item)
    dsh = Dsh(cwd=top).prompt("Fix").tool("write", {"file_path": "src/cart.py"}, "Done")
    for log in (claude, codex, dsh):
        imported(aura, log)

    found = aura.person.call(ListFileCalls(path="src/cart.py")).calls

    assert sorted(call.tool for call in found) == ["Bash", "Edit", *["apply_patch"] * 2, "write"]


@given(st.lists(st.lists(st.integers(1, 6), max_size=3, unique=True), max_size=25))
def test_the_graph_joins_each_commit_to_exactly_its_parents(steps):
    commits = [
        Commit(str(n), [str(n + step) for step in ahead], [], "", 0, "")
        for n, ahead in enumerate(steps)
    ]
    lanes = {}
    for each, row in zip(commits, git_graph.rows(commits), strict=True):
        assert sorted(row.children) == sorted(n for n, id in lanes.items() if id == each.id)
        lanes = {lane: id for lane, id in lanes.items() if id != each.id}
        assert sorted(row.passing) == sorted(lanes) and row.lane not in lanes
        for lane, parent in zip(row.parents, each.parents, strict=True):
            assert lanes.setdefault(lane, parent) == parent
