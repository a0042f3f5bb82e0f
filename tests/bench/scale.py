"""Each interface after a year of heavy use, and at a tenth of that.

Work that goes through every event is timed only at the smaller size, since it takes minutes at the
larger. With AURA_EVENTS set, everything is timed at that one size.
"""

import itertools
import json
import os
import random
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlencode

import psutil

from aura.daemon.hosts.claude_code.setup import ClaudeCodeSetup
from aura.schema.archive import Log, Show
from aura.schema.blame import Blame
from aura.schema.capture import ImportSession
from aura.schema.extraction import Extract
from aura.schema.ledger import ExportJsonl, Forget, ImportJsonl, Rebuild, Record, Verify
from aura.schema.memory import Remember, State, Why
from aura.schema.overview import Usage
from aura.schema.package import Package
from aura.schema.reading import Handoff, ListSessions, ShowSession
from aura.schema.review import Inbox, Review
from aura.schema.search import Search
from aura.schema.taste import CardQueue, ListTaste
from aura.schema.upkeep import Backup, Prune, Restore, Stats
from tests.bench import scale_home
from tests.bench.measuring import percentile, report, seconds
from tests.bench.scale_operations import time_everything
from tests.bench.upgrade import time_upgrade, until_memory
from tests.driver import Driver, Person
from tests.soak.looking import relay

SIZES = (100_000, 1_000_000)
TARGET_MS, BUSY_TARGET_MS, HOOK_TARGET_MS = 50, 100, 100
REST_SECONDS = 10

rng, numbers = random.Random(9), itertools.count()


def words():
    """One to six words from the text, and so mostly common ones, and now and then a rare one."""
    found = rng.choices(scale_home.sentences(rng, 3).replace('"', "").split(), k=rng.randint(1, 6))
    return " ".join([*found[1:], f"run{rng.randrange(500)}x2"] if rng.random() < 0.2 else found)


def row(name, work, target=None, runs=40):
    work()
    p95 = percentile([seconds(work) for _ in range(runs)], 95) * 1000
    report(name, f"{p95:.1f} ms p95", target and f"{target} ms" or "", target and p95 <= target)


def proposal(source):
    text = f"{scale_home.sentences(rng, 2)} {next(numbers)}"
    return Remember(
        layer="high", key=f"new {next(numbers):05}", text=text, source=source, reason="r"
    )


def over_http(aura, source):
    call = aura.agent.call
    row("HTTP search", lambda: call(Search(query=words())), TARGET_MS, runs=300)
    filters = ({"failed": True}, {"kind": "prompt"}, {"tool": "Bash"}, {"until": "200d"})
    row(
        "HTTP search, filtered",
        lambda: call(Search(query=words(), **rng.choice(filters))),
        TARGET_MS,
        300,
    )
    row("HTTP package", lambda: call(Package()), TARGET_MS)
    row("HTTP package with a task", lambda: call(Package(task=words())), TARGET_MS, runs=300)
    others = {
        "record": lambda: Record(text=words()),
        "show": lambda: Show(id=source),
        "log": lambda: Log(type="memory"),
        "log of one actor": lambda: Log(actor="aura"),
        "inbox": Inbox,
        "state, all of it": State,
        "state as of a time": lambda: State(as_of="1m", limit=50),
        "why": lambda: Why(key="topic 0005"),
        "taste_list": ListTaste,
        "card_queue": CardQueue,
    }
    for name, request in others.items():
        row(f"HTTP {name}", lambda request=request: call(request()), runs=20)
    ids = []
    for name, cited in (
        ("an id", source),
        ("a call id", "call_100003"),
        ("a quotation", "请检查数据库迁移"),
    ):
        row(
            f"HTTP remember, citing {name}",
            lambda c=cited: ids.append(call(proposal(c)).id),
            runs=10,
        )
    row("HTTP review", lambda: aura.person.call(Review(id=ids.pop(), action="accept")), runs=30)


def history(aura, conversation):
    call = aura.person.call
    for name, request in {"extract": Extract(), "usage": Usage()}.items():
        report(f"HTTP {name}, a daemon's first", f"{seconds(lambda r=request: call(r)):.2f} s")
    assert call(Blame(target="HEAD")).conversations
    requests = {
        "extract": (Extract(), 5),
        "usage": (Usage(), 10),
        "handoff": (Handoff(), 20),
        "session list": (ListSessions(), 20),
        "session list, by a title that none has": (ListSessions(title="zebra"), 5),
        "session list, by a file that one changed": (ListSessions(file=scale_home.COMMITTED), 1),
        "session show": (ShowSession(conversation=conversation), 20),
        "blame of a commit": (Blame(target="HEAD"), 10),
        "blame of a line": (Blame(target=f"{scale_home.COMMITTED}:50"), 10),
    }
    for name, (request, runs) in requests.items():
        row(f"HTTP {name}", lambda request=request: call(request), runs=runs)


def hooks(aura):
    command = ClaudeCodeSetup(aura.home, str(aura.user_home / ".claude")).installed_hook()

    def hook(event):
        payload = {"hook_event_name": event, "session_id": "s", "cwd": str(aura.workspace)}
        given = json.dumps(payload | {"prompt": scale_home.sentences(rng, 3)}).encode()
        output = subprocess.check_output(command, shell=True, input=given, env=aura.env)
        assert b"additionalContext" in output or (event == "UserPromptSubmit" and not output)

    for event in ("SessionStart", "UserPromptSubmit"):
        row(f"{event} hook, whole process", lambda event=event: hook(event), HOOK_TARGET_MS)


