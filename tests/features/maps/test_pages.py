import json
from contextlib import contextmanager
from functools import partial

import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from playwright.sync_api import expect

from aura.schema.daemon import ExportHtml
from aura.schema.hosts import HostPrompted
from aura.schema.ledger import Forget, Verify
from aura.schema.maps import NODES_MAX, NodeChange, PoolNodes, ReadMap, SaveNote, UpdateMap
from aura.schema.plans import EditStep
from aura.schema.runs import ReadPlan
from tests.driver import AURA
from tests.features.capture.transcripts import Transcript, follow
from tests.features.maps.building import Running, add, begin_map, branching, make_plan, nodes
from tests.waiting import eventually

MARKUP = '</script><img src=x onerror="document.title=1">'


@contextmanager
def mcp_agent(aura):
    """The official MCP client, on a thread of its own, talking to `aura mcp`."""
    server = StdioServerParameters(command=AURA, args=["mcp"], env=aura.env, cwd=aura.workspace)
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(server)) as client,
    ):

        def use(tool, *, fails=False, **arguments):
            result = portal.call(partial(client.call_tool, f"aura_{tool}", arguments))
            assert result.is_error == fails, result
            return result.content[0].text

        yield use


def card(page, title):
    return page.get_by_role("treeitem").filter(has_text=title)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def explore_and_plan(page, agent, prompted):
    page.get_by_label("Topic").fill("Storage")
    press(page, "Begin the map")
    expect(page.get_by_text("No directions yet")).to_be_visible()
    assert "root directions" in prompted()
    agent("map_update", goal="Lose no order", nodes=[{"title": "Database"}, {"title": "Files"}])

    card(page, "Database").click()
    press(page, "Explore a little")
    expect(card(page, "Database")).to_contain_text("Exploring")
    assert "Direction n1" in prompted()
    kinds = [{"parent": "n1", "title": f"Engine {n}"} for n in range(6)]
    assert "at most 5" in agent("map_update", nodes=kinds, fails=True)
    assert "Added n3: Engine 0" in agent("map_update", nodes=kinds[:2])
    card(page, "Engine 0").click()
    press(page, "◆ Add to the pool")
    press(page, "Ask the agent for a plan")
    eventually(lambda: "aura_plan_write" in prompted())
    assert "Decision pool: n3" in agent("map_read")
    agent("plan_write", graph=branching("n3"))

    page.get_by_role("link", name="Open the plan").click()
    build = page.locator("#step-build")
    build.get_by_text("Edit", exact=True).click()
    build.get_by_label("Criteria, one on each line").fill("The tests pass")
    press(build, "Save")
    expect(build.locator(".criterion")).to_have_text("The tests pass")
    press(page, "Confirm the plan")
    press(page, "Start the run")


def test_from_an_empty_map_to_a_completed_run_with_an_mcp_agent_and_a_restart(fresh, browse):
    follow(fresh)
    log, page = Transcript(fresh), browse(fresh, "maps")
    status, build = page.locator("#run-status"), page.locator("#step-build")

    def prompted():
        return fresh.agent.call(HostPrompted("claude-code", log.session)).context

    def begin(button="Begin this node"):
        press(page, button)
        expect(status).to_have_text("Prompt on its way")

    with mcp_agent(fresh) as agent:
        explore_and_plan(page, agent, prompted)
        begin()
        report = partial(agent, "run_report", run=fresh.agent.call(ReadPlan()).run.id)
        assert "1. The tests pass" in prompted()
        expect(status).to_have_text("Running")
        log.ran("Exit code 1\n2 tests failed")
        report(node="build", outcome="failed", summary="Two fail", evidence=["2 tests failed"])
        expect(status).to_have_text("Blocked")
        begin("Try again")
        assert "Earlier attempt, failed: Two fail" in agent("run_step")

        fresh.ok("daemon", "restart")

        log.ran("Exit code 1\n1 test still failed")
        cited = [{"source": "1 test still failed", "criterion": 1}]
        report(node="build", outcome="completed", summary="The tests pass", evidence=cited)
        expect(build.locator(".criterion.contradicted")).to_contain_text("exit 1")
        expect(build).to_contain_text("it cites a call that failed")
        expect(build).to_contain_text("1 earlier attempt")
        begin()
        agent("run_step")
        report(node="choose", outcome="completed", summary="Take care", route="slow")
        expect(page.locator("#controls h2")).to_contain_text("Do safe")
        begin()
        agent("run_step")
        log.ran("all 12 tests passed")
        report(node="safe", outcome="completed", summary="Fixed", evidence=["12 tests passed"])
        report(node="review", outcome="completed", summary="I approve", fails=True)

    page.get_by_role("link", name="Inbox").click()
    expect(page.locator("[data-kind=checkpoint]")).to_contain_text("all 12 tests passed")
    page.get_by_role("button", name="Accept").click()
    expect(page.get_by_text("Nothing awaits review")).to_be_visible()
    page.get_by_role("link", name="Runs").click()
    page.get_by_role("link", name="Storage").click()
    expect(status).to_have_text("Completed")
    expect(page.locator(".plan-box[data-status=pending]")).to_have_text("TaskDo fast")
    press(page.locator("#step-choose"), "Add to the map")
    eventually(lambda: nodes(fresh.agent, query="Chose slow"))
    assert fresh.agent.call(Verify()).ok


