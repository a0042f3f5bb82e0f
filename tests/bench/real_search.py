"""Questions about a real team's logs, answered by Aura and by plain BM25 over what was said.

AURA_REAL_LOGS names the folder of unpacked logs. The questions are model-labelled. A question
counts as answered if one of the first ten hits holds one of its quotes.
"""

import json
import os
import re
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from statistics import mean

from aura.daemon.features.index.documents import kind_of, searchable
from aura.daemon.features.index.english import STOP_WORDS
from aura.daemon.ledger.storage import connect_reader
from aura.daemon.ledger.view import View
from aura.schema.ledger import Forget
from aura.schema.search import Search
from tests.bench.measuring import percentile, report, seconds
from tests.driver import SHARED, Driver
from tests.features.meaning.models import install, real_model

TARGETS = {"words": 0.55, "the model": 0.65}
HITS = 10
# Ranking weights were chosen on the questions at even places, counted from 0.
GROUPS = {
    "All": lambda place, asked: True,
    "Half used to choose weights": lambda place, asked: place % 2 == 0,
    "Other half": lambda place, asked: place % 2 == 1,
    "Plain": lambda place, asked: not asked["paraphrase"] and asked["type"] != "output",
    "Paraphrased": lambda place, asked: asked["paraphrase"],
    "Tool output": lambda place, asked: asked["type"] == "output",
}


def by_bm25(events, questions):
    """Return the texts that FTS5's own ranking finds among prompts and replies."""
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE VIRTUAL TABLE said USING fts5(text, tokenize='porter unicode61')")
        said = [[e.content()] for e in events.values() if kind_of(e) in ("prompt", "reply")]
        db.executemany("INSERT INTO said VALUES (?)", said)
        found = []
        for asked in questions:
            words = set(re.findall(r"\w+", asked["question"].lower())) - STOP_WORDS
            match = " OR ".join(f'"{word}"' for word in sorted(words))
            rows = db.execute("SELECT text FROM said(?) ORDER BY rank LIMIT ?", (match, HITS))
            found.append([text for (text,) in rows])
        return found


def by_aura(aura, events, questions):
    found, times = [], []
    for asked in questions:
        started = time.perf_counter()
        hits = aura.agent.call(Search(query=asked["question"], limit=HITS)).hits
        times.append((time.perf_counter() - started) * 1000)
        found.append([searchable(events[hit.id]) for hit in hits])
    return found, times


def model_or_report(work):
    try:
        return real_model()
    except OSError as error:
        return report(work, f"not run: {error}")


def _shares(questions, ways):
    """Yield each group's name, and the share of its questions that each way answered."""
    for name, belongs in GROUPS.items():
        asked = [(at, each["quotes"]) for at, each in enumerate(questions) if belongs(at, each)]
        yield (
            f"{name}, {len(asked)} questions",
            {
                way: mean(any(q in t for q in quotes for t in found[at]) for at, quotes in asked)
                for way, found in ways.items()
            },
        )


def measure(aura, questions):
    with closing(connect_reader(Path(aura.ok("verify", "--quick")["path"]))) as db:
        events = {event.id: event for page in View(db, personal=False).pages() for event in page}
    ways, times = {"plain BM25": by_bm25(events, questions)}, {}
    ways["words"], times["words"] = by_aura(aura, events, questions)
    if model := model_or_report("Search by meaning"):
        taken = seconds(lambda: install(aura, model, seconds=3600))
        report("Embedding the real logs, on one core at low priority", f"{taken:.0f} s")
        ways["the model"], times["the model"] = by_aura(aura, events, questions)
    for name, shares in _shares(questions, ways):
        for way in times:
            others = ", ".join(f"{each}: {shares[each]:.0%}" for each in ways if each != way)
            target = (f"{TARGETS[way]:.0%}", shares[way] >= TARGETS[way]) * name.startswith("All")
            work = f"Answer in the top ten, with {way}. {name}"
            report(work, f"{shares[way]:.0%} ({others})", *target)
    for way, each in times.items():
        measured = f"median {percentile(each, 50):.1f} ms, p95 {percentile(each, 95):.1f} ms"
        report(f"Those searches over HTTP, with {way}", measured)
    output = next(id for id, event in events.items() if kind_of(event) == "tool_result")
    taken = seconds(lambda: aura.person.call(Forget(id=output)))
    report(f"Forgetting one old result among {len(events):,} events", f"{taken:.1f} s")


def run(folder):
    work, labels = "Search the real logs", SHARED / "real/questions.jsonl"
    if not (logs := os.environ.get("AURA_REAL_LOGS")):
        return report(work, "not run: set AURA_REAL_LOGS to the folder of unpacked logs")
    if not labels.exists():
        return report(work, f"not run: {labels} is absent")
    aura, logs = Driver(folder), Path(logs).resolve()
    (aura.workspace / ".git").mkdir()
    try:
        inner = logs / "logs"
        aura.ok("session", "import", inner if inner.is_dir() else logs, "--workspace", ".")
        measure(aura, [json.loads(line) for line in labels.read_bytes().splitlines() if line])
    finally:
        aura.stop()
