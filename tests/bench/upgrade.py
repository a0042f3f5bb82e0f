"""Signed memory just after an upgrade that changed every projection. `scale` calls it."""

import time

import psutil

from aura.schema.package import Package
from tests.bench.measuring import percentile, report, seconds
from tests.ledger.test_upgrading import outdate_projections, progress
from tests.soak.checks import sign
from tests.soak.looking import ask

WATCHED_SECONDS = 20


def until_memory(aura):
    def start_and_ask():
        assert "## Decisions" in aura.ok("package")["markdown"]

    aura.stop()
    return seconds(start_and_ask)


def time_upgrade(aura, to_the_end):
    outdate_projections(aura)
    started, first = time.perf_counter(), until_memory(aura)
    report("Start after an upgrade, to the first package", f"{first:.2f} s", "1 s", first <= 1)
    works = {
        "Package": lambda: aura.agent.call(Package(session="s")),
        "Now": lambda: ask(aura, "/views/now", holder="person"),
        "Inbox": lambda: ask(aura, "/views/inbox", holder="person"),
        "Record, propose and sign": lambda: sign(aura, f"key {time.time()}", "Some text"),
    }
    times = {name: [] for name in works}
    while progress(aura) and (to_the_end or time.perf_counter() < started + WATCHED_SECONDS):
        for name, work in works.items():
            times[name].append(seconds(work) * 1000)
            time.sleep(0.25)
    if to_the_end:
        cpu = sum(psutil.Process(aura.status().pid).cpu_times()[:2])
        report("The whole rebuild", f"{time.perf_counter() - started:.1f} s ({cpu:.1f} s of CPU)")
    for name, each in times.items():
        if each:
            measured = f"median {percentile(each, 50):.0f} ms, longest {max(each):.0f} ms"
            report(f"{name} during the rebuild", measured, "1 s", max(each) <= 1000)