def test_the_keyboard_alone_walks_folds_edits_pools_removes_and_undoes(aura, browse):
    begin_map(aura)
    page = browse(aura, "map")
    tree, keys = page.get_by_role("tree"), page.keyboard
    expect(card(page, "Files")).to_be_visible()
    tree.focus()

    for key in ("ArrowDown", "ArrowLeft"):
        keys.press(key)
    expect(page.get_by_role("treeitem")).to_have_count(2)
    for key in ("ArrowRight", "ArrowRight", "p", "n"):
        keys.press(key)
    keys.type("Replicas\n")
    expect(card(page, "Replicas")).to_have_attribute("aria-level", "3")
    for key in ("Escape", "Enter", "Tab", "Control+a"):
        keys.press(key)
    keys.type("Three writers")
    keys.press("Control+Enter")
    eventually(lambda: nodes(aura.agent)["n3"].understanding == "Three writers")
    for key in ("Escape", "End", "Delete"):
        keys.press(key)
    expect(card(page, "Files")).to_have_count(0)
    keys.press("Control+z")

    expect(card(page, "Files")).to_be_visible()
    assert aura.agent.call(ReadMap()).pool == ["n3"]


def test_dragging_moves_a_card_or_gives_it_another_parent_and_the_canvas_pans_and_zooms(
    aura, browse
):
    begin_map(aura)
    page = browse(aura, "map")

    def centre(title):
        box = card(page, title).bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def drag(start, end):
        page.mouse.move(*start)
        page.mouse.down()
        page.mouse.move(*end, steps=3)
        page.mouse.up()

    x, y = centre("Files")
    drag((x, y), (x + 25, y + 70))
    eventually(lambda: (nodes(aura.agent)["n2"].dx, nodes(aura.agent)["n2"].dy) == (24, 72))
    drag(centre("PostgreSQL"), centre("Files"))
    eventually(lambda: nodes(aura.agent)["n3"].parent == "n2")
    expect(card(page, "Files")).to_have_attribute("aria-expanded", "true")

    corner, before = page.get_by_role("tree").bounding_box(), centre("Database")
    drag((corner["x"] + 5, corner["y"] + 5), (corner["x"] + 45, corner["y"] + 35))
    assert centre("Database") == (before[0] + 40, before[1] + 30)
    press(page, "Zoom out")
    assert card(page, "Database").bounding_box()["width"] == pytest.approx(216 * 0.8, abs=0.1)


def test_drafts_outlive_the_agents_updates_and_overwrite_nothing_unseen(aura, browse):
    begin_map(aura)
    page = browse(aura, "map?node=n3")
    note, text = page.get_by_label("Personal note. No agent"), page.get_by_label("Understanding")
    note.fill("Only mine")
    text.fill("My view")

    aura.agent.call(UpdateMap(nodes=[NodeChange("n3", title=MARKUP, understanding="Its view")]))
    expect(card(page, MARKUP)).to_be_visible()
    page.reload()
    expect(note).to_have_value("Only mine")
    assert nodes(aura.person)["n3"].note == ""
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("Its view")
    press(page, "Save")
    expect(page.get_by_role("button", name="Save", exact=True)).to_be_hidden()
    press(page, "Save the note")

    expect(card(page, MARKUP).locator(".noted")).to_be_visible()
    node = nodes(aura.person)["n3"]
    assert (node.title, node.understanding, node.note) == (MARKUP, "My view", "Only mine")
    page.get_by_label("Find a node").fill("only MINE")
    expect(page.locator(".map-node[data-aside=false]")).to_have_count(1)


