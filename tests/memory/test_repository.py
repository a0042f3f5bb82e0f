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


def test_a_commit_to_a_file_marks_its_memory_once_until_it_is_confirmed(aura, git, memories):
    git.commit("配置 [a].py", "retries = 3\n")
    id = memories.sign("retries", "Three retries", files=["配置 [a].py"])
    git.commit("other.py", "pass\n")
    (aura.workspace / "配置 [a].py").write_text("retries = 4\n", encoding="utf-8")
    assert "Check first" not in package(aura)

    for retries in (5, 6):
        git.commit("配置 [a].py", f"retries = {retries}\n")
        assert "Check first: 配置 [a].py changed" in package(aura)

    assert len(aura.ok("log", "--type", "memory.flagged")["events"]) == 1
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


def test_going_back_to_an_older_commit_marks_nothing(aura, git, memories):
    git.commit("README", "Second\n")
    memories.sign("k", "t", files=["README"])

    git("checkout", "HEAD~1")

    assert aura.agent.call(State()).memories[0].flag is None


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


def test_a_moved_repository_is_offered_its_ledger(aura, git, memories, tmp_path):
    memories.sign("rule", "Still here")
    moved = aura.workspace.rename(tmp_path / "moved")

    (notice,) = aura.ok("daemon", "status", cwd=moved)["notices"]
    assert f'aura workspace link "{aura.workspace}"' in notice
    assert "Still here" not in package(aura, moved)

    aura.ok("workspace", "link", aura.workspace, cwd=moved, terminal=True)
    assert "Still here" in package(aura, moved)
    assert aura.ok("daemon", "status", cwd=moved)["notices"] == []
