"""Import a real team's logs beside agentsview, and sign memories while that goes on."""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from statistics import median

from aura.schema.ledger import Record
from aura.schema.memory import Remember
from aura.schema.review import Review
from tests.bench.measuring import percentile, report, seconds
from tests.bench.session_peers import (
    agentsview,
    compare,
    copy_real_logs,
    isolated,
    measured,
    real_logs,
    why_not_real,
)
from tests.driver import AURA, Driver

RUNS = 3
SIGNING_MS_MAX = 100


def _megabytes(paths):
    return sum(path.stat().st_size for path in paths) / 1e6


@contextmanager
def _new_daemon(folder):
    shutil.rmtree(folder / "aura", ignore_errors=True)
    aura = Driver(folder)
    (aura.workspace / ".git").mkdir(exist_ok=True)
    try:
        aura.status()
        yield aura
    finally:
        aura.stop()


def _import(aura, logs):
    command = [AURA, "session", "import", logs, "--workspace", aura.workspace]
    return measured(command, env=aura.env).seconds


def _beside_peer(folder, logs):
    pairs = []
    for _ in range(RUNS):
        shutil.rmtree(folder / ".agentsview", ignore_errors=True)
        theirs = isolated([agentsview(), "sync"], folder).seconds
        with _new_daemon(folder) as aura:
            pairs.append((_import(aura, logs), theirs))
    work = f"Import {_megabytes(logs.iterdir()):.0f} MB of real logs until searchable"
    compare(work, pairs, "agentsview", 0.5)
    ours = _megabytes(aura.home.ledgers.iterdir())
    theirs = _megabytes(folder.glob(".agentsview/sessions.db*"))
    figure = f"{ours:.1f} MB, {ours / theirs:.2f} of agentsview's {theirs:.1f} MB"
    report("Store that import", figure, "0.7 of the size", ours <= theirs * 0.7)
    return median(ours for ours, _ in pairs)


def _against_a_tenth(folder, logs, whole_seconds):
    by_size = sorted(logs.iterdir(), key=lambda log: log.stat().st_size)
    tenth = copy_real_logs(by_size[5::10], folder / "tenth")
    with _new_daemon(folder) as aura:
        slower = whole_seconds / _import(aura, tenth)
    larger = _megabytes(by_size) / _megabytes(tenth.iterdir())
    figure = f"{larger:.1f} times the bytes in {slower:.1f} times the time"
    report("The same against a tenth of the logs", figure, "12 for 10", slower <= larger * 1.2)


def _signing_meanwhile(folder, logs):
    times = []
    with _new_daemon(folder) as aura, ThreadPoolExecutor(1) as pool:
        source = aura.agent.call(Record(text="We agreed on these rules.")).id
        importing = pool.submit(_import, aura, logs)
        while not importing.done():
            key, text = f"rule {len(times)}", f"Keep to rule {len(times)}."
            proposal = Remember(layer="high", key=key, text=text, source=source, reason="Agreed.")
            review = Review(id=aura.agent.call(proposal).id, action="accept")
            time.sleep(0.1)  # A signature does not arrive just as a commit ends.
            times.append(seconds(lambda review=review: aura.person.call(review)) * 1000)
    p95 = percentile(times, 95)
    figure = f"p95 {p95:.0f} ms, slowest {max(times):.0f} ms; import {importing.result():.1f} s"
    report("Signing during that import", figure, f"{SIGNING_MS_MAX} ms", p95 <= SIGNING_MS_MAX)


def run(folder):
    if reason := why_not_real():
        return report("Import the real logs", reason)
    logs = copy_real_logs(real_logs(), folder)
    _against_a_tenth(folder, logs, _beside_peer(folder, logs))
    _signing_meanwhile(folder, logs)
