"""Durable 1 KB appends by 32 writers: on the ledger, beside eventsourcing, and over HTTP."""

import asyncio
import json
import random
import statistics
import subprocess
import time

from aura.daemon.app import APP
from aura.daemon.ledger.batch import Author
from aura.daemon.ledger.ledger import Ledger
from aura.daemon.ledger.storage import LedgerFiles
from aura.schema.ledger import NoteRecorded, NoteText
from tests.bench.measuring import peer, percentile, prose, report
from tests.driver import Driver

WRITERS = 32
EVENTS = 9600
RUNS = 3

# Each writer is a thread, which waits for its event's commit. The peer keeps no chain or index.
PEER = """
import json, sys, time, uuid
from concurrent.futures import ThreadPoolExecutor
from eventsourcing.persistence import StoredEvent
from eventsourcing.sqlite import SQLiteApplicationRecorder, SQLiteDatastore

texts, writers = json.load(sys.stdin), int(sys.argv[2])
store = SQLiteDatastore(sys.argv[1], lock_timeout=60, pool_size=writers, pool_timeout=60)
recorder = SQLiteApplicationRecorder(store)
recorder.create_table()

def write(share):
    stream = uuid.uuid4()
    for version, text in enumerate(share):
        state = json.dumps({"text": text}).encode()
        place = {"originator_id": stream, "originator_version": version}
        recorder.insert_events([StoredEvent(**place, topic="note", state=state)])

started = time.perf_counter()
with ThreadPoolExecutor(writers) as pool:
    list(pool.map(write, [texts[n::writers] for n in range(writers)]))
print(len(texts) / (time.perf_counter() - started))
"""


async def _rate(write, texts):
    started = time.perf_counter()
    await asyncio.gather(*(write(texts[n::WRITERS]) for n in range(WRITERS)))
    return len(texts) / (time.perf_counter() - started)


async def on_the_ledger(path, texts):
    ledger = await Ledger.open(LedgerFiles(path, path.with_suffix(".head")), APP.tables)
    author = Author("agent", "library")

    async def write(share):
        for text in share:
            await ledger.write(
                author, lambda b, text=text: b.append(NoteRecorded(), NoteText(text))
            )

    try:
        return await _rate(write, texts)
    finally:
        await ledger.close()


async def over_http(status, workspace, texts, waits):
    head = (
        f"POST /api/record HTTP/1.1\r\nHost: 127.0.0.1:{status.port}\r\n"
        f"Authorization: Bearer {status.token}\r\nContent-Length: "
    )

    async def write(share):
        reader, writer = await asyncio.open_connection("127.0.0.1", status.port)
        for text in share:
            body = json.dumps({"workspace": str(workspace), "text": text})
            started = time.perf_counter()
            writer.write(f"{head}{len(body)}\r\n\r\n{body}".encode())
            assert (await reader.readuntil(b'"}')).startswith(b"HTTP/1.1 200")
            waits.append(time.perf_counter() - started)
        writer.close()

    return await _rate(write, texts)


def run(folder):
    rng = random.Random(1)
    texts = [prose(rng, 1000) for _ in range(EVENTS)]
    python = peer("eventsourcing", "eventsourcing==9.5.*") / "python"

    def theirs(writers, number):
        command = [python, "-c", PEER, folder / f"peer-{writers}-{number}.db", str(writers)]
        given = json.dumps(texts[: EVENTS // 3]).encode()
        return float(
            subprocess.run(command, input=given, env={}, stdout=subprocess.PIPE, check=True).stdout
        )

    rates = {w: statistics.median(theirs(w, n) for n in range(RUNS)) for w in (1, WRITERS)}
    ours = statistics.median(
        asyncio.run(on_the_ledger(folder / f"{n}.db", texts)) for n in range(RUNS)
    )
    ratio = ours / max(rates.values())
    peers = f"eventsourcing {rates[WRITERS]:,.0f}/s, or {rates[1]:,.0f}/s with one writer"
    report("Appends on the ledger", f"{ours:,.0f}/s; {peers}; {ratio:.1f}x", "2x", ratio >= 2)

    aura, waits = Driver(folder), []
    try:
        status = aura.status()
        rate = statistics.median(
            asyncio.run(over_http(status, aura.workspace, texts, waits)) for _ in range(RUNS)
        )
    finally:
        aura.stop()
    measured = f"{rate:,.0f}/s, p95 {percentile(waits, 95) * 1000:.0f} ms"
    report("Appends over HTTP", measured, "2,500/s", rate >= 2500)