def test_a_thousand_nodes_open_folded_and_any_can_be_found(aura, browse):
    begin_map(aura)
    more = [NodeChange(title=f"Idea {n}.", parent=f"n{n // 4}") for n in range(4, NODES_MAX + 1)]
    aura.person.call(UpdateMap(nodes=more))
    page = browse(aura, "map")
    expect(card(page, "Database")).to_be_in_viewport()
    assert page.get_by_role("treeitem").count() <= 40

    page.get_by_label("Find a node").fill("idea 987.")
    page.keyboard.press("Enter")
    expect(card(page, "Idea 987.")).to_be_in_viewport()
    expect(page.get_by_label("Title")).to_have_value("Idea 987.")
    page.get_by_label("Find a node").fill("")
    press(page, "Expand all")
    press(page, "Outline")
    expect(page.get_by_role("treeitem")).to_have_count(NODES_MAX)


def test_a_plan_that_changes_on_screen_is_not_confirmed_unread(aura, browse):
    make_plan(aura)
    page = browse(aura, "run")
    expect(page.locator("#step-fast")).to_be_visible()

    aura.person.call(EditStep("fast", title=MARKUP))

    expect(page.locator(".plan-box[data-node=fast]")).to_contain_text(MARKUP)
    press(page, "Confirm the plan")
    expect(page.locator("#confirm-plan .error")).to_contain_text("changed after you read it")
    assert aura.agent.call(ReadPlan()).confirmed_by is None


def test_the_person_can_write_a_plan_download_it_and_go_back_to_exploring(aura, browse):
    begin_map(aura)
    aura.person.call(PoolNodes(["n1"]))
    page = browse(aura, "run")
    page.get_by_text("Write one yourself").click()
    press(page, "Check and save")
    expect(page.get_by_role("alert")).to_contain_text("2 faults")
    page.get_by_label("Nodes and edges").fill(json.dumps(branching()))
    press(page, "Check and save")

    page.get_by_text("Export", exact=True).click()
    with page.expect_download() as download:
        press(page, "JSON")
    assert len(json.loads(download.value.path().read_bytes())["finalPlan"]["graph"]["nodes"]) == 5
    page.get_by_text("Go back to exploring").click()
    press(page, "Drop the plan")
    expect(card(page, "Database")).to_contain_text("Expanded")


def test_the_offline_file_draws_maps_and_runs_and_asks_for_nothing(aura, browse, tmp_path):
    Running(aura).to_checkpoint()
    add(aura.person, MARKUP)
    aura.person.call(SaveNote("n3", "quokka"))
    file = tmp_path / "review.html"
    file.write_text(aura.person.call(ExportHtml()).html, encoding="utf-8")
    page, requests = browse(file.as_uri() + "#/maps", locale="zh-CN"), []
    page.on("request", requests.append)

    page.get_by_role("link", name="Storage").click()
    card(page, "PostgreSQL").click()
    expect(page.get_by_role("complementary")).to_contain_text("Two writers")
    expect(card(page, MARKUP)).to_contain_text("未探索", use_inner_text=True)
    page.get_by_role("link", name="打开计划").click()

    expect(page.locator(".plan-box:visible")).to_have_count(5)
    expect(page.locator(".plan-step[data-node=safe]:visible")).to_contain_text("saw safe")
    assert requests == [] and "quokka" not in page.content()


def test_enter_in_a_reason_does_not_approve_the_checkpoint(aura, browse):
    run = Running(aura)
    run.to_checkpoint()
    page = browse(aura, f"run?id={run.id}")

    page.get_by_label("Reason (optional)").fill("Too slow")
    page.keyboard.press("Enter")
    press(page, "Reject")

    eventually(lambda: run.state("review").attempts)
    assert [(a.status, a.summary) for a in run.state("review").attempts] == [
        ("rejected", "Too slow")
    ]


def test_an_erased_title_leaves_a_map_that_is_open(aura, browse):
    page = browse(aura, f"map?id={begin_map(aura)}")
    expect(card(page, "PostgreSQL")).to_be_visible()

    aura.person.call(Forget(matching="PostgreSQL"))

    expect(card(page, "[erased]")).to_be_visible()
