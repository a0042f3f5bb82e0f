"""Maps of 31, 200 and 1,000 nodes, a 30-node plan and its run, and an overview of 50 maps."""

import http.client
import random
import shutil
import statistics
from collections import defaultdict
from contextlib import closing
from functools import partial
from urllib.parse import urlencode

from msgspec import json

from aura.schema import maps, plans, projects, runs
from aura.schema.daemon import MakeSignInLink
from aura.schema.ledger import Record
from aura.schema.review import Inbox
from aura.schema.toolsets import SwitchToolset
from tests.bench.measuring import prose, report, seconds
from tests.driver import Driver
from tests.features.maps.building import edge, plan_request, step

OPERATION_MS, PAGE_MS = 20, 100
ROUNDS = 11

# From asking for a page until the frame after it is drawn.
OPEN = """async (route) => {
  const drawn = () =>
    new Promise((done) => document.addEventListener("aura:render", done, { once: true }));
  location.hash = "#/taste";
  await drawn();
  await new Promise((done) => setTimeout(done, 50));
  const started = performance.now();
  location.hash = route;
  await drawn();
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return performance.now() - started;
}"""
PAN = """async () => {
  document.querySelector("[data-command=expand]").click();
  const frame = () => new Promise(requestAnimationFrame), times = [];
  for (let n = 0, last = await frame(); n < 90; n++) {
    const wheel = new WheelEvent("wheel", { deltaY: 40, cancelable: true });
    document.querySelector(".map-stage").dispatchEvent(wheel);
    times.push(-last + (last = await frame()));
  }
  return times;
}"""


class Timer:
    """Times each kind of work, and reports the one whose median is slowest."""

    def __init__(self, aura):
        self.aura, self.times = aura, defaultdict(list)

    def call(self, client, request, detail=""):
        replies = []
        taken = seconds(lambda: replies.append(client.call(request)))
        self.times[f"{request.operation.name} {detail}".strip()].append(taken * 1000)
        return replies[0]

    def report(self, work, target):
        medians = {name: statistics.median(times) for name, times in self.times.items()}
        name = max(medians, key=medians.get)
        others = [ms for each, ms in medians.items() if each != name]
        rest = (
            f"; the other {len(others)} take {min(others):.1f} to {max(others):.1f} ms"
            if others
            else ""
        )
        report(
            work,
            f"{medians[name]:.1f} ms ({name}){rest}",
            f"{target} ms",
            medians[name] <= target,
        )
        self.times.clear()


def make_map(aura, rng, size, session):
    nodes = [
        maps.NodeChange(
            parent=f"n{rng.randint(1, n)}" if n >= 9 else None,
            title=f"{prose(rng, 30)} {n}",
            understanding=prose(rng, 240),
            next_step=prose(rng, 60),
        )
        for n in range(size)
    ]
    return aura.person.call(maps.UpdateMap("new", prose(rng, 30), nodes=nodes, session=session)).map


def work_on_map(timer, rng, map, size):
    agent, person = timer.aura.agent, timer.aura.person
    for n in range(ROUNDS):
        node = f"n{rng.randint(10, size - 1)}"
        child = maps.NodeChange(parent=node, title=f"New {n}")
        timer.call(agent, maps.UpdateMap(map, nodes=[child]), "add")
        timer.call(agent, maps.ReadMap(map))
        timer.call(agent, maps.ReadMap(map, query="ba"), "query")
        timer.call(person, maps.UndoChange(map=map))
        reworded = maps.NodeChange(node, "n1", understanding=prose(rng, 200))
        timer.call(agent, maps.UpdateMap(map, nodes=[reworded]), "reword and move")
        timer.call(person, maps.PoolNodes([node], map=map))
        timer.call(person, maps.SaveNote(node, prose(rng, 200), map=map))
        timer.call(person, maps.PlaceNode(node, 12, 12 * n, map=map))
        timer.call(person, maps.AskAgent("continue", node, map=map))
        for format in ("markdown", "canvas"):
            timer.call(person, maps.ExportMap(map, format), format)


def large_graph(rng, pool):
    """One decision, two branches of 13 tasks, and a final checkpoint."""
    branches = [[f"{side}{n}" for n in range(13)] for side in "ab"]
    nodes = [step("first", "task", *pool), step("choose", "decision"), step("last")]
    nodes += [step(id, instruction=prose(rng, 600)) for branch in branches for id in branch]
    edges = [edge("first", "choose"), edge("last", "review")]
    for branch in branches:
        edges += [edge("choose", branch[0], branch[0]), *map(edge, branch, [*branch[1:], "last"])]
    return {"startNodeId": "first", "nodes": [*nodes, step("review", "checkpoint")], "edges": edges}


