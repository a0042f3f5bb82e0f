"""Logs are cut, replaced, moved and deleted at random while Aura follows them."""

import json
import random
import time
from collections import Counter

import pytest

from aura.daemon.features.capture.gaps import EntryFilter, ExclusionCheck
from aura.daemon.features.capture.tail import Rewritten, Tail
from aura.daemon.hosts.log import Log
from aura.schema.connections import Connections
from aura.schema.daemon import LinkWorkspace
from aura.schema.hosts import Exclude, HostStatus
from aura.schema.ledger import Forget, Record
from aura.schema.stored import save_state
from aura.schema.times import now_ms
from aura.schema.upkeep import Backup, Restore
from tests.features.capture.transcripts import Transcript, follow, outputs
from tests.soak.checks import SEED, assert_sound, stored_events, times


def disturb(path, whole, rng):
    """Do to a log one of the things that hosts, editors and sync clients do."""
    cut, spare = rng.randrange(len(whole) + 1), path.with_suffix(".tmp")
    match rng.randrange(5):
        case 0:
            path.write_bytes(whole[:cut])
        case 1:
            spare.write_bytes(whole[:cut])
            spare.replace(path)
        case 2:
            path.unlink(missing_ok=True)
        case 3:
            path.write_bytes(whole[:cut] + bytes(len(whole) - cut))  # As after a power cut.
        case 4:
            lines = whole.splitlines(keepends=True)
            path.write_bytes(b"".join(lines[rng.randrange(len(lines)) // 2 * 2 :]))


def test_each_entry_lands_once_whatever_happens_to_its_log(fresh, spawn, tally):
    spawn(fresh)
    follow(fresh)
    rng, logs, written = random.Random(SEED), {Transcript(fresh).ran(): b"" for _ in "abc"}, []

    for number in range(times(30, 500)):
        log = rng.choice(list(logs))
        written.append(f"output {number}")
        logs[log] += log.command(written[-1])
        disturb(log.path, logs[log], rng)
        time.sleep(rng.random() / 25)
        log.path.write_bytes(logs[log])
        time.sleep(rng.random() / 50)
        tally["logs cut or replaced"] += 1

    hosts = fresh.agent.call(HostStatus(look=True)).hosts
    results = [e for e in stored_events(fresh) if getattr(e.facts, "kind", "") == "tool_result"]
    assert Counter(event.content() for event in results) == Counter(written)
    assert [problem for host in hosts for problem in host.problems] == []
    assert_sound(fresh)


def test_after_a_restore_the_logs_are_followed_from_where_the_backup_was(fresh, spawn, tmp_path):
    spawn(fresh)
    Transcript(fresh).ran("before connecting")
    follow(fresh)
    going, ended = Transcript(fresh).ran("backed up"), Transcript(fresh)
    assert outputs(fresh) == ["backed up"]
    fresh.person.call(Backup(path=str(tmp_path / "backup")))
    going.ran("later", "forgotten"), ended.ran("ended")
    assert len(outputs(fresh)) == 4
    fresh.person.call(Forget(matching="forgotten"))
    fresh.stop()
    hosts = Connections.load(fresh.home)
    hosts.settled_ms = now_ms() + 10_000  # As if those logs were long settled.
    save_state(Connections.path(fresh.home), hosts)
    (tmp_path / "clock").write_bytes(b"60")
    spawn(fresh, clock=str(tmp_path / "clock"))

    fresh.person.call(Restore(path=str(tmp_path / "backup")))
    going.ran("restored")

    assert sorted(outputs(fresh)) == ["backed up", "ended", "later", "restored"]
    assert_sound(fresh)


def test_a_running_conversation_leaves_no_hole_in_a_restored_ledger(fresh, spawn, tmp_path):
    spawn(fresh)
    follow(fresh)
    log = Transcript(fresh).ran("backed up")
    assert outputs(fresh) == ["backed up"]
    fresh.person.call(Backup(path=str(tmp_path / "backup")))
    log.ran("later")
    assert len(outputs(fresh)) == 2

    fresh.person.call(Restore(path=str(tmp_path / "backup")))
    log.ran("restored")

    assert outputs(fresh) == ["backed up", "later", "restored"]


@pytest.mark.parametrize("is_excluded", [False, True])
def test_a_moved_workspace_stays_connected_or_excluded(fresh, neighbour, spawn, is_excluded):
    spawn(fresh)
    Transcript(neighbour).ran("before connecting")
    follow(fresh, everywhere=is_excluded)
    fresh.agent.call(Record(text="First"))
    fresh.person.call(Exclude(excluded=is_excluded))
    fresh.workspace.rmdir()
    log = Transcript(neighbour).ran(*["after moving"] * (not is_excluded))
    outputs(neighbour)

    neighbour.person.call(LinkWorkspace(moved_from=str(fresh.workspace)))
    log.ran("after linking")

    assert outputs(neighbour) == ([] if is_excluded else ["after moving", "after linking"])


def test_the_start_of_one_line_is_never_joined_to_the_end_of_another(fresh):
    log = Transcript(fresh)
    first, torn, other = log.prompt("first"), log.prompt("wrong"), log.prompt("other")
    log.write(first + torn[:-20])
    tail = Tail(log.path, None, None, EntryFilter([], ExclusionCheck([], None)))
    tail.next_piece()

    log.path.write_bytes(first + other)

    (entry,) = tail.next_piece().entries
    assert json.loads(other)["uuid"] in entry.key


def test_a_rewrite_during_a_read_is_noticed(fresh, monkeypatch):
    log, poll = Transcript(fresh).ran("old"), Log.poll

    def poll_and_rewrite(self):
        pieces = list(poll(self))
        log.path.write_bytes(log.command("new and longer"))
        return iter(pieces)

    monkeypatch.setattr(Log, "poll", poll_and_rewrite)

    with pytest.raises(Rewritten):
        Tail(log.path, None, None, EntryFilter([], ExclusionCheck([], None))).next_piece()
