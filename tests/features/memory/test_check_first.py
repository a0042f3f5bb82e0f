import os
import random
import shutil
import subprocess
import time

import pytest

from aura.daemon.features.memory import dependencies, digests
from aura.schema.memory import State
from aura.schema.package import Package
from aura.schema.review import Inbox


def marked(aura, folder=None):
    """Return the files that the package says to check, which state and inbox must agree with."""
    workspace = folder and str(folder)
    shown = aura.agent.call(State(workspace=workspace)).memories
    files = [path for memory in shown if memory.flag for path in memory.flag.files]
    markdown = aura.agent.call(Package(workspace=workspace)).markdown
    assert markdown.count("Check first") == sum(bool(memory.flag) for memory in shown)
    assert aura.agent.call(Inbox(workspace=workspace)).total == markdown.count("Check first")
    return files


def write(aura, name, text):
    (aura.workspace / name).parent.mkdir(parents=True, exist_ok=True)
    (aura.workspace / name).write_bytes(text.encode())


@pytest.mark.parametrize("action", ["accept", "edit"])
def test_a_change_between_proposal_and_signing_is_marked(aura, git, memories, action):
    id = memories.propose("k", "t", files=["README"]).id
    git.commit("README", "Changed\n")

    memories.review(id, action, text="Other words" if action == "edit" else None)

    assert marked(aura) == ["README"]
    assert "-A project\n+Changed" in aura.person.call(Inbox()).items[0].details["diff"]


def test_committing_the_signed_bytes_is_no_change(aura, git, memories):
    write(aura, "README", "Second\n")
    memories.sign("k", "t", files=["README"])
    git("commit", "-am", "Second")
    assert marked(aura) == []

    write(aura, "README", "Third!\n")
    assert "-Second\n+Third!" in aura.person.call(Inbox()).items[0].details["diff"]


def test_the_mark_follows_content_through_any_history(aura, git, memories):
    git("checkout", "-b", "feature")
    git.commit("README", "Second\n")
    memories.sign("k", "t", files=["README"])
    steps = [
        (["checkout", "main"], True),
        (["checkout", "feature"], False),
        (["checkout", "main"], True),
        (["merge", "--squash", "feature"], False),
        (["commit", "-m", "Squashed"], False),
        (["revert", "--no-edit", "HEAD"], True),
        (["reset", "--hard", "HEAD~1"], False),
        (["reset", "--hard", "HEAD~1"], True),
    ]
    for step, differs in steps:
        git(*step)
        assert marked(aura) == ["README"] * differs, step


def test_each_worktree_is_judged_by_its_own_files(aura, git, memories, tmp_path):
    memories.sign("k", "t", files=["README"])
    git("worktree", "add", "-b", "other", tmp_path / "other")
    (tmp_path / "other/README").write_bytes(b"Changed\n")

    assert (marked(aura, tmp_path / "other"), marked(aura)) == (["README"], [])


@pytest.mark.parametrize("unreadable_git", [False, True])
def test_files_and_folders_are_followed_without_git(aura, memories, unreadable_git):
    if unreadable_git:
        write(aura, ".git/HEAD", "ref: refs/heads/main\n")
    for name in ("a.txt", "src/deep/b.py"):
        write(aura, name, "one\ntwo\n")
    write(aura, ".gitignore", "*.log\n/src/built/\n!keep.log\n!\n")
    memories.sign("k", "t", files=["a.txt", "src"])

    for name in ("a.txt", "src/deep/b.py", "src/a.log", "src/built/x", "src/__pycache__/b.pyc"):
        write(aura, name, "one\r\ntwo\r\n")
    assert marked(aura) == []
    write(aura, "src/deep/keep.log", "")
    assert marked(aura) == ["src"]
    (aura.workspace / "a.txt").unlink()
    shutil.rmtree(aura.workspace / "src")
    assert marked(aura) == ["a.txt", "src"]


def test_editing_a_marked_memory_vouches_for_the_files_shown(aura, git, memories):
    id = memories.sign("k", "t", files=["README"])
    write(aura, "README", "Second\n")
    memories.review(id, "edit", text="New", version=aura.person.call(Inbox()).items[0].version)
    assert marked(aura) == []

    write(aura, "README", "A project\n")
    assert marked(aura) == ["README"]


@pytest.fixture
def submodule(aura, git, tmp_path):
    git("clone", aura.workspace, tmp_path / "library")
    git("-c", "protocol.file.allow=always", "submodule", "add", tmp_path / "library", "lib/sub")
    git.commit("lib/own", "Ours\n")


def test_a_file_in_a_submodule_is_followed(aura, submodule, memories):
    memories.sign("k", "t", files=["lib/sub/README", "lib/sub", "lib/own"])
    assert marked(aura) == []

    write(aura, "lib/sub/README", "Changed\n")

    assert marked(aura) == ["lib/sub/README", "lib/sub"]
    assert "-A project\n+Changed" in aura.person.call(Inbox()).items[0].details["diff"]


def head(aura):
    return subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=aura.workspace, text=True)[:-1]


def test_a_commit_and_its_checkout_have_the_same_digests(aura, submodule):
    paths = ["README", "lib", "lib/own", "lib/sub", "lib/sub/README"]

    committed = digests.in_commits(aura.workspace, [(head(aura), path) for path in paths])

    assert {path: d for (_, path), d in committed.items()} == digests.on_disk(aura.workspace, paths)


def test_a_claim_that_holds_only_a_commit_is_judged_by_content(aura, git):
    def differing():
        now = digests.on_disk(aura.workspace, claim.files)
        verdicts = dependencies.judge_by_commit(aura.workspace, [claim], now)
        return [path for (_, path), differs in verdicts.items() if differs]

    git.commit("README", "Second\n")
    write(aura, "draft", "Not committed when it was signed\n")
    claim = dependencies.Claim(("README", "draft"), (), head(aura), int(time.time() * 1000) + 1)
    time.sleep(0.05)

    git.commit("README", "Second\r\n")
    assert differing() == []
    write(aura, "draft", "Changed\n")
    assert differing() == ["draft"]
    git("reset", "--hard", "HEAD~2")
    assert differing() == ["README", "draft"]
    claim = claim._replace(files=("draft",), commit=head(aura), is_confirmation=True)
    assert differing() == []


def test_line_endings_do_not_count_wherever_a_chunk_ends(tmp_path, monkeypatch):
    rng = random.Random(1)
    for case in range(200):
        monkeypatch.setattr(digests, "CHUNK_BYTES", rng.randint(1, 5))
        text = "".join(rng.choices("ab\n", k=12))
        for name, content in zip(
            "abc", (text, text.replace("\n", "\r\n"), f"{text}\r"), strict=True
        ):
            (tmp_path / f"{name}{case}").write_bytes(content.encode())
        a, b, c = digests.on_disk(tmp_path, [f"{name}{case}" for name in "abc"]).values()
        assert a == b != c


def test_a_change_that_keeps_size_and_modification_time_is_seen(tmp_path, monkeypatch):
    monkeypatch.setattr(digests, "SETTLED_AFTER_NS", 0 if os.name == "posix" else 10**10)
    (file := tmp_path / "a").write_bytes(b"one")
    before, status = digests.on_disk(tmp_path, ["a"]), file.stat()
    time.sleep(0.05)
    file.write_bytes(b"two")
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))

    assert digests.on_disk(tmp_path, ["a"]) != before
