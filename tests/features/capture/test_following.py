import random
import shutil
import time
from pathlib import Path

import psutil
import pytest
import zstandard

from aura.daemon.hosts.discovery import described
from aura.schema.archive import Log
from aura.schema.capture import ImportSession
from aura.schema.errors import Refused
from aura.schema.events import conversation_id
from aura.schema.hosts import Exclude, HostStatus, Pause
from aura.schema.ledger import Forget
from tests.driver import shared
from tests.features.capture.transcripts import Transcript, entries, follow, outputs
from tests.waiting import eventually


def test_a_result_lands_unasked_once_its_line_is_whole(fresh):
    follow(fresh)  # Before the host has made its folder.
    log = Transcript(fresh).ran("first")
    failure = log.command("Exit code 3\n测试失败")
    cut = failure.index("测".encode()) + 1

    log.write(failure[:cut])
    eventually(lambda: len(entries(fresh, "tool_call", look=False)) == 2)
    assert outputs(fresh) == ["first"]
    log.write(failure[cut:])
    eventually(lambda: len(outputs(fresh, look=False)) == 2)

    assert entries(fresh, "tool_result")[1].facts["exit_code"] == 3
    assert "Claude Code: last capture 2" in fresh.run("daemon", "status").out


def test_what_was_logged_before_connecting_stays_out(fresh):
    old, continued = Transcript(fresh).ran("old"), Transcript(fresh).ran("earlier")
    continued.write(continued.call("pending"))
    follow(fresh)

    continued.write(continued.result("pending", "later"))
    old.path.with_suffix(".jsonl.zst").write_bytes(zstandard.compress(old.path.read_bytes()))
    old.path.unlink()

    assert outputs(fresh) == ["later"]
    assert fresh.agent.call(Log(type="session.described")).events


def test_it_stays_out_even_if_the_record_of_it_is_lost(fresh):
    log = Transcript(fresh).ran("before consent")
    follow(fresh)
    fresh.stop()
    shutil.rmtree(fresh.home.root / "floors")

    log.ran("while it was lost")
    assert outputs(fresh) == []
    log.ran("after")

    assert outputs(fresh) == ["after"]


def test_it_catches_up_after_being_killed_and_nothing_lands_twice(fresh):
    follow(fresh)
    log, numbers = Transcript(fresh), [str(number) for number in range(90)]
    for start in range(0, 90, 30):
        daemon = psutil.Process(fresh.status().pid)
        log.ran(*numbers[start : start + 15])
        daemon.kill()
        fresh.disconnect()
        eventually(lambda: not daemon.is_running() or daemon.status() == "zombie")  # noqa: B023
        log.ran(*numbers[start + 15 : start + 30])

    eventually(lambda: len(outputs(fresh, look=False)) >= 90)

    assert outputs(fresh) == numbers
    assert fresh.agent.call(ImportSession(path=str(log.path))).events == 0
    assert fresh.ok("verify")["ok"]


def test_a_fork_made_while_it_was_down_leaves_the_original_its_entries(fresh):
    follow(fresh)
    fresh.stop()
    log = Transcript(fresh).ran("original")
    for _ in range(5):
        time.sleep(0.02)  # A fork is told from its original by the file's time.
        fork = Transcript(fresh)
        fork.write(log.path.read_bytes().replace(log.session.encode(), fork.session.encode()))

    (result,) = entries(fresh, "tool_result")

    assert result.conversation == conversation_id(log.session)


def test_a_log_may_be_truncated_replaced_and_rewritten(fresh):
    follow(fresh)
    log = Transcript(fresh).ran("one")
    first = log.path.read_bytes()
    log.ran("two" * 20)
    assert len(outputs(fresh)) == 2

    log.path.write_bytes(first + log.command("three"))
    assert outputs(fresh)[2:] == ["three"]
    fresh.person.call(Forget(matching="three"))
    (other := log.path.with_suffix(".new")).write_bytes(log.command("four") + log.path.read_bytes())
    other.replace(log.path)

    assert outputs(fresh) == ["one", "two" * 20, "", "four"]


def test_each_log_goes_to_its_own_workspace_unless_that_is_excluded(fresh, tmp_path):
    (fresh.workspace / ".git").mkdir()
    other, secret = tmp_path / "other", tmp_path / "secret"
    (secret / "inner").mkdir(parents=True)
    other.mkdir()
    follow(fresh)
    elsewhere = Transcript(fresh, other).ran("not connected")
    follow(fresh, everywhere=True)
    fresh.person.call(Exclude(workspace=str(secret)))

    Transcript(fresh, fresh.workspace / "src").ran("here")
    elsewhere.ran("there")
    private = Transcript(fresh, secret / "inner").ran("private")

    assert (outputs(fresh), outputs(fresh, workspace=str(other))) == (["here"], ["there"])
    assert len(fresh.ok("workspace", "list")["workspaces"]) == 2
    fresh.ok("workspace", "include", cwd=secret, terminal=True)
    private.ran("public")
    assert outputs(fresh, workspace=str(secret / "inner")) == ["public"]


