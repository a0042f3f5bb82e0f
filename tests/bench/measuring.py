"""What the benchmarks share: seeded text, timing, peers and the rows that they print."""

import itertools
import os
import random
import statistics
import subprocess
import sys
import time
from pathlib import Path

import psutil

_SYLLABLES = [consonant + vowel for consonant in "bcdfghklmnprstvw" for vowel in "aeiou"]
_words = random.Random(11)
VOCABULARY = list(
    dict.fromkeys("".join(_words.choices(_SYLLABLES, k=_words.randint(2, 4))) for _ in range(9000))
)
_ZIPF = list(itertools.accumulate(1 / rank for rank in range(1, len(VOCABULARY) + 1)))


def prose(rng, size):
    """Return about `size` bytes of words whose frequencies fall off as a language's do."""
    return " ".join(rng.choices(VOCABULARY, cum_weights=_ZIPF, k=size // 5 + 1))[:size]


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def median_seconds(work, runs=5):
    return statistics.median(seconds(work) for _ in range(runs))


def percentile(values, rank):
    return sorted(values)[min(len(values) - 1, len(values) * rank // 100)]


def peer(name, *requirements):
    """Install a peer from PyPI into an environment of its own, and return its programs' folder."""
    folder = Path(".cache/peers", name).resolve()
    programs = folder / ("Scripts" if os.name == "nt" else "bin")
    if not (folder / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run(
            [programs / "python", "-m", "pip", "install", "-q", *requirements], check=True
        )
        (folder / "ready").touch()
    return programs


def report(work, measured, target="", met=None):
    verdict = {True: "met", False: "MISSED", None: ""}[met]
    load = f"load {psutil.getloadavg()[0]:.1f}"
    print(f"| {work} | {measured} | {target} | {verdict} | {load} |", flush=True)
