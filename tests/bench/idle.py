"""What the daemon takes while it watches a host that writes nothing."""

import time

import psutil

from aura.daemon.features.capture.following import SWEEP_SECONDS
from aura.schema.hosts import HostStatus
from tests.bench.connected import connected
from tests.bench.measuring import report
from tests.features.capture.transcripts import Transcript, outputs

OLD_LOGS = 3000
QUIET_SECONDS = 30
TARGET_PERCENT = 0.5


def _cpu_seconds(process, work):
    before = sum(process.cpu_times()[:2])
    work()
    return sum(process.cpu_times()[:2]) - before


def run(folder):
    with connected(folder, OLD_LOGS) as (aura, _):
        Transcript(aura).ran("working")
        assert outputs(aura) == ["working"]
        daemon = psutil.Process(aura.status().pid)
        time.sleep(2)
        quiet = _cpu_seconds(daemon, lambda: time.sleep(QUIET_SECONDS))
        sweep = _cpu_seconds(daemon, lambda: aura.agent.call(HostStatus(look=True)))
        percent = (quiet / QUIET_SECONDS + sweep / SWEEP_SECONDS) * 100
        idle_mb = daemon.memory_info().rss / 1e6
    work = f"Idle daemon, watching {OLD_LOGS:,} logs"
    report(work, f"{idle_mb:.0f} MB")  # `search_import` compares memory after use with the peer's.
    report(
        work,
        f"{percent:.2f}% of a core, its sweeps included",
        f"{TARGET_PERCENT}%",
        percent < TARGET_PERCENT,
    )
