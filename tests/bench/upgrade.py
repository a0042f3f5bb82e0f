"""Signed memory just after an upgrade that changed every projection. AURA_EVENTS sets the size."""

import os
import time

import psutil

from aura.schema.ledger import Forget, Record
from aura.schema.package import Package
from tests.bench import scale_home
from tests.bench.measuring import percentile, report, seconds
from tests.driver import Driver
from tests.ledger.test_upgrading import outdate_projections, progress
from tests.soak.checks import sign
from tests.soak.looking import ask

EVENTS = int(os.environ.get("AURA_EVENTS", "1000000"))


def _until_memory(aura):
    def start_and_ask():
        assert "## Decisions" in aura.ok("package")["markdown"]

    return seconds(start_and_ask)


def measure(aura):
    aura.stop()
    usual = _until_memory(aura)
    outdate_projections(aura)
    started, first = time.perf_counter(), _until_memory(aura)
    measured = f"{first:.2f} s (with no upgrade: {usual:.2f} s)"
    report("`aura package`, starting the daemon after an upgrade", measured, "1 s", first <= 1)
    works = {
        "Package": lambda: aura.agent.call(Package(session="s")),
        "Now": lambda: ask(aura, "/views/now", holder="person"),
        "Inbox": lambda: ask(aura, "/views/inbox", holder="person"),
        "Record, propose and sign": lambda: sign(aura, f"key {time.time()}", "Some text"),
    }
    times = {name: [] for name in works}
    while progress(aura):
        for name, work in works.items():
            times[name].append(seconds(work) * 1000)
            time.sleep(0.25)
    cpu = sum(psutil.Process(aura.status().pid).cpu_times()[:2])
    report("The whole rebuild", f"{time.perf_counter() - started:.1f} s ({cpu:.1f} s of CPU)")
    for name, each in times.items():
        measured = f"median {percentile(each, 50):.0f} ms, longest {max(each):.0f} ms"
        report(f"{name} during the rebuild", measured, "1 s", max(each) <= 1000)
    forget = Forget(id=aura.agent.call(Record(text="Something to forget")).id)
    report("Forgetting one event", f"{seconds(lambda: aura.person.call(forget)):.1f} s")


def run(folder):
    aura = Driver(folder)
    try:
        scale_home.build(aura, EVENTS)
        print(f"{EVENTS:,} events")
        measure(aura)
    finally:
        aura.stop()
