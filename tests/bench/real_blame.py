"""`aura blame` on a real team's commits, against the conversations that their Git hooks recorded.

AURA_REAL_LOGS names the folder of unpacked logs, with its commits.json, and AURA_REAL_REPOSITORY
a copy of the repository. A commit is right if the first conversation named is a recorded one.
"""

import json
import os
import subprocess
import time
from pathlib import Path

from aura.schema.blame import Blame
from tests.bench.measuring import percentile, report
from tests.driver import Driver

RIGHT_MIN, WRONG_MAX = 0.8, 0.1
# The commits are sorted by id. Thresholds were chosen on those at even places, counted from 0.
GROUPS = {
    "All": slice(None),
    "Half used to choose thresholds": slice(0, None, 2),
    "Other half": slice(1, None, 2),
}


def measure(aura, labels):
    verdicts, times = [], []
    for commit, sessions in sorted(labels.items()):
        started = time.perf_counter()
        named = aura.agent.call(Blame(target=commit)).conversations
        times.append((time.perf_counter() - started) * 1000)
        verdicts.append(named[0].session in sessions if named else None)
    for name, part in GROUPS.items():
        some = verdicts[part]
        right, wrong = (some.count(each) / len(some) for each in (True, False))
        target = f"{RIGHT_MIN:.0%} right, at most {WRONG_MAX:.0%} wrong"
        measured = f"{right:.1%} right, {wrong:.1%} wrong, {1 - right - wrong:.1%} without evidence"
        is_met = right >= RIGHT_MIN and wrong <= WRONG_MAX
        report(f"Blame. {name}, {len(some)} commits", measured, target, is_met)
    measured = f"median {percentile(times, 50):.0f} ms, p95 {percentile(times, 95):.0f} ms"
    report("Those answers over HTTP", measured)


def run(folder):
    logs, repository = map(os.environ.get, ("AURA_REAL_LOGS", "AURA_REAL_REPOSITORY"))
    if not (logs and repository):
        return report("Blame real commits", "not run: set AURA_REAL_LOGS and AURA_REAL_REPOSITORY")
    aura, logs = Driver(folder), Path(logs).resolve()
    logs = logs if (logs / "logs").is_dir() else logs.parent
    clone = ["git", "clone", "--quiet", "--shared", "--no-checkout", repository, aura.workspace]
    subprocess.run(clone, check=True)
    try:
        aura.ok("session", "import", logs / "logs", "--workspace", ".")
        measure(aura, json.loads((logs / "commits.json").read_bytes()))
    finally:
        aura.stop()