def pages(aura, conversation, source):
    token = json.loads(aura.home.credentials.read_bytes())["person"]
    plain = ("now", "inbox", "taste", "history", "archive", "sessions", "told", "home")
    shown = {name: {} for name in plain}
    shown |= {
        "session": {"id": conversation},
        "event": {"id": source},
        "search": {"q": "socket error"},
    }
    with closing(HTTPConnection("127.0.0.1", aura.status().port)) as http:

        def get(name):
            query = urlencode({"workspace": aura.workspace, **shown[name]})
            http.request(
                "GET", f"/views/{name}?{query}", headers={"Authorization": f"Bearer {token}"}
            )
            html = http.getresponse().read().decode()
            assert 'id="content"' in html and "This cannot be shown" not in html, name
            return html

        while "Verifying" in get("now"):
            time.sleep(0.5)
        for name in shown:
            row(f"Page {name}", lambda name=name: get(name), TARGET_MS, runs=30)


def over_mcp(aura):
    with relay(aura) as ask:

        def call(tool, **arguments):
            assert not ask("tools/call", name=f"aura_{tool}", arguments=arguments).get("isError")

        row("MCP search", lambda: call("search", query=words()), TARGET_MS, runs=100)
        row("MCP package", lambda: call("package"), TARGET_MS)
        row("MCP package with a task", lambda: call("package", task=words()), TARGET_MS, runs=100)


def while_busy(aura, name, request, source):
    """Time signing and searching during one slow operation."""
    signs, searches = [], []
    with ThreadPoolExecutor(1) as pool, Person(aura.workspace, home=aura.home.root) as other:
        slow = pool.submit(seconds, lambda: other.call(request))
        while not slow.done():
            review = Review(id=aura.agent.call(proposal(source)).id, action="accept")
            signs.append(seconds(lambda review=review: aura.person.call(review)))
            searches += [seconds(lambda: aura.agent.call(Search(query=words()))) for _ in range(3)]
            time.sleep(0.25)
    sign, search = (percentile(each, 95) * 1000 for each in (signs, searches))
    measured = f"takes {slow.result():.1f} s; signing {sign:.0f} ms, search {search:.0f} ms p95"
    report(f"During {name}", measured, f"{BUSY_TARGET_MS} ms", max(sign, search) <= BUSY_TARGET_MS)


def memory_row(aura, when):
    megabytes = psutil.Process(aura.status().pid).memory_info().rss / 1e6
    report(f"Daemon's memory {when}", f"{megabytes:.0f} MB", "250 MB", megabytes <= 250)


def slow_work(aura, folder, source):
    log = scale_home.write_log(folder, aura.workspace, 1, 99_999, events=40_000)
    while_busy(aura, "an import", ImportSession(path=str(log)), source)
    while_busy(aura, "a backup", Backup(path=str(folder / "backup")), source)
    while_busy(
        aura, "forgetting one event", Forget(id=aura.agent.call(Record(text="gone")).id), source
    )


def whole_ledger(aura, folder, source):
    """Time the work that goes through every event."""
    while_busy(aura, "a full verify", Verify(), source)
    while_busy(aura, "a rebuild", Rebuild(), source)
    while_busy(aura, "an export", ExportJsonl(path=str(folder / "ledger.jsonl")), source)
    started, pruned = time.perf_counter(), aura.person.call(Prune(before="270d"))
    sizes = f"{pruned.bytes_before / 1e6:.0f} MB to {pruned.bytes_after / 1e6:.0f} MB"
    report(f"prune {pruned.erased:,} outputs", f"{time.perf_counter() - started:.1f} s; {sizes}")
    (folder / "empty/.git").mkdir(parents=True)
    lines, empty = str(folder / "ledger.jsonl"), str(folder / "empty")
    for name, request in {
        "restore": Restore(path=str(folder / "backup")),
        "import jsonl": ImportJsonl(path=lines, workspace=empty),
    }.items():
        report(name, f"{seconds(lambda request=request: aura.person.call(request)):.0f} s")


def measure(aura, folder, is_thorough):
    start = statistics.median(until_memory(aura) for _ in range(3))
    report("Start, to the first package", f"{start:.2f} s", "1 s", start <= 1)
    (hit, *_) = aura.agent.call(Search(query="run1x1")).hits
    conversation = aura.agent.call(Show(id=hit.id)).event.conversation
    over_http(aura, hit.id)
    history(aura, conversation)
    hooks(aura)
    pages(aura, conversation, hit.id)
    over_mcp(aura)
    for root in aura.workspace.parent.glob("other*"):
        aura.agent.call(Search(query="socket", workspace=str(root)))
    memory_row(aura, "with every workspace open")
    time_everything(aura, rounds=1)
    slow_work(aura, folder, hit.id)
    if is_thorough:
        whole_ledger(aura, folder, hit.id)
    memory_row(aura, "straight after all of that")
    time.sleep(REST_SECONDS)
    memory_row(aura, f"{REST_SECONDS} s later")
    time_upgrade(aura, to_the_end=is_thorough)


def run(folder):
    asked = os.environ.get("AURA_EVENTS")
    sizes = [int(asked)] if asked else SIZES
    for events in sizes:
        (here := folder / str(events)).mkdir()
        aura = Driver(here)
        try:
            took = seconds(lambda aura=aura, events=events: scale_home.build(aura, events))
            held = aura.agent.call(Stats())
            built = f"{held.bytes / 1e6:.0f} MB, built in {took:.0f} s"
            report(f"**{held.events:,} events**", built)
            measure(aura, here, is_thorough=events == sizes[0])
        finally:
            aura.stop()
