"""Validate and replay beside their peers, import one huge log, and open a long session's page."""

import re
import shutil
import time
from functools import partial
from pathlib import Path
from statistics import median

import psutil

from aura.schema.capture import ImportSession
from aura.schema.daemon import MakeSignInLink
from tests.bench import long_dsh
from tests.bench.long_session import long_session, real_session
from tests.bench.measuring import peer, report, seconds
from tests.bench.session_peers import can_isolate, compare, dsh_loads, isolated, real_logs
from tests.driver import AURA, SHARED, Driver
from tests.logs import some_uuid

RUNS = 5
RECORDED = SHARED / "logs/dsh/recorded/v4-tools.jsonl.zstd"
SCROLL = """async () => {
  const frame = () => new Promise(requestAnimationFrame), first = await frame();
  let last;
  for (let n = 0; n < 180; n++) {
    scrollBy(0, 150);
    last = await frame();
  }
  return 180 * 1000 / (last - first);
}"""


def _replay(folder, log, kind):
    name = "claude-code-transcripts"
    theirs = [peer(name, f"{name}==0.6") / name, "json", log, "-o", folder / "pages"]
    ours = [AURA, "session", "replay", log, "-o", folder / "replay.html"]
    pairs = [[isolated(each, folder).seconds for each in (ours, theirs)] for _ in range(RUNS)]
    compare(f"Replay 20 MB of {kind} log to HTML", pairs, name, 0.25)


def _validate(folder):
    path = folder / ".dsh/sessions/--srv-shop--/long/session.v4.jsonl.zstd"
    command, logs = [AURA, "session", "validate", path], {"short events": long_dsh.made_up}
    if RECORDED.exists():
        logs["a recorded turn, repeated"] = partial(long_dsh.repeated, recorded=RECORDED)
    for name, write in logs.items():
        write(path, 80)
        pairs = []
        for _ in range(RUNS):
            ours, (results, their_peak) = isolated(command, folder), dsh_loads(folder, ["long"])
            pairs.append((ours.seconds, results["long"]["seconds"]))
        compare(f"Validate an 80 MB DSH log of {name}", pairs, "DSH", 0.5)
        figure = f"{ours.peak_mb:.0f} MB; DSH {their_peak:.0f} MB"
        report("Its peak memory", figure, "100 MB", ours.peak_mb < 100)
    long_dsh.made_up(path, 800)
    report("The same at 800 MB", f"{isolated(command, folder).peak_mb:.0f} MB", "flat")


def _import_memory(folder, driver):
    times = []
    for megabytes in (80, 800):
        log = long_dsh.made_up(folder / "long.jsonl.zstd", megabytes)
        driver.stop()
        driver.workspace = folder / f"long-{megabytes}"
        (driver.workspace / ".git").mkdir(parents=True)
        daemon = psutil.Process(driver.status().pid)
        times.append(seconds(lambda log=log: driver.agent.call(ImportSession(path=str(log)))))
        peaks = " and ".join(f"{_peak_mb(each):.0f}" for each in (daemon, *daemon.children()))
        figure = f"{times[-1]:.1f} s; the daemon and its worker peak at {peaks} MB"
        report(f"Import {megabytes} MB of DSH", figure)
    ratio = times[1] / times[0]
    report("Ten times that log", f"{ratio:.1f} times the time", "12", ratio <= 12)


def _peak_mb(process):
    status = Path(f"/proc/{process.pid}/status").read_text(encoding="utf-8")
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1e3


def _open(folder, driver, log):
    from playwright.sync_api import sync_playwright

    def opening(page, url):
        page.goto("about:blank")
        started = time.perf_counter()
        page.goto(url())
        page.wait_for_function("document.querySelectorAll('.turn').length > 100")
        page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
        return time.perf_counter() - started

    link = MakeSignInLink(route=f"session?id={log.stem}", workspace=str(driver.workspace))
    urls = {
        "live": lambda: driver.person.call(link).url,
        "replayed": (folder / "replay.html").as_uri,
    }
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = chromium.new_page(bypass_csp=True)
        for name, url in urls.items():
            taken = median(opening(page, url) for _ in range(RUNS))
            report(f"Open the 4,000-call session, {name}", f"{taken:.2f} s", "1 s", taken < 1)
            report(f"Scroll it, {name}", f"{page.evaluate(SCROLL):.0f} frames a second")


def run(folder):
    if not can_isolate():
        return report("Session logs", "not run: the peers need Linux and `unshare -rn`")
    driver, log = Driver(folder), long_session(folder / ".claude/projects/-srv-shop")
    try:
        (driver.workspace / ".git").mkdir()
        driver.agent.call(ImportSession(path=str(log)))
        if real_logs():
            real = real_session(some_uuid("real"), "/srv/shop", 20).save(folder / "real.jsonl")
            _replay(folder, real, "real")
        _replay(folder, log, "made-up")
        _open(folder, driver, log)
        _import_memory(folder, driver)
    finally:
        driver.stop()
    _validate(folder)
