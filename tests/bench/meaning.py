"""Search by meaning among as many vectors as a million events have. The vectors are synthetic."""

import random
import sqlite3
from contextlib import closing

import psutil

from aura.schema.hosts import HostPrompted
from aura.schema.ledger import Record
from aura.schema.memory import WriteMemory
from aura.schema.search import Search
from tests.bench.measuring import percentile, report, seconds
from tests.bench.real_search import model_or_report
from tests.bench.scale_home import sentences
from tests.driver import Driver
from tests.features.meaning.models import embedded, install

# A real team's logs have one passage for every five events. The second is the far end.
VECTORS = (200_000, 1_000_000)
MEMORIES, WIDTH, TARGET_MS = 2000, 384, 100


def fill(aura, count, rng):
    """Add vectors under sequence numbers that no event has, up to a count."""
    path = aura.ok("verify", "--quick")["path"]
    aura.stop()
    with closing(sqlite3.connect(path)) as db, db:
        (held,) = db.execute("SELECT count(*) FROM meaning_vectors").fetchone()
        rows = ((10**7 + at, rng.randbytes(WIDTH)) for at in range(held, count))
        db.executemany("INSERT INTO meaning_vectors VALUES (?, ?)", rows)


def timed(aura, work, requests, target=None):
    times = [seconds(lambda each=each: aura.agent.call(each)) * 1000 for each in requests]
    slow = percentile(times, 95)
    verdict = (f"{target} ms at p95", slow <= target) if target else ()
    report(work, f"median {percentile(times, 50):.0f} ms, p95 {slow:.0f} ms", *verdict)


def run(folder):
    if not (model := model_or_report("Search by meaning at a million events")):
        return
    aura, rng = Driver(folder), random.Random(3)

    def prompts():
        return (
            HostPrompted(host="codex", session="s", prompt=sentences(rng, 2)) for _ in range(40)
        )

    try:
        for number in range(MEMORIES):
            aura.person.call(WriteMemory(layer="high", key=f"k{number}", text=sentences(rng, 2)))
        aura.agent.call(Record(text=sentences(rng, 2)))
        timed(aura, f"A prompt's memories among {MEMORIES:,}, by words", prompts())
        install(aura, model, seconds=3600)
        for count in VECTORS:
            fill(aura, count, rng)
            report(f"Loading {count:,} vectors", f"{seconds(lambda: embedded(aura)):.1f} s")
            searches = (Search(query=sentences(rng, 1)) for _ in range(100))
            timed(aura, f"Search over HTTP among {count:,} vectors", searches, TARGET_MS)
            timed(aura, f"A prompt's memories among {MEMORIES:,}, with the model", prompts())
            children = psutil.Process(aura.status().pid).children()
            used = sum(each.memory_info().rss for each in children)
            report("Memory of the model's process", f"{used / 1e6:.0f} MB")
    finally:
        aura.stop()
