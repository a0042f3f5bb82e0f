import asyncio
import os
import random
import threading
import time
from contextlib import suppress

import psutil
import pytest
from msgspec import json

from aura.cli.connection import Connection
from aura.daemon.ledger.batch import Author
from aura.daemon.ledger.ledger import Ledger
from aura.daemon.ledger.projection import Projection, Tables
from aura.daemon.ledger.storage import LedgerFiles
from aura.daemon.ledger.verify import verify
from aura.schema.archive import Log
from aura.schema.errors import Refused
from aura.schema.ledger import Forget, NoteRecorded, NoteText, Record
from aura.schema.memory import Remember
from tests.driver import run_async

AGENT = Author("agent", "library")


def run_with_ledger(tmp_path, work, *projections):
    files = LedgerFiles(tmp_path / "ledger.db", tmp_path / "checkpoint")

    async def main():
        ledger = await Ledger.open(files, Tables(projections))
        try:
            return await work(ledger)
        finally:
            await ledger.close()

    return run_async(main()), verify(files, projections)


def note(text, fails=False):
    def decide(batch):
        event = batch.append(NoteRecorded(), NoteText(text))
        if fails:
            raise Refused("no", "No.")
        return event.seq

    return decide


def test_a_decider_that_fails_adds_nothing_and_harms_no_other(tmp_path):
    def work(ledger):
        writes = [ledger.write(AGENT, note("n", fails=n % 3 == 0)) for n in range(9)]
        return asyncio.gather(*writes, return_exceptions=True)

    results, verified = run_with_ledger(tmp_path, work)

    assert [each for each in results if isinstance(each, int)] == [1, 2, 3, 4, 5, 6]
    assert (verified.ok, verified.events) == (True, 6)


def test_a_decider_sees_those_that_share_its_commit(tmp_path):
    def work(ledger):
        count = ledger.write(AGENT, lambda batch: batch.view.last_seq())
        return asyncio.gather(ledger.write(AGENT, note("a")), count)

    assert run_with_ledger(tmp_path, work)[0] == [1, 1]


def test_no_write_is_acknowledged_from_a_commit_that_failed(tmp_path):
    def apply(db, events):
        if any(event.content() == "poison" for event in events):
            raise ValueError

    async def work(ledger):
        jobs = (note("a"), note("poison"), lambda batch: batch.view, note("b"))
        failed = await asyncio.gather(
            *(ledger.write(AGENT, j) for j in jobs), return_exceptions=True
        )
        return [type(each) for each in failed], await ledger.write(AGENT, note("c"))

    projection = Projection(name="p", version="1", tables=(), schema=(), apply=apply)
    results, verified = run_with_ledger(tmp_path, work, projection)

    assert results == ([ValueError] * 4, 1)
    assert (verified.ok, verified.events) == (True, 1)


def test_a_failure_to_store_dooms_the_commit_even_if_a_decider_hides_it(tmp_path):
    def apply(db, events):
        raise ValueError

    def hides_it(batch):
        with suppress(ValueError):
            return batch.view

    def work(ledger):
        writes = (ledger.write(AGENT, job) for job in (note("a"), hides_it))
        return asyncio.gather(*writes, return_exceptions=True)

    projection = Projection(name="p", version="1", tables=(), schema=(), apply=apply)
    results, verified = run_with_ledger(tmp_path, work, projection)

    assert [type(each) for each in results] == [ValueError] * 2
    assert (verified.ok, verified.events) == (True, 0)


def test_a_projection_of_another_version_is_rebuilt_on_opening(tmp_path):
    def lengths(version, factor):
        def apply(db, events):
            db.executemany(
                "INSERT INTO t VALUES (?)", [(len(e.content()) * factor,) for e in events]
            )

        schema = ("CREATE TABLE t (n)",)
        return Projection(name="t", version=version, tables=("t",), schema=schema, apply=apply)

    def read(ledger):
        return ledger.read(
            lambda view: view.db.execute("SELECT n FROM t").fetchall(), personal=False
        )

    run_with_ledger(tmp_path, lambda ledger: ledger.write(AGENT, note("abc")), lengths("1", 1))

    assert run_with_ledger(tmp_path, read, lengths("2", 10))[0] == [(30,)]


def test_repeating_a_request_adds_nothing_and_another_request_is_refused(aura):
    first = aura.agent.call(Record(text="once", idempotency_key="a"))
    proposal = Remember(layer="high", key="k", text="t", source=first.id, reason="r")
    proposal.idempotency_key = "b"
    proposed = aura.agent.call(proposal)

    assert aura.ok("record", "once", "--idempotency-key", "a")["id"] == first.id
    assert (aura.agent.call(proposal).status, aura.agent.call(proposal).id) == (
        "proposed",
        proposed.id,
    )
    assert (
        aura.refused("record", "twice", "--idempotency-key", "a")["code"] == "idempotency_conflict"
    )
    assert len(aura.agent.call(Log()).events) == 2

    aura.person.call(Forget(id=first.id))
    assert aura.agent.call(Record(text="once", idempotency_key="a")).id == first.id
    assert aura.ok("show", first.id)["event"]["erased"]


@pytest.mark.parametrize("ending", ["kill", "terminate"])
def test_ending_the_daemon_amid_concurrent_writes_loses_and_doubles_nothing(fresh, ending):
    rng, acknowledged, unanswered = random.Random(5), {}, []

    def write(connection):
        with suppress(Refused):
            while True:
                key = os.urandom(8).hex()
                request = Record(text=key, idempotency_key=key, workspace=str(fresh.workspace))
                unanswered.append(key)
                reply = connection.post("record", json.encode(request), channel="library")
                acknowledged[key] = json.decode(reply)["id"]
        connection.close()

    for _ in range(3):
        daemon, before = psutil.Process(fresh.status().pid), len(acknowledged)
        threads = [
            threading.Thread(target=write, args=(Connection.find(fresh.home),)) for _ in range(8)
        ]
        for thread in threads:
            thread.start()
        while len(acknowledged) < before + 40:
            time.sleep(0.005)
        time.sleep(rng.random() / 20)
        getattr(daemon, ending)()
        for thread in threads:
            thread.join()
        fresh.stop()
        assert fresh.ok("verify")["events"] >= len(acknowledged)

    for key in unanswered:
        id = fresh.agent.call(Record(text=key, idempotency_key=key)).id
        assert acknowledged.get(key, id) == id
    assert fresh.ok("verify")["events"] == len(unanswered)


def test_a_write_does_not_wait_for_the_piece_of_an_import_that_it_queued_with(tmp_path):
    def work(ledger):
        piece = ledger.write(Author("host", "import"), note("piece"))
        return asyncio.gather(piece, ledger.write(AGENT, note("signature")))

    assert run_with_ledger(tmp_path, work)[0] == [2, 1]
