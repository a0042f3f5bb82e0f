"""The daemon's wall clock jumps both ways, while files and hosts keep the true time."""

import random
import time

import pytest

from aura.schema.archive import Log
from aura.schema.hosts import HostStatus, Pause
from aura.schema.ledger import Record
from aura.schema.package import Package
from aura.schema.replacing import replacing
from tests.features.capture.transcripts import Transcript, follow, outputs
from tests.soak.checks import SEED, assert_sound, kill, sign, times
from tests.soak.load import Load

HOUR, YEAR = 3600, 365 * 86_400


class Clock:
    def __init__(self, path):
        self.path = str(path)
        self._file = path
        self.shift(0)

    def shift(self, seconds):
        with replacing(self._file) as file:
            file.write(b"%d" % seconds)


@pytest.fixture
def clock(tmp_path):
    return Clock(tmp_path / "clock")


def test_jumps_under_load_lose_and_double_nothing(fresh, spawn, clock, tally):
    spawn(fresh, clock=clock.path)
    rng, load = random.Random(SEED), Load(fresh, random.Random(SEED))

    with load.running() as refusals:
        for _ in range(times(10, 200)):
            clock.shift(rng.choice((-1, 1)) * rng.choice((1, HOUR, YEAR, 50 * YEAR)))
            time.sleep(0.05)
            tally["clock jumps"] += 1
    clock.shift(0)

    assert refusals == []
    load.finish()


def test_the_later_signature_wins_though_its_time_is_earlier(fresh, spawn, clock):
    spawn(fresh, clock=clock.path)
    clock.shift(YEAR)
    sign(fresh, "storage", "Use Postgres")
    sign(fresh, "tests", "Run them first")
    clock.shift(-YEAR)
    sign(fresh, "storage", "Use SQLite")
    last = fresh.agent.call(Record(text="Last")).id

    markdown = fresh.agent.call(Package()).markdown
    assert [text in markdown for text in ("SQLite", "Run them", "Postgres")] == [True, True, False]
    newest, *_, oldest = fresh.agent.call(Log()).events
    assert newest.id == last and newest.time < oldest.time
    assert_sound(fresh)


def test_what_is_logged_after_the_clock_comes_back_is_caught_up(fresh, spawn, clock):
    daemon, log = spawn(fresh, clock=clock.path), Transcript(fresh)
    follow(fresh)
    clock.shift(HOUR)
    log.ran("while ahead")
    fresh.agent.call(HostStatus(look=True))
    kill(daemon)

    clock.shift(0)
    log.ran("while down")
    spawn(fresh, clock=clock.path)

    assert outputs(fresh) == ["while ahead", "while down"]


def test_a_pause_stays_out_whatever_the_clock_did(fresh, spawn, clock):
    spawn(fresh, clock=clock.path)
    follow(fresh)
    log = Transcript(fresh).ran("before")
    clock.shift(HOUR)
    fresh.person.call(Pause())
    clock.shift(0)
    log.ran("private")
    fresh.person.call(Pause(paused=False))

    assert outputs(fresh) == ["before"]
    log.ran("after")
    assert outputs(fresh) == ["before", "after"]
