"""Logs are cut, replaced, moved and deleted at random while Aura follows them."""

import random
import time
from collections import Counter

from aura.schema.hosts import HostStatus
from tests.connecting.transcripts import Transcript, follow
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
