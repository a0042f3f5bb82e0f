"""The Git pane says what is so, and acts on what it shows."""

import os
import subprocess
import time

import pytest
from playwright.sync_api import expect

from tests.busy import drop_replies, slow_double_click
from tests.features.workbench.setting import commit, git, imported, opened, press, repository
from tests.logs import Claude, Codex
from tests.waiting import eventually


@pytest.fixture
def top(fresh):
    commit(repository(fresh.workspace), "First", a="1\n")
    return fresh.workspace


def stage(top, name):
    (top / name).write_bytes(b"new\n")
    git(top, "add", name)


def subjects(top, *arguments):
    return git(top, "log", "--format=%s", *arguments).split("\n")


def test_a_message_survives_a_reload_and_a_double_click_commits_once(busy, top):
    stage(top, "b")
    panel = opened(page := busy.open(""), "Git")
    (message := panel.get_by_placeholder("Commit message")).fill("Second")
    page.reload()
    expect(message).to_have_value("Second")

    drop_replies(page, "git_run")
    with busy.working():
        slow_double_click(panel.get_by_role("button", name="Commit 1 staged file"))
        expect(message).to_have_value("")
    expect(panel.locator("#wb-job .tag")).to_have_text("Succeeded")
    expect(page.locator(".error:visible, #toasts .bad:visible")).to_have_count(0)
    assert subjects(top) == ["Second", "First"]
    page.reload()
    expect(message).to_have_value("")


def test_a_commit_does_not_take_what_an_agent_staged_unseen(busy, top):
    stage(top, "b")
    panel = opened(page := busy.open(""), "Git")
    panel.get_by_placeholder("Commit message").fill("Mine")
    page.route("**/api/git_run?*", lambda route: (stage(top, "c"), route.continue_()), times=1)
    press(panel, "Commit 1 staged file")

    expect(panel.locator("#wb-commit .error")).to_contain_text("What is staged changed")
    assert subjects(top) == ["First"]
    press(panel, "Commit 2 staged files")
    eventually(lambda: subjects(top) == ["Mine", "First"])


def test_a_commit_that_ends_during_a_network_cut_is_reported(busy, top):
    stage(top, "b")
    panel = opened(page := busy.open(""), "Git")
    page.route("**/api/git_output?*", lambda route: route.abort())
    (message := panel.get_by_placeholder("Commit message")).fill("Second")
    press(panel, "Commit 1 staged file")
    expect(panel.locator("#wb-job .tag")).to_contain_text("No connection")
    press(panel, "Commits")
    page.unroute("**/api/git_output?*")

    expect(panel.locator("#wb-job .tag")).to_have_text("Succeeded")
    press(panel, "Changes")
    expect(message).to_have_value("")


@pytest.mark.skipif(os.name == "nt", reason="Windows has no executable bit")
def test_a_diff_shows_a_change_of_mode_and_of_line_endings(busy, top):
    (top / "a").write_bytes(b"1\r\n")
    (top / "a").chmod(0o755)
    panel = opened(busy.open(""), "Git")
    panel.get_by_title("a", exact=True).click()

    expect(panel.get_by_text("now executable")).to_contain_text("100644 → 100755")
    expect(panel.locator(".diff :is(.removed, .added)")).to_have_text(["-1", "+1^M"])


