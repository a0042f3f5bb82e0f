"""Search over HTTP in a ledger of a million events, with and without filters."""

import asyncio
import random

import psutil

from aura.daemon.ledger.batch import Author
from aura.daemon.ledger.codec import draft
from aura.daemon.workflows.library import Library
from aura.schema.events import conversation_id
from aura.schema.search import Search
from aura.schema.sessions import EntryBody, EntryCaptured
from aura.schema.times import iso
from tests.bench.measuring import VOCABULARY, percentile, prose, report, seconds
from tests.driver import Driver

SESSIONS, ENTRIES_PER_SESSION = 500, 2000
START_MS, STEP_MS = 1_760_000_000_000, 30_000
TARGET_MS = 50

_KINDS = ("prompt", "reply", "tool_call", "tool_result")
# By rank in the language: a word of the first band is in most events, and one of the last in few.
_BANDS = (VOCABULARY[:10], VOCABULARY[10:100], VOCABULARY[100:1000], VOCABULARY[1000:])


def _session(rng, words, number):
    host, conversation = ("dsh", "codex", "claude-code")[number % 3], conversation_id(f"s{number}")
    for place in range(number * ENTRIES_PER_SESSION, (number + 1) * ENTRIES_PER_SESSION):
        kind, start = _KINDS[place % 4], rng.randrange(len(words) - 60)
        failed = kind == "tool_result" and rng.random() < 0.03
        text = " ".join([*words[start : start + rng.randrange(8, 60)], f"id{place}x"])
        yield draft(
            EntryCaptured(kind, host, outcome="failed" if failed else None),
            EntryBody(text, rng.choice(("Bash", "Read", "Edit")) if "tool" in kind else ""),
            occurred_ms=START_MS + place * STEP_MS,
            conversation=conversation,
        )


async def fill(driver):
    """Write the million events, before the driver's daemon starts."""
    rng = random.Random(1)
    words = prose(rng, 10_000_000).split()
    driver.home.create()
    library = Library(driver.home)
    ledger = await library.ensure(driver.workspace)
    writing = asyncio.sleep(0)
    for number in range(SESSIONS):
        drafts, _ = await asyncio.gather(
            asyncio.to_thread(list, _session(rng, words, number)), writing
        )
        writing = ledger.write(Author("host", "import"), lambda b, d=drafts: list(map(b.add, d)))
    await writing
    await library.close()


def _filter(rng):
    since = START_MS + rng.randrange(SESSIONS * ENTRIES_PER_SESSION) * STEP_MS
    return rng.choice(
        [
            {"failed": True},
            {"kind": "prompt"},
            {"kind": "tool", "host": "codex"},
            {"tool": "Bash"},
            {"session": f"s{rng.randrange(SESSIONS)}"},
            {"since": iso(since)},
            {"since": iso(since), "until": iso(since + 86_400_000)},
        ]
    )


def measure(driver):
    rng = random.Random(2)
    assert driver.agent.call(Search(query="id7x")).hits
    for name, choose in (("no filter", lambda rng: {}), ("filtered", _filter)):
        times = []
        for _ in range(300):
            bands = rng.choice([_BANDS, _BANDS, [rng.choice(_BANDS)]])
            words = [rng.choice(rng.choice(bands)) for _ in range(rng.randint(1, 6))]
            request = Search(query=" ".join(words), **choose(rng))
            times.append(seconds(lambda request=request: driver.agent.call(request)) * 1000)
        p50, p95 = percentile(times, 50), percentile(times, 95)
        work = f"Search 1,000,000 events, one to six words, {name}"
        report(
            work, f"p95 {p95:.0f} ms, median {p50:.0f} ms", f"p95 {TARGET_MS} ms", p95 <= TARGET_MS
        )
    megabytes = psutil.Process(driver.status().pid).memory_info().rss / 1e6
    report("The daemon after those searches", f"{megabytes:.0f} MB", "250 MB", megabytes <= 250)


def run(folder):
    driver = Driver(folder)
    (driver.workspace / ".git").mkdir()
    asyncio.run(fill(driver))
    try:
        measure(driver)
    finally:
        driver.stop()
