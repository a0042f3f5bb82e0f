"""Runs the session-log peers with an empty environment, a scratch home and no network."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from statistics import median
from typing import NamedTuple

from tests.bench.measuring import peer, report

_QUIET = {
    "DO_NOT_TRACK": "1",
    "AGENTSVIEW_TELEMETRY_ENABLED": "0",
    "AGENTSVIEW_DISABLE_UPDATE_CHECK": "1",
    "AGENTSVIEW_NO_DAEMON": "1",
    "DSH_TELEMETRY_DISABLED": "1",
}
_DSH_OFF = """session-telemetry-otel session-log-deepseek plugin-package-inventory-deepseek
session-title-llm deepseek-account llm-deepseek-account remote-access typert-gateway
web-search-deepseek web-deepseek-api web-fetch-http tool-web skill-office"""
_LOADER = """
import { readFileSync, writeFileSync } from 'node:fs'
export const inject = ['sessionPersistence']
export async function apply(ctx) {
  const results = {}
  for (const id of JSON.parse(readFileSync('sessions.json', 'utf8'))) {
    const started = performance.now()
    try {
      const handle = await ctx.sessionPersistence.open(id, 'read')
      await handle.read()
      results[id] = { seconds: (performance.now() - started) / 1000 }
    } catch (error) {
      results[id] = { refusal: String(error.message) }
    }
  }
  writeFileSync('results.json', JSON.stringify(results))
  process.exit(0)
}
"""


class Run(NamedTuple):
    seconds: float
    peak_mb: float


def can_isolate():
    unshare = sys.platform == "linux" and shutil.which("unshare")
    return bool(unshare) and subprocess.run([unshare, "-rn", "true"]).returncode == 0


def agentsview():
    return peer("agentsview", "agentsview==0.46.1") / "agentsview"


def real_logs():
    """Return the Claude Code logs under the folder that AURA_REAL_LOGS names."""
    folder = os.environ.get("AURA_REAL_LOGS")
    return sorted(Path(folder).rglob("*.jsonl")) if folder else []


def why_not_real():
    if not real_logs():
        return "not run: set AURA_REAL_LOGS to the folder of unpacked logs"
    return "" if can_isolate() else "not run: agentsview needs Linux and `unshare -rn`"


def copy_real_logs(logs, home):
    """Put logs where Claude Code would have, and return that folder."""
    (folder := home / ".claude/projects/-real").mkdir(parents=True)
    for log in logs:
        shutil.copy2(log, folder)
    os.sync()  # Otherwise the first sync of a timed program would wait for these copies.
    return folder


def compare(work, pairs, name, share):
    ours, theirs = (median(each) for each in zip(*pairs, strict=True))
    figure = f"{ours:.2f} s, {ours / theirs:.2f} of {name}'s {theirs:.2f} s"
    report(work, figure, f"{share} of the time", ours <= theirs * share)


def measured(command, **options):
    """Time a command. A small parent starts it, as a child's peak starts at its parent's."""
    watcher = (
        "import resource, subprocess, sys, time; started = time.perf_counter();"
        "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True, timeout=600);"
        "print(time.perf_counter() - started, resource.getrusage(-1).ru_maxrss)"
    )
    done = subprocess.run(
        [sys.executable, "-S", "-c", watcher, *map(str, command)], capture_output=True, **options
    )
    assert done.returncode == 0, done.stderr.decode()[-2000:]
    seconds, peak = map(float, done.stdout.split())
    return Run(seconds, peak / (1e6 if sys.platform == "darwin" else 1e3))


def isolated(command, home, **options):
    home.mkdir(parents=True, exist_ok=True)
    env = {"HOME": str(home), "PATH": os.defpath, "LANG": "C.UTF-8", **_QUIET}
    return measured(["unshare", "-rn", *command], env=env, cwd=home, **options)


def dsh_loads(home, sessions, compression="zstd"):
    """Have DSH's own loader open sessions under `home`. Return its results, and its peak memory."""
    programs = peer("dsh", "deepseek-harness-runtime-bin==0.2.1rc2")
    (binary,) = programs.parent.glob("lib/*/site-packages/*/runtime/*-runtime-*[0-9]")
    isolated([binary, "--profile", "sdk", "--dump-default-config"], home)
    plugin = home / ".dsh/profiles/sdk/node_modules/loader"
    plugin.mkdir(parents=True, exist_ok=True)
    manifest = {"name": "loader", "version": "1.0.0", "type": "module", "exports": "./index.js"}
    storage = {"root": str(home / ".dsh/sessions"), "compression": compression}
    patch = [{"id": row, "disabled": True} for row in _DSH_OFF.split()]
    patch += [{"id": "session-persistence-jsonl", "config": storage}]
    patch += [{"insert": [{"id": "loader", "name": "loader"}]}]
    files = {
        plugin / "package.json": json.dumps(manifest),
        plugin / "index.js": _LOADER,
        home / "patch.yml": json.dumps(patch),
        home / "sessions.json": json.dumps(sessions),
    }
    for path, content in files.items():
        path.write_text(content, encoding="utf-8")
    reading, writing = os.pipe()  # DSH exits when its input ends.
    try:
        run = isolated([binary, "--profile", "sdk", "--patch", "patch.yml"], home, stdin=reading)
    finally:
        os.close(reading)
        os.close(writing)
    return json.loads((home / "results.json").read_bytes()), run.peak_mb
