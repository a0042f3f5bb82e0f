"""Import, validate and replay beside their peers, and the opening of a long session's page."""

import random
import shutil
import time
from statistics import median

from aura.schema.daemon import MakeSignInLink
from tests.bench.long_session import long_session
from tests.bench.measuring import peer, prose, report
from tests.bench.session_peers import can_isolate, dsh_loads, isolated, measured
from tests.driver import AURA, Driver
from tests.logs import Dsh, framed

RUNS = 3


def _turn(log, rng, text):
    def words(size):
        start = rng.randrange(len(text) - size)
        return text[start : start + size]

    log.prompt(words(150))
    for _ in range(11):
        thought = {"type": "reasoning", "text": words(120)}
        chunks = [{"type": "block-start"}, {"type": "block-end", "block": thought}] * 2
        stream = [{"type": "chunk", "time": log.now_ms, "chunk": chunk} for chunk in chunks]
        id = log.start_tool("bash", {"command": words(40)}, thought, stream=stream)
        log.end_tool(id, words(300) + "\n[exit code: 1]" * (rng.random() < 0.2))
    log.reply(words(300))


def long_dsh_log(path, megabytes):
    rng, log, size = random.Random(7), Dsh("long"), 0
    text = prose(rng, 1_000_000)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        while size < megabytes * 1e6:
            _turn(log, rng, text)
            frames, log.records = list(log.frames()), []
            size += sum(map(len, frames))
            file.write(framed(*frames))
    return path


def _compare(work, pairs, name, share):
    ours, theirs = (median(each) for each in zip(*pairs, strict=True))
    figure = f"{ours:.2f} s, {ours / theirs:.2f} of {name}'s {theirs:.2f} s"
    report(work, figure, f"{share} of the time", ours <= theirs * share)


def _megabytes(folder, pattern):
    return sum(path.stat().st_size for path in folder.glob(pattern)) / 1e6


def _import(folder, driver, log):
    agentsview, pairs = peer("agentsview", "agentsview==0.46.1") / "agentsview", []
    driver.status()
    for number in range(RUNS):
        driver.workspace = folder / f"import-{number}"
        (driver.workspace / ".git").mkdir(parents=True)
        command = [AURA, "session", "import", log, "--workspace", driver.workspace]
        shutil.rmtree(folder / ".agentsview", ignore_errors=True)
        theirs = isolated([agentsview, "sync"], folder)
        pairs.append((measured(command, env=driver.env).seconds, theirs.seconds))
    _compare("Import a 20 MB Claude Code log until searchable", pairs, "agentsview", 0.5)
    driver.stop()
    ours = _megabytes(driver.home.ledgers, "import-0-*")
    theirs = _megabytes(folder, ".agentsview/sessions.db*")
    figure = f"{ours:.1f} MB, {ours / theirs:.2f} of agentsview's {theirs:.1f} MB"
    report("Store that import", figure, "0.75 of the size", ours <= theirs * 0.75)


def _replay(folder, log):
    name = "claude-code-transcripts"
    theirs = [peer(name, f"{name}==0.6") / name, "json", log, "-o", folder / "pages"]
    ours = [AURA, "session", "replay", log, "-o", folder / "replay.html"]
    pairs = [[isolated(each, folder).seconds for each in (ours, theirs)] for _ in range(RUNS)]
    _compare("Replay the 20 MB log to HTML", pairs, name, 0.25)


def _validate(folder):
    path = folder / ".dsh/sessions/--srv-shop--/long/session.v4.jsonl.zstd"
    command, pairs = [AURA, "session", "validate", long_dsh_log(path, 80)], []
    for _ in range(RUNS):
        ours, (results, their_peak) = isolated(command, folder), dsh_loads(folder, ["long"])
        pairs.append((ours.seconds, results["long"]["seconds"]))
    _compare("Validate an 80 MB DSH log", pairs, "DSH", 0.5)
    figure = f"{ours.peak_mb:.0f} MB; DSH {their_peak:.0f} MB"
    report("Its peak memory", figure, "100 MB", ours.peak_mb < 100)
    long_dsh_log(path, 800)
    report("The same at 800 MB", f"{isolated(command, folder).peak_mb:.0f} MB", "flat")


def _open(folder, driver, log):
    from playwright.sync_api import sync_playwright

    def seconds(page, url):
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
            taken = median(seconds(page, url) for _ in range(RUNS))
            report(f"Open the 4,000-call session, {name}", f"{taken:.2f} s", "1 s", taken < 1)


def run(folder):
    if not can_isolate():
        return report("Session logs", "not run: the peers need Linux and `unshare -rn`")
    driver, log = Driver(folder), long_session(folder / ".claude/projects/-srv-shop")
    try:
        _import(folder, driver, log)
        _replay(folder, log)
        _open(folder, driver, log)
    finally:
        driver.stop()
    _validate(folder)
