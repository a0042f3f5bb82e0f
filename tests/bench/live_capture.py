"""From a line reaching a host's log until it is searchable, and until an open page shows it.

With AURA_REAL_LOGS set, the conversation so far and the outputs that follow are real ones.
"""

import random
import shutil
import time
from urllib.parse import urlencode

from aura.schema.daemon import MakeSignInLink
from aura.schema.events import conversation_id
from aura.schema.search import Search
from tests.bench.connected import connected
from tests.bench.long_session import real_session
from tests.bench.measuring import percentile, prose, report
from tests.bench.session_peers import real_logs
from tests.features.capture.transcripts import Transcript, outputs
from tests.logs import Reading

OLD_LOGS = 3000
EARLIER_CALLS, EARLIER_MEGABYTES = 300, 4
LINES = 60
TARGET_MS = 100

_NOTE_WHEN_SHOWN = """word => {
    window.shown = new Promise((resolve) => document.addEventListener("aura:render", () => {
        if (document.body.textContent.includes(word)) resolve(Date.now());
    }));
}"""


def _begin(log, rng):
    """Write the conversation so far, and return outputs like those in it."""
    if real_logs():
        earlier = real_session(log.session, log.cwd, EARLIER_MEGABYTES)
        log.write(bytes(earlier))
        log._last = earlier.parent
        return rng.choices(Reading(earlier).texts("tool_result"), k=LINES)
    for _ in range(EARLIER_CALLS // 10):
        log.write(log.prompt(prose(rng, 100)))
        log.ran(*(prose(rng, 1000) for _ in range(10)))
    return [prose(rng, 1000) for _ in range(LINES)]


def _searchable(aura, log, rng, texts):
    for number, text in enumerate(texts):
        time.sleep(rng.uniform(0.05, 0.15))
        lines, started = log.command(f"needle{number}x {text}"), time.perf_counter()
        log.write(lines)
        while not aura.agent.call(Search(query=f'"needle{number}x"')).hits:
            assert time.perf_counter() - started < 10
            time.sleep(0.002)
        yield (time.perf_counter() - started) * 1000


def _shown(aura, log, rng, chromium):
    from playwright.sync_api import sync_playwright

    route = f"session?{urlencode({'id': conversation_id(log.session)})}"
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        page = playwright.chromium.launch(executable_path=chromium, args=quiet).new_page()
        page.goto(aura.person.call(MakeSignInLink(route=route)).url)
        page.wait_for_selector("#content")
        for number in range(LINES):
            page.evaluate(_NOTE_WHEN_SHOWN, f"shown{number}x")
            time.sleep(rng.uniform(0.3, 0.5))
            started_ms = time.time() * 1000
            log.write(log.prompt(f"shown{number}x"))
            late = "new Promise((_, reject) => setTimeout(reject, 10000))"
            yield page.evaluate(f"Promise.race([window.shown, {late}])") - started_ms


def _report(what, delays):
    p50, p95 = percentile(delays, 50), percentile(delays, 95)
    measured = f"{p95:.0f} ms at p95, median {p50:.0f} ms"
    work = f"Line of a {'real' if real_logs() else 'made-up'} log written until {what}"
    report(work, measured, f"{TARGET_MS} ms at p95", p95 <= TARGET_MS)


def run(folder):
    rng = random.Random(7)
    with connected(folder, OLD_LOGS) as (aura, _):
        log = Transcript(aura)
        texts = _begin(log, rng)
        assert outputs(aura)
        _report("searchable", list(_searchable(aura, log, rng, texts)))
        if chromium := next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None):
            _report("on its session's page", list(_shown(aura, log, rng, chromium)))
        else:
            report("Log line written until on the page", "skipped: no Chromium is on PATH")