def test_excluding_offers_to_erase_and_yes_alone_erases_nothing(fresh):
    follow(fresh)
    Transcript(fresh).ran("captured")

    assert fresh.ok("workspace", "exclude", "--yes", terminal=True)["erased"] == 0
    assert fresh.ok("workspace", "exclude", terminal=True, typed="y\n")["erased"] > 0

    assert outputs(fresh) == [""]
    assert fresh.refused("connect", "codex", "--yes", terminal=True)["code"] == "excluded"


def test_a_pause_is_never_caught_up_even_through_a_restart_or_a_fork(fresh):
    follow(fresh)
    log = Transcript(fresh).ran("before")
    with pytest.raises(Refused, match="Only a person"):
        fresh.agent.call(Pause())
    fresh.ok("pause", terminal=True)
    log.ran("during")
    assert "aura resume" in fresh.status().notices[0]
    fresh.stop()
    Transcript(fresh).ran("while it was down")

    fresh.ok("resume", terminal=True)
    log.ran("after")
    fork = Transcript(fresh)
    fork.write(log.path.read_bytes().replace(log.session.encode(), fork.session.encode()))

    assert outputs(fresh) == ["before", "after"]


def test_only_a_person_can_import_what_was_said_during_a_pause(fresh):
    follow(fresh)
    log = Transcript(fresh).ran("before")
    fresh.ok("pause", terminal=True)
    log.ran("during")
    fresh.ok("resume", terminal=True)

    assert "from when capture was off" in fresh.run("session", "import", log.path).out
    assert outputs(fresh) == ["before"]
    fresh.ok("session", "import", log.path, terminal=True)
    assert outputs(fresh) == ["before", "during"]


def test_a_log_that_cannot_be_captured_is_reported_and_then_caught_up(fresh):
    follow(fresh)
    fresh.home.config.write_text("[capture", encoding="utf-8")
    Transcript(fresh).ran("waiting")
    assert outputs(fresh) == []
    assert any("is not being captured" in notice for notice in fresh.status().notices)

    fresh.home.config.unlink()

    assert outputs(fresh) == ["waiting"]
    assert fresh.status().notices == []


def _recorded(host):
    logs = sorted(shared(f"logs/{host}/recorded").rglob("*.jsonl*"), key=lambda p: p.stat().st_size)
    return [log for log in logs if (opening := described(log)) and opening.folder]


@pytest.mark.parametrize("host", ["dsh", "claude-code", "codex"])
def test_a_real_log_that_arrives_in_pieces_ends_as_its_import_would(fresh, host):
    source, chance = _recorded(host)[-1], random.Random(5)
    folder = follow(fresh, host, everywhere=True)
    log = folder / ("projects" if host == "claude-code" else "sessions") / "a" / "b" / source.name
    log.parent.mkdir(parents=True)
    data = source.read_bytes()
    cuts = [0, *sorted(chance.sample(range(len(data)), 12)), len(data)]

    for start, end in zip(cuts, cuts[1:], strict=False):
        with log.open("ab") as file:
            file.write(data[start:end])
        fresh.agent.call(HostStatus(look=True))
        if start == cuts[6]:
            fresh.stop()

    (workspace,) = [each["folder"] for each in fresh.ok("workspace", "list")["workspaces"]]
    followed = outputs(fresh, workspace=workspace)
    assert fresh.agent.call(ImportSession(path=str(log), workspace=workspace)).events == 0
    fresh.agent.call(ImportSession(path=str(log)))
    assert followed == outputs(fresh) != []


def test_an_archived_and_compressed_codex_log_adds_only_what_is_new(fresh):
    source, folder = _recorded("codex")[-1], follow(fresh, "codex", everywhere=True)
    workspace, lines = str(described(source).folder), source.read_bytes().split(b"\n")
    live, archived = (folder / name / source.name for name in ("sessions", "archived_sessions"))
    live.parent.mkdir(parents=True)
    archived.parent.mkdir()
    live.write_bytes(b"\n".join(lines[: len(lines) // 2]))
    fresh.agent.call(HostStatus(look=True))

    shutil.move(live, archived)
    fresh.agent.call(HostStatus(look=True))
    Path(f"{archived}.zst").write_bytes(zstandard.compress(source.read_bytes()))
    archived.unlink()

    fresh.agent.call(ImportSession(path=str(source)))
    assert outputs(fresh, workspace=workspace) == outputs(fresh)
