import shutil

import pytest

from aura.schema.errors import Refused
from aura.schema.memory import State
from aura.schema.package import Package
from aura.schema.review import Inbox


def package(aura, folder=None):
    return aura.agent.call(Package(workspace=folder and str(folder))).markdown


def test_worktrees_share_decisions_but_not_next_steps(aura, git, memories, tmp_path):
    other, detached = tmp_path / "other", tmp_path / "detached"
    git("worktree", "add", "-b", "feature", other)
    git("worktree", "add", "--detach", detached)
    (other / "deep").mkdir()
    memories.sign("rule", "Shared by all", workspace=str(other / "deep"))
    for folder in (aura.workspace, other, detached):
        step = f"Step of {folder.name}"
        memories.sign("progress", "Half done", layer="mid", next_step=step, workspace=str(folder))

    for folder in (aura.workspace, other, detached):
        markdown = package(aura, folder)
        assert "Shared by all" in markdown
        assert (markdown.count("Step of"), f"Step of {folder.name}" in markdown) == (1, True)
        assert "2 progress notes of other branches" in markdown


def test_a_commit_to_a_file_marks_its_memory_until_it_is_confirmed(aura, git, memories):
    git.commit("配置 [a].py", "retries = 3\n")
    id = memories.sign("retries", "Three retries", files=["配置 [a].py"])
    git.commit("other.py", "pass\n")
    assert "Check first" not in package(aura)

    for retries in (5, 6):
        git.commit("配置 [a].py", f"retries = {retries}\n")
        assert "Check first: 配置 [a].py changed" in package(aura)

    (item,) = aura.person.call(Inbox()).items
    assert "-retries = 3\n+retries = 6" in item.details["diff"]
    assert "diff" not in aura.agent.call(Inbox()).items[0].details
    memories.review(id, "confirm", version=item.version)
    assert "Check first" not in package(aura)
    git.commit("配置 [a].py", "retries = 7\n")
    assert "Check first" in package(aura)


def test_a_confirmation_does_not_cover_a_commit_that_was_not_shown(aura, git, memories):
    id = memories.sign("k", "t", files=["README"])
    git.commit("README", "two")
    (item,) = aura.person.call(Inbox()).items
    git.commit("README", "three")

    memories.review(id, "confirm", version=item.version)

    assert "+three" in aura.person.call(Inbox()).items[0].details["diff"]


def test_progress_notes_follow_a_renamed_branch(aura, git, memories):
    git("checkout", "-b", "first")
    memories.sign("progress", "Half done", layer="mid")
    git("branch", "-m", "team/second")
    git("branch", "-m", "third")
    assert "Half done" in package(aura)
    assert aura.agent.call(State()).memories[0].branch == "third"

    memories.sign("progress", "Nearly done", layer="mid")

    assert [memory.text for memory in aura.agent.call(State()).memories] == ["Nearly done"]


@pytest.mark.parametrize("freeing", [("-D", "fix"), ("-m", "fix", "kept")])
def test_a_new_branch_with_a_reused_name_has_its_own_notes(aura, git, memories, freeing):
    git("checkout", "-b", "fix")
    old = memories.sign("progress", "Old work", layer="mid")
    git("checkout", "main")
    git("branch", *freeing)
    git("checkout", "-b", "fix")
    memories.review(old, "edit", text="Old work, reworded")
    assert "Old work" not in package(aura)

    memories.sign("progress", "New work", layer="mid")

    assert "New work" in package(aura)
    assert aura.agent.call(State()).total == 2
    if "kept" in freeing:
        git("checkout", "kept")
        assert ("Old work" in package(aura), "New work" in package(aura)) == (True, False)


@pytest.mark.parametrize(("start", "is_kept"), [("main", False), ("fix~1", True)])
def test_a_branch_reset_to_another_starts_without_notes(aura, git, memories, start, is_kept):
    git("checkout", "-b", "fix")
    git.commit("work", "Half")
    memories.sign("progress", "Old work", layer="mid")
    git("checkout", "main")

    git("checkout", "-B", "fix", start)

    assert ("Old work" in package(aura)) == is_kept


def test_a_branch_checked_out_again_from_its_remote_keeps_its_notes(aura, git, memories):
    git("checkout", "-b", "fix")
    memories.sign("progress", "Half done", layer="mid")
    git("remote", "add", "origin", aura.workspace)
    git("fetch", "origin")
    git("checkout", "main")
    git("branch", "-D", "fix")

    git("checkout", "fix")

    assert "Half done" in package(aura)


def test_marked_memories_are_confirmed_in_bulk(aura, git, memories):
    for key in "ab":
        memories.sign(key, f"about {key}", files=["README"])
    git("rm", "README")
    git("commit", "-m", "Remove it")

    assert aura.ok("review", "--confirm-changed", terminal=True, typed="y\n")["confirmed"] == 2
    assert aura.agent.call(Inbox()).total == 0


@pytest.mark.parametrize("path", ["invented.py", "..", "/", "a\nb"])
def test_a_memory_cannot_depend_on_what_is_not_in_the_workspace(git, memories, path):
    with pytest.raises(Refused, match="not a file or folder inside"):
        memories.propose("k", "t", files=[path])


def test_a_repository_that_was_copied_away_is_offered_its_ledger(aura, git, memories, tmp_path):
    memories.sign("rule", "Still here")
    moved = tmp_path / "moved" / aura.workspace.name
    shutil.copytree(aura.workspace, moved, copy_function=shutil.copy)  # Without its times.
    shutil.rmtree(aura.workspace)

    (notice,) = aura.ok("daemon", "status", cwd=moved)["notices"]
    assert f'aura workspace link "{aura.workspace}"' in notice
    assert "Still here" not in package(aura, moved)

    aura.ok("workspace", "link", aura.workspace, cwd=moved, terminal=True)
    assert "Still here" in package(aura, moved)
    assert aura.ok("daemon", "status", cwd=moved)["notices"] == []