def work_on_plan(timer, rng, map):
    agent, person = timer.aura.agent, timer.aura.person
    graph = large_graph(rng, agent.call(maps.ReadMap(map)).pool)
    for n in range(ROUNDS):
        timer.call(person, plan_request(graph, map=map))
        timer.call(person, plans.EditStep("last", f"Finish {n}", map=map))
        timer.call(person, plans.ConfirmPlan(map=map))
    run = timer.call(person, runs.StartRun(map))
    while run.status != "waiting":
        timer.call(person, runs.DriveRun("begin"))
        timer.call(agent, runs.TakeStep())
        cited = [agent.call(Record(text=prose(rng, 800))).id for _ in range(2)]
        route = "a0" if run.current == "choose" else None
        done = runs.ReportStep(
            run.run, run.current, "completed", prose(rng, 300), cited, route=route
        )
        run = timer.call(agent, done)
    for _ in range(ROUNDS):
        timer.call(agent, runs.ReadPlan(map))
        timer.call(agent, Inbox())
        for format in ("markdown", "json"):
            timer.call(agent, runs.ExportPlan(map, format=format), format)


def serve_pages(aura, routes):
    token = json.decode(aura.home.credentials.read_bytes())["person"]
    with closing(http.client.HTTPConnection("127.0.0.1", aura.status().port)) as connection:

        def fetch(route):
            path = f"/views/{route}&{urlencode({'workspace': aura.workspace})}"
            connection.request("GET", path, headers={"Authorization": f"Bearer {token}"})
            assert b"<h1>" in connection.getresponse().read()

        for name, route in routes.items():
            taken = 1000 * statistics.median(seconds(partial(fetch, route)) for _ in range(ROUNDS))
            report(
                f"Serve the page of {name}", f"{taken:.1f} ms", f"{PAGE_MS} ms", taken <= PAGE_MS
            )


def draw_pages(aura, routes):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        path = shutil.which("chromium") or playwright.chromium.executable_path
        browser = playwright.chromium.launch(
            executable_path=path, args=["--disable-background-networking"]
        )
        page = browser.new_page()
        page.goto(aura.person.call(MakeSignInLink()).url)
        page.wait_for_selector("#verified.good")  # Until then the daemon is busy verifying.
        for route in routes.values():
            page.evaluate(OPEN, f"#/{route}")
        for name, route in routes.items():
            taken = statistics.median(page.evaluate(OPEN, f"#/{route}") for _ in range(5))
            report(
                f"Fetch and draw the page of {name} in Chromium",
                f"{taken:.0f} ms",
                f"{PAGE_MS} ms",
                taken <= PAGE_MS,
            )
            if route.startswith("map?"):
                report(
                    f"Pan {name}, all unfolded",
                    f"{1000 / statistics.fmean(page.evaluate(PAN)):.0f} frames a second",
                )
        browser.close()


def run(folder):
    aura, rng, routes = Driver(folder), random.Random(6), {}
    timer = Timer(aura)
    try:
        aura.person.call(SwitchToolset("maps", True))
        for n in range(50):
            make_map(aura, rng, 31, f"conversation-{n}")
        for _ in range(ROUNDS):
            timer.call(aura.agent, projects.ReadProject())
        timer.report("Overview of 50 conversations' maps", OPERATION_MS)
        project = aura.person.call(projects.WriteProject(title="Sizes")).id
        routes["50 maps"] = "maps?project=main"
        for size in (31, 200, 1000):
            map = make_map(aura, rng, size - 1, f"size-{size}")  # Each round adds one more.
            aura.person.call(maps.FileMap(project, map=map))
            work_on_map(timer, rng, map, size)
            timer.report(f"Operations on a map of {size:,} nodes", OPERATION_MS)
            routes[f"a map of {size:,} nodes"] = f"map?id={map}"
        work_on_plan(timer, rng, map)
        timer.report("Operations on a 30-node plan and its run", OPERATION_MS)
        routes["a 30-node run"] = f"run?map={map}"
        serve_pages(aura, routes)
        draw_pages(aura, routes)
    finally:
        aura.stop()
