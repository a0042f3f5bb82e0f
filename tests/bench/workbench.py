"""A key's echo, Git status beside Git's own time, a large folder, a flood, and a closed panel."""

import os
import shutil
import statistics
import subprocess
import time

from aura.schema.daemon import MakeSignInLink
from aura.schema.errors import Refused
from aura.schema.git import GitStatus
from aura.schema.terminals import CloseTerminal, SwitchTerminals
from tests.bench.measuring import percentile, report, seconds
from tests.driver import Driver
from tests.features.workbench.setting import Shell, commit, git, repository

FILES = 50_000
ENTRIES = 10_000

# From the key's event until xterm.js has put its echo into the document, which takes a frame.
_TIME_ECHOES = """() => {
    window.echoes = [];
    let pressed;
    addEventListener("keydown", (event) => (pressed = event.timeStamp), true);
    const rows = document.querySelector(".xterm-rows");
    new MutationObserver(() => {
        if (rows.textContent.split("%").length - 1 > echoes.length) {
            echoes.push(performance.now() - pressed);
        }
    }).observe(rows, { childList: true, subtree: true });
}"""
_TIME_LISTING = """async () => {
    const started = performance.now();
    await (await import("/static/workbench/panel.js")).open("files?path=many");
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    return [performance.now() - started, document.querySelectorAll(".wb-entries button").length];
}"""


def _git_status(aura):
    top = repository(aura.workspace)
    for number in range(FILES):
        folder = top / ("many" if number < ENTRIES else f"src/{number % 400}")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"file{number}.py").write_bytes(b"x = %d\n" % (number % 100))
    git(top, "config", "gc.auto", "0")
    time.sleep(1.1)  # Git reads again any file that is as new as its index.
    commit(top, "Everything")
    for number in range(20):
        (top / "many" / f"file{number}.py").write_bytes(b"changed\n")
        (top / f"new{number}.py").write_bytes(b"new\n")
    git(top, "add", "many/file0.py", "new0.py")
    assert aura.person.call(GitStatus()).totals["unstaged"] == 19
    own, ours = [], []
    for _ in range(15):
        own.append(seconds(lambda: subprocess.run(["git", "status"], cwd=top, capture_output=True)))
        ours.append(seconds(lambda: aura.person.call(GitStatus())))
    own_ms, added_ms = (1000 * statistics.median(each) for each in (own, ours))
    added_ms -= own_ms
    measured = f"{added_ms:.0f} ms over Git's {own_ms:.0f} ms"
    report(f"Git status with line counts, {FILES:,} files", measured, "50 ms", added_ms <= 50)


def _flood(aura):
    shell = Shell(aura).type("yes\n").expect("y\r\ny\r\n")
    waits = [1000 * seconds(aura.status) for _ in range(500)]
    aura.person.call(CloseTerminal(id=shell.id))
    report("A request while `yes` floods a terminal", f"{percentile(waits, 95):.1f} ms at p95")


def _closed_and_listing(page):
    page.wait_for_selector("#workbench-button[aria-expanded]")
    page.wait_for_timeout(3000)
    fetched = page.evaluate("performance.getEntriesByType('resource').map((each) => each.toJSON())")
    own = [each for each in fetched if "workbench" in each["name"].split("?")[0]]
    size = sum(each["decodedBodySize"] for each in own)
    report("The closed panel", f"{len(own)} request, {size:,} bytes", "nothing", len(own) <= 1)
    page.click("#workbench-button")
    page.wait_for_selector("#wb-filter")
    times = [page.evaluate(_TIME_LISTING) for _ in range(5)]
    assert {count for _, count in times} == {ENTRIES}
    report(
        f"Open a folder of {ENTRIES:,} entries", f"{statistics.median(t for t, _ in times):.0f} ms"
    )


def _echo(page):
    page.click("#wb-tab-terminal")
    page.click("[data-act=open]")
    page.wait_for_selector(".xterm-focus")
    page.wait_for_timeout(1500)
    page.evaluate(_TIME_ECHOES)
    for _ in range(100):
        page.keyboard.press("%")
        time.sleep(0.07)
    echoes = page.evaluate("echoes")
    median = statistics.median(echoes)
    measured = f"{median:.1f} ms median, {percentile(echoes, 95):.1f} ms at p95"
    report("From a key to its echo on the page", measured, "20 ms", median <= 20)


def run(folder):
    from playwright.sync_api import sync_playwright

    aura, shell = Driver(folder), os.environ.get("SHELL")
    os.environ["SHELL"] = "/bin/sh"
    try:
        _git_status(aura)
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.goto(aura.person.call(MakeSignInLink()).url)
            _closed_and_listing(page)
            aura.person.call(SwitchTerminals(enabled=True))
            _echo(page)
        _flood(aura)
    except Refused as refusal:
        report("Terminals", f"not measured: {refusal.message}")
    finally:
        os.environ["SHELL"] = shell or "/bin/sh"
        aura.stop()
