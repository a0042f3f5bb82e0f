"""How much ordinary code masking changes, and how fast it is.

The corpus is Python's library, the installed packages, and each folder that AURA_BENCH_CODE lists
(separated as in PATH). To compare two versions, run this with each one's interpreter and the same
folders. AURA_BENCH_SHOW names a file that gets every changed line.
"""

import os
import sysconfig
import time
from pathlib import Path

from aura.daemon.ledger.redact import mask
from tests.bench.measuring import report

SUFFIXES = {".py", ".pyi", ".js", ".mjs", ".cjs", ".ts", ".go", ".rs", ".c", ".h", ".rb", ".sh"}
CHANGED_PER_MILLION_MAX = 76
# Text that makes a careless rule read the same characters again and again.
REPEATED = (
    *("password=", "token: ", 'secret="', "a://b:", "eyJ", "sk-", "value: ", "mysql ", "key,"),
    *("-----BEGIN PRIVATE KEY-----", "pass\\n", "\x1b[0mkey", "a,password\n", "cookie: a=", "a"),
)


def sources():
    listed = os.environ.get("AURA_BENCH_CODE", "").split(os.pathsep)
    folders = [sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), *filter(None, listed)]
    paths = {path for folder in folders for path in Path(folder).rglob("*")}
    for path in sorted(paths):
        if path.suffix in SUFFIXES and path.is_file():
            yield path.read_text(encoding="utf-8", errors="replace")


def processor_seconds(text):
    started = time.process_time()
    mask(text)
    return time.process_time() - started


def run(folder):
    lines, changed = 0, []
    for text in sources():
        lines += text.count("\n")
        if (safe := mask(text)) != text:
            kept = set(safe.split("\n"))
            changed += [line for line in text.split("\n") if line not in kept]
    if shown := os.environ.get("AURA_BENCH_SHOW"):
        Path(shown).write_text("\n".join(changed), encoding="utf-8")
    rate = len(changed) * 1e6 / lines
    measured = f"{len(changed):,} of {lines:,}, {rate:.0f} a million"
    met = rate <= CHANGED_PER_MILLION_MAX
    report("Lines of code changed", measured, f"{CHANGED_PER_MILLION_MAX} a million", met)
    times = {
        unit: [processor_seconds(unit * (size // len(unit))) for size in (50_000, 400_000)]
        for unit in REPEATED
    }
    growth = max(long / max(short, 0.005) for short, long in times.values())
    slowest = max(long for _, long in times.values())
    measured = f"{growth:.1f} times the time, at worst {slowest:.1f} s for 400 KB"
    report("Eight times the repeated text", measured, "12 times", growth <= 12)
