"""The limits of terminals, Git and folders, on a daemon with capped memory and time."""

import subprocess

import pytest

from aura.schema.errors import Refused
from aura.schema.git import GitDiff, GitLog, GitRun, GitShow, GitStatus
from aura.schema.memory import WriteMemory
from aura.schema.review import Inbox
from aura.schema.settings import SetConfig
from aura.schema.terminals import (
    CloseTerminal,
    OpenTerminal,
    ReadTerminals,
    ResizeTerminal,
    SaveQuickCommand,
    TypeInTerminal,
)
from aura.schema.workbench import ListFolder, MentionPath
from tests.features.workbench.setting import commit, git, outcome_of_git, repository, run_git
from tests.soak.checks import only_in_soak, times
from tests.soak.looking import ask
from tests.waiting import eventually

MIB = 1 << 20


@pytest.fixture
def terminal(call):
    call(SetConfig(key="workbench.terminals", value="true"))

    def run(command):
        call(SaveQuickCommand(name="run", command=command, overwrite=True))
        return call(OpenTerminal(command="run")).terminals[-1].id

    return run


def test_what_is_typed_at_a_program_that_does_not_read_is_bounded(call, limit, terminal):
    id = terminal("stty raw -echo; echo ready; sleep 60")
    eventually(lambda: b"ready" in call(ReadTerminals(offsets={id: 0})).chunks[id].data)

    limit(1000, lambda cells: ResizeTerminal(id=id, columns=cells, rows=cells))
    limit(MIB, lambda size: TypeInTerminal(id=id, data=b"a" * size))
    with pytest.raises(Refused, match="not reading"):
        call(TypeInTerminal(id=id, data=b"a"))
    assert call(CloseTerminal(id=id)).terminals == []


def test_the_counts_of_quick_commands_and_mentions(fresh, call, count, limit):
    (fresh.workspace / "file").write_bytes(b"line\n" * 60)

    limit(4000, lambda size: SaveQuickCommand(name="0", command="a" * size, overwrite=True))
    count(100, lambda n: SaveQuickCommand(name=str(n), command="true", overwrite=True))
    count(50, lambda n: MentionPath(path="file", first_line=n + 1))


@only_in_soak
def test_the_most_terminals_all_flooding(call, terminal, tally):
    ids = [terminal("yes $(printf '\\033[?1049h') 长") for _ in range(16)]
    with pytest.raises(Refused, match="16 terminals"):
        terminal("true")

    def kept(id):
        chunk = call(ReadTerminals(offsets={id: 0})).chunks[id]
        return chunk.end > 2 * MIB and chunk

    for id in ids:
        chunk = eventually(lambda id=id: kept(id))
        assert chunk.skipped and len(chunk.data) < 257 << 10
        call(CloseTerminal(id=id))
    tally["limits tried"] += 3


def test_a_huge_diff_is_cut_in_the_panel_and_in_the_inbox(fresh, call, tally):
    top = repository(fresh.workspace)
    commit(top, "Small", data="a\n")
    call(WriteMemory(layer="high", key="data", text="It is small", files=["data"]))
    id = commit(top, "Huge", data=f"{'generated ' * 50}\n" * times(2000, 200_000))

    patch = call(GitDiff(key="data", commit=id))
    (item,) = call(Inbox()).items

    assert patch.is_cut and len(patch.text) == 512 << 10
    assert "generated" in repr(item) and len(repr(item)) < 30_000
    tally["limits tried"] += 2


@only_in_soak
def test_thirty_thousand_changes(fresh, call, limit, tally):
    top = repository(fresh.workspace)
    for number in range(30_000):
        (top / f"file {number}").write_bytes(b"a\n")

    state, folder = call(GitStatus()), call(ListFolder())
    assert (len(state.changes["untracked"]), state.totals["untracked"]) == (1000, 30_000)
    assert (len(folder.entries), folder.total) == (20_000, 30_000)
    limit(1000, lambda n: GitRun(action="stage", keys=[f"file%20{each}" for each in range(n)]))
    assert outcome_of_git(fresh)[0] == run_git(fresh, "stage")[0] == 0
    limit(100_000, lambda size: GitRun(action="commit", message="长" * size))
    assert outcome_of_git(fresh)[0] == 0
    shown = call(GitShow(commit=git(top, "rev-parse", "HEAD")))
    assert (len(shown.changes), shown.total) == (1000, 30_000)
    tally["limits tried"] += 3


@only_in_soak
def test_a_long_history_with_a_branch_for_each_commit(fresh, call, limit):
    top, who = repository(fresh.workspace), "Ada <ada@example.invalid>"
    commits = (
        f"commit refs/heads/b{n}\nmark :{n}\ncommitter {who} {n} +0000\ndata 1\na\n"
        + "from :1\n" * (n > 1)
        for n in range(1, 5001)
    )
    subprocess.run(
        ["git", "fast-import", "--quiet"], input="".join(commits).encode(), cwd=top, check=True
    )

    assert limit(3000, lambda count: GitLog(limit=count)).has_more
    for route in ("git", "git?history=3000"):
        status, pane = ask(fresh, f"/workbench/{route}", holder="person")
        assert status == 200 and "b5000" in pane and len(pane) < 10 * MIB


@only_in_soak
def test_a_hook_that_floods_and_a_filter_that_hangs(fresh, call, tally):
    top = repository(fresh.workspace)
    commit(top, "First", data="a\n")
    (hook := top / ".git/hooks/pre-commit").write_bytes(b"#!/bin/sh\nyes | head -c 20000000; false")
    hook.chmod(0o755)
    assert run_git(fresh, "commit", message="Loud")[0] == 1

    git(top, "config", "filter.slow.clean", "sleep 600")
    (top / ".gitattributes").write_bytes(b"data filter=slow\n")
    (top / "data").write_bytes(b"b\n")
    with pytest.raises(Refused, match="passed 30 s"):
        call(GitStatus())
    tally["limits tried"] += 2