@pytest.mark.parametrize("command", ["merge", "rebase"])
def test_an_unfinished_command_can_be_aborted_or_continued(busy, top, command):
    git(top, "switch", "-c", "side")
    commit(top, "Side", a="side\n")
    git(top, "switch", "main")
    before = commit(top, "Main", a="main\n")
    subprocess.run(["git", command, "side"], cwd=top, capture_output=True)
    panel = opened(page := busy.open(""), "Git")
    expect(panel.get_by_role("button", name="Continue")).to_be_disabled()
    page.once("dialog", lambda question: question.accept())
    press(panel, "Abort")
    expect(panel.get_by_text("Nothing has changed")).to_be_visible()
    assert git(top, "rev-parse", "HEAD") == before

    subprocess.run(["git", command, "side"], cwd=top, capture_output=True)
    git(top, "checkout", "main", "--", "a")
    expect(panel.locator("#wb-unfinished")).to_contain_text(
        f"A {command} is under way. No conflict"
    )
    expect(panel.get_by_text("Nothing has changed")).to_have_count(0)
    press(panel, "Continue it")
    expect(panel.get_by_text("Nothing has changed")).to_be_visible()
    assert {"Main", "Side"} <= set(subjects(top, "main"))


def test_a_new_branch_is_pushed_under_its_name_and_a_diverged_one_is_joined(busy, top, tmp_path):
    git(tmp_path, "clone", "--bare", top, remote := tmp_path / "remote.git")
    git(top, "remote", "add", "-f", "origin", remote)
    git(top, "switch", "-c", "topic", "origin/main")
    commit(top, "Topic")
    panel = opened(busy.open(""), "Git")
    job = panel.locator("#wb-job")
    press(panel, "Push ↑1")
    expect(job).to_contain_text("Succeeded")
    assert (subjects(remote, "topic"), subjects(remote, "main")) == (["Topic", "First"], ["First"])

    git(tmp_path, "clone", "-b", "topic", remote, "clone")
    commit(repository(tmp_path / "clone"), "Theirs", b="2\n")
    git(tmp_path / "clone", "push")
    commit(top, "Mine", c="3\n")
    press(panel, "Push ↑1")
    expect(job.get_by_text("Pull, and then push again")).to_be_visible()
    press(panel, "Pull")
    expect(job.get_by_text("Choose above")).to_be_visible()
    expect(job).not_to_contain_text("hint:")
    press(panel, "Rebase mine on top")
    eventually(lambda: subjects(top, "topic") == ["Mine", "Theirs", "Topic", "First"])


def test_the_calls_listed_are_those_that_changed_this_copy_of_the_file(busy, top, tmp_path):
    (top / "lib").mkdir()
    commit(top, "Add", **{"lib/x.py": "a\n"})
    git(top, "worktree", "add", tmp_path / "other")
    right = ["cd lib && sed -i s/1/2/ x.py", "sed -i 's|a|b|' x.py", "touch x.py"]
    claude = Claude("here", cwd=top).prompt("Fix").bash(right[0], "").bash(right[1], "")
    claude.bash("cp x.py /tmp/elsewhere", "").bash("cd .. && false", "", 1)
    claude.tool("Bash", {"command": "rm x.py"}, "The user doesn't want to proceed.", error=True)
    claude.bash("cd /tmp", f"Shell cwd was reset to {top}").bash("echo > x.py", "")
    claude.now_ms = int(time.time() * 1000) + 60_000
    claude.bash(late := "echo late >> lib/x.py", "")
    codex = Codex(cwd=top).prompt("Fix").bash("cd lib", "").bash("rm x.py", "")
    codex.output(codex.call("exec_command", {"cmd": right[2], "workdir": str(top / "lib")}), "")
    other = Claude("there", cwd=tmp_path / "other").prompt("Fix").bash("rm lib/x.py", "")
    for log in (claude, codex, other):
        imported(busy.aura, log)
    commit(top, "Change", **{"lib/x.py": "b\n"})
    (top / "lib/x.py").write_bytes(b"c\n")
    panel = opened(busy.open(""), "Git")

    def listed():
        panel.get_by_title("lib/x.py", exact=True).click()
        panel.get_by_text("Tool calls that changed this file").click()
        expect(panel.locator(".wb-call").first).to_be_visible()
        return set(panel.locator(".wb-call code").all_inner_texts())

    assert listed() == {*right, late}
    press(panel, "Commits")
    panel.get_by_text("Change", exact=True).click()
    assert listed() == set(right)
