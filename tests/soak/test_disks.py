"""Full and read-only disks. Each is a real mount, in a namespace that only its test sees."""

import json
import os
import random
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from functools import wraps
from pathlib import Path

import pytest

from aura.schema.capture import ImportSession
from aura.schema.ledger import Forget, Record
from aura.schema.package import Package
from aura.schema.search import Search
from aura.schema.upkeep import Backup, Prune
from tests.features.capture.transcripts import Transcript
from tests.soak.checks import (
    SEED,
    assert_helpful,
    assert_sound,
    files_of,
    kill,
    only_in_soak,
    refusal,
    sign,
    stored_texts,
    times,
)
from tests.soak.load import Load
from tests.waiting import eventually

UNSHARE = ["unshare", "--map-root-user", "--mount"]
ROUNDS = times(2, 25)


def with_own_mounts(test):
    """Run the test in a second pytest, inside a new mount namespace."""

    @wraps(test)
    def run(request, tally, **fixtures):
        if report := os.environ.get("AURA_SOAK_TALLY"):
            test(request=request, tally=tally, **fixtures)
            Path(report).write_text(json.dumps(tally), encoding="utf-8")
            return
        folder = request.getfixturevalue("tmp_path")
        probe = [*UNSHARE, "mount", "-t", "tmpfs", "probe", folder]
        if not shutil.which("unshare") or subprocess.run(probe, capture_output=True).returncode:
            pytest.skip("This system does not let `unshare` make a mount namespace")
        inner = [sys.executable, "-m", "pytest", "-q", "--tb=short", f"--basetemp={folder / 'in'}"]
        done = subprocess.run(
            [*UNSHARE, *inner, "-p", "no:cacheprovider", f"{request.path}::{request.node.name}"],
            env={**os.environ, "AURA_SOAK_TALLY": str(folder / "tally")},
            capture_output=True,
        )
        assert done.returncode == 0, done.stdout.decode()
        tally.update(json.loads((folder / "tally").read_bytes()))

    return run


def mount(*arguments):
    subprocess.run(["mount", *map(str, arguments)], check=True)


class SmallDisk:
    def __init__(self, folder, megabytes=96):
        folder.mkdir(exist_ok=True)
        mount("-t", "tmpfs", "-o", f"size={megabytes}m,mode=700", "small", folder)
        self._filler = folder / "filler"

    def fill(self, leaving_bytes=0):
        with self._filler.open("ab", buffering=0) as file, suppress(OSError):
            while (room := shutil.disk_usage(self._filler).free - leaving_bytes) > 0:
                file.write(bytes(room))

    def clear(self):
        self._filler.unlink()


@with_own_mounts
def test_a_disk_that_fills_under_load_loses_and_doubles_nothing(request, tally, fresh, spawn):
    disk, rng = SmallDisk(fresh.home.root), random.Random(SEED)
    daemon = spawn(fresh)
    load = Load(fresh, random.Random(SEED))

    for _ in range(ROUNDS):
        fresh.person.call(Forget(matching="nothing"))  # It empties the log, which then must grow.
        with load.running() as refusals:
            disk.fill(leaving_bytes=rng.randrange(400) << 10)
            eventually(lambda: len(refusals) >= 4)
        for each in refusals:
            assert_helpful(each.code, each.message)
            assert "space" in each.message
        is_killed = rng.random() < 0.5
        if is_killed:
            kill(daemon)
        load.check_acknowledged()
        disk.clear()
        daemon = spawn(fresh) if is_killed else daemon
        tally["disks filled under load"] += 1

    load.finish()


@with_own_mounts
def test_aura_starts_and_gives_its_memory_on_a_full_disk(request, tally, fresh):
    disk = SmallDisk(fresh.home.root)
    fresh.env["TMPDIR"] = str(fresh.home.root)
    sign(fresh, "storage", "Keep to SQLite")
    fresh.stop()
    disk.fill()

    assert fresh.ok("verify")["events"] == 3
    payload = {"hook_event_name": "SessionStart", "session_id": "s", "cwd": str(fresh.workspace)}
    assert "Keep to SQLite" in fresh.ok("package")["markdown"]
    disk.fill()
    assert "Keep to SQLite" in fresh.run("hook", stdin=json.dumps(payload).encode()).out
    assert fresh.agent.call(Search(query="sqlite")).hits
    assert refusal(fresh.agent, Record(text=os.urandom(99_000).hex())).code == "disk_full"

    disk.clear()
    fresh.agent.call(Record(text="There is room again"))
    assert_sound(fresh)
    tally["starts on a full disk"] += 1


@only_in_soak
@with_own_mounts
def test_prune_gives_space_back_with_no_room_for_a_copy(request, tally, fresh, spawn):
    disk, log = SmallDisk(fresh.home.root), Transcript(fresh)
    spawn(fresh)
    rng = random.Random(SEED)  # Output with no words, so that the search index stays small.
    log.ran(*("".join(rng.choices("!#%&()*+,/;<=>?@", k=16_000)) for _ in range(300)))
    fresh.agent.call(ImportSession(path=str(log.path)))
    with closing(sqlite3.connect(files_of(fresh).database)) as db:
        db.executescript("CREATE TABLE bulk AS SELECT randomblob(20000000)")
    fresh.person.call(Forget(matching="nothing"))
    disk.fill(leaving_bytes=8 << 20)

    pruned = fresh.person.call(Prune(before="2999-01-01"))

    assert pruned.erased == 300 and pruned.bytes_after < pruned.bytes_before - (1 << 20)
    assert_sound(fresh)
    tally["prunes on a nearly full disk"] += 1


@only_in_soak
@with_own_mounts
def test_a_backup_that_does_not_fit_leaves_nothing_behind(request, tally, fresh, spawn, tmp_path):
    spawn(fresh)
    fresh.agent.call(Record(text=os.urandom(2 << 20).hex()))
    SmallDisk(tmp_path / "stick", megabytes=1)

    assert refusal(fresh.person, Backup(path=str(tmp_path / "stick" / "b"))).code == "disk_full"
    assert list((tmp_path / "stick").iterdir()) == []
    tally["backups onto a full disk"] += 1


@with_own_mounts
def test_what_is_read_only_is_named_and_never_taken_for_damage(
    request, tally, fresh, neighbour, spawn
):
    spawn(fresh)
    sign(fresh, "storage", "Keep to SQLite")
    sign(neighbour, "other", "Unharmed")
    files = files_of(fresh)
    for path in (files.checkpoint, files.database, fresh.home.ledgers, fresh.home.root):
        fresh.stop()
        mount("--bind", "-o", "ro", path, path)

        assert fresh.ok("verify")["ok"]
        error = fresh.refused("record", "Lost")
        assert_helpful(**error)
        assert str(path) in error["message"] and error["code"] != "ledger_damaged"
        if path.is_file():
            assert "Keep to SQLite" in fresh.agent.call(Package(session="s")).markdown
            neighbour.agent.call(Record(text="Still writable"))

        fresh.stop()
        subprocess.run(["umount", path], check=True)
        spawn(fresh)
        fresh.agent.call(Record(text="Writable again"))
        tally["read-only files and folders"] += 1

    assert stored_texts(fresh)[1:] == ["Writable again"] * 4
    assert_sound(fresh)
