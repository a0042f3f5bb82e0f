"""Times every operation, tool, command and page on the home of a driver. `scale` calls it."""

import json
import random
import re
import statistics
import time
from collections import defaultdict
from contextlib import contextmanager
from types import SimpleNamespace

from msgspec import convert, to_builtins

from aura.daemon.app import APP
from aura.daemon.features.workbench.pages import PANES
from aura.schema.catalog import operations
from aura.schema.operations import Reply
from tests import reference
from tests.bench import scale_home
from tests.bench.measuring import report
from tests.soak.command_tour import CommandTour
from tests.soak.looking import ask, panes, relay, views
from tests.soak.whole_tour import WholeTour

LISTED_OVER_MS = 50
REFUSED = r'This cannot be shown|class="empty" role="alert"'

_WHOLE_HOME = "takes the whole home, and is timed in scale.py"
_MODEL = "needs a model, and is timed in real_search.py"
_NO_DAEMON = "does not call the daemon"
UNTIMED = {
    "HTTP": {
        "backup": _WHOLE_HOME,
        "restore": _WHOLE_HOME,
        "ledger": "opens a browser",
        "stop": "stops the daemon",
        **dict.fromkeys(("model_install", "model_remove"), _MODEL),
    },
    "MCP": {"ledger": "opens a browser"},
    "CLI": {
        "backup": _WHOLE_HOME,
        "restore": _WHOLE_HOME,
        "daemon restart": "stops the daemon",
        "daemon stop": "stops the daemon",
        "demo": "has a home of its own",
        "hook": "is timed in hook.py",
        "mcp": "is timed in mcp_start.py",
        **dict.fromkeys(("model install", "model remove"), _MODEL),
        **dict.fromkeys(("daemon logs", "plan check"), _NO_DAEMON),
        **dict.fromkeys(("session replay", "session validate"), _NO_DAEMON),
    },
    "Page": {},
}


def everything():
    """Return, for each interface, the feature of each thing that it offers."""
    http = {name: kind.__module__.rpartition(".")[2] for name, kind in operations().items()}
    commands = [name for name, _ in reference.commands()]
    return {
        "HTTP": http,
        "MCP": {name: http[name] for name in http if operations()[name].operation.toolset},
        "CLI": {name: name.split()[0] if " " in name else "ungrouped" for name in commands},
        "Page": {name: page.under or name for name, page in APP.pages.items()}
        | {f"workbench/{name}": "workbench" for name in PANES},
    }


class Timings:
    """A thing's figure is its slowest use in a round, and the median of that over the rounds."""

    def __init__(self):
        self.round = 0
        self._ms = defaultdict(lambda: defaultdict(lambda: defaultdict(float)))

    @contextmanager
    def timing(self, interface, name):
        started = time.perf_counter()
        yield
        rounds = self._ms[interface][name]
        rounds[self.round] = max(rounds[self.round], (time.perf_counter() - started) * 1000)

    def of(self, interface):
        return {name: statistics.median(ms.values()) for name, ms in self._ms[interface].items()}


class _OverHttp(WholeTour):
    def __init__(self, aura, say, timings):
        super().__init__(aura, say)
        self.timings = timings

    def send(self, client, request):
        with self.timings.timing("HTTP", request.operation.name):
            return client.call(request)


class _OverMcp(WholeTour):
    def __init__(self, aura, say, timings, mcp):
        super().__init__(aura, say)
        self.timings, self.mcp = timings, mcp

    def send(self, client, request):
        operation = request.operation
        if operation.slow and not operation.toolset:
            return None  # The tour can do without it.
        if client is self.aura.person or not operation.toolset:
            return client.call(request)
        arguments = to_builtins(request)
        with self.timings.timing("MCP", operation.name):
            result = self.mcp("tools/call", name=f"aura_{operation.name}", arguments=arguments)
        text = result["content"][0]["text"]
        assert not result.get("isError"), (request, text)
        if operation.reply.for_model is Reply.for_model:
            return convert(json.loads(text), operation.reply)
        # The rest answer in prose, from which the tour needs only an id.
        return SimpleNamespace(id=next(iter(re.findall(r"\b[0-9a-f]{24}\b", text)), None))


def _commands(aura, say, timings):
    def run(name, arguments):
        with timings.timing("CLI", name):
            return aura.ok(*name.split(), *arguments, terminal=True)

    CommandTour(aura, say, run).take()


def _pages(aura, timings, rounds):
    while "Verifying" in ask(aura, "/views/now", holder="person")[1]:
        time.sleep(0.5)
    drawn = {f"/views/{at}": html for at, html in views(aura, "person", one_of_each=True).items()}
    drawn |= {f"/workbench/{at}": html for at, html in panes(aura, one_of_each=True).items()}
    paths = [path for path, html in drawn.items() if not re.search(REFUSED, html)]
    # A script asks for this one, and no link leads there.
    paths.append("/workbench/calls?path=notes.txt")
    for timings.round in range(rounds):
        for path in paths:
            with timings.timing("Page", path.partition("?")[0].removeprefix("/views").strip("/")):
                assert ask(aura, path, holder="person")[0] == 200, path


def _listed(ms, names):
    return ", ".join(f"{name} {ms[name]:.0f}" for name in sorted(names, key=ms.get, reverse=True))


def _report(interface, features, ms):
    slowest = {features[name]: name for name in sorted(ms, key=ms.get)}
    report(f"{interface}, the slowest of each feature, in ms", _listed(ms, slowest.values()))
    # A command's process takes longer than that to start, so it is held against the quickest.
    limit = LISTED_OVER_MS + (min(ms.values()) if interface == "CLI" else 0)
    over = [name for name in ms if ms[name] > limit]
    timed = f"{len(ms)} timed, median {statistics.median(ms.values()):.0f} ms"
    report(f"{interface}: {timed}; over {limit:.0f} ms", _listed(ms, over) or "none")


def time_everything(aura, rounds=3, command_rounds=1):
    """Print rows, and return the milliseconds by interface and name. It adds to the workspace."""
    rng, timings = random.Random(), Timings()

    def say():
        words = re.findall(r"[A-Za-z]{3,}", scale_home.sentences(rng, 3))[:5]
        return " ".join([*words, f"n{rng.randrange(10**9)}"])

    with relay(aura) as mcp:
        for timings.round in range(rounds):
            _OverHttp(aura, say, timings).take()
            _OverMcp(aura, say, timings, mcp).take()
    _pages(aura, timings, rounds)
    for timings.round in range(command_rounds):
        _commands(aura, say, timings)
    offered = everything()
    for interface, features in offered.items():
        _report(interface, features, timings.of(interface))
    amiss = [
        f"{interface} {name}"
        for interface, features in offered.items()
        for name in features.keys() ^ timings.of(interface).keys() ^ UNTIMED[interface].keys()
    ]
    assert not amiss, f"Either time each of {sorted(amiss)}, or name it in UNTIMED"
    return {interface: timings.of(interface) for interface in offered}
