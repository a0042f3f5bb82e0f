"""The pages of maps, plans and runs do what was shown, keep words and tell the truth."""

import pytest
from playwright.sync_api import expect

from aura.schema.ledger import Record
from aura.schema.maps import CreateMap, NodeChange, PoolNodes, ReadMap, SaveNote, UpdateMap
from aura.schema.outbox import ListOutbox
from aura.schema.plans import ConfirmPlan
from aura.schema.projects import WriteProject
from aura.schema.review import Review
from aura.schema.runs import Promote, ReadPlan
from tests.busy import delayed, slow_double_click
from tests.features.maps.building import (
    Running,
    add,
    begin_map,
    branching,
    edge,
    make_plan,
    nodes,
    plan_request,
    step,
)
from tests.features.maps.test_pages import card, press
from tests.waiting import eventually

NOTE = "Personal note. No agent"


def toast(page):
    return page.locator("#toast")


def drag(page, title):
    box = card(page, title).bounding_box()
    page.mouse.move(box["x"] + 50, box["y"] + 20)
    page.mouse.down()
    page.mouse.move(box["x"] + 75, box["y"] + 92, steps=2)
    page.mouse.up()


def test_undo_straight_after_a_drag_takes_back_the_drag_and_says_so(busy):
    begin_map(busy.aura)
    page = busy.open("map")
    with busy.working():
        drag(page, "Files")
        page.keyboard.press("Control+z")
        expect(toast(page)).to_contain_text("Took back “Card moved or resized: Files”")
    found = nodes(busy.aura.agent)
    assert (len(found), found["n2"].dy) == (3, 0)

    press(page, "Redo · Card moved or resized: Files")
    eventually(lambda: nodes(busy.aura.agent)["n2"].dy == 72)
    for key in "uu":
        page.keyboard.press(key)
    expect(toast(page)).to_contain_text("Took back “Added: PostgreSQL”")


def test_undo_never_takes_back_an_agents_change_that_slipped_in(busy):
    begin_map(busy.aura)
    page = busy.open("map")
    with delayed(page, "map_place"):
        drag(page, "Files")
        page.keyboard.press("Control+z")
        while not nodes(busy.aura.agent)["n2"].dy:
            page.wait_for_timeout(20)
        add(busy.aura.agent, "Queues")

    expect(toast(page)).to_contain_text("nothing was taken back")
    assert len(nodes(busy.aura.agent)) == 4


@pytest.mark.parametrize(("route", "name"), [("run", "Approve"), ("inbox", "Accept")])
def test_no_key_and_no_second_click_approves_a_checkpoint(busy, route, name):
    steps = [step("one", "checkpoint", "n1"), step("two", "checkpoint")]
    run = Running(busy.aura, {"startNodeId": "one", "nodes": steps, "edges": [edge("one", "two")]})
    page = busy.open(route)
    page.get_by_label("Reason (optional)").fill("Too slow")
    page.keyboard.press("Control+Enter")
    page.evaluate("aura.inTurn(() => {})")
    assert run.state("one").status == "waiting"

    slow_double_click(page.get_by_role("button", name=name))
    page.evaluate("aura.inTurn(() => {})")

    assert [each.status for each in run.board().run.steps] == ["completed", "waiting"]


def test_a_new_map_is_filed_in_the_project_on_show(busy):
    person = busy.aura.person
    other = person.call(CreateMap("Other", project=person.call(WriteProject(title="Side")).id)).map
    begin_map(busy.aura)
    page = busy.open("maps")
    page.get_by_text("Begin a map").click()
    page.get_by_label("Topic").fill("Mine")

    busy.aura.agent.call(UpdateMap(map=other, nodes=[NodeChange(title="News")]))
    busy.stir(page)
    expect(page.locator(".map-cards h2")).to_have_text("Storage")
    press(page, "Begin the map")

    expect(page.get_by_text("No directions yet")).to_be_visible()
    made = person.call(ReadMap())
    assert (made.topic, made.project) == ("Mine", "main")


def test_an_unsaved_note_is_not_passed_over(busy):
    begin_map(busy.aura)
    busy.aura.person.call(SaveNote("n3", "Old words"))
    page = busy.open("map?node=n3")
    page.get_by_label(NOTE).fill("New words")

    press(page, "Bring it into the agent's next turn")
    expect(toast(page)).to_contain_text("unsaved words")
    press(page, "Save the note")
    expect(page.get_by_role("button", name="Save the note")).to_be_hidden()
    press(page, "Bring it into the agent's next turn")

    expect(toast(page)).to_contain_text("Asked")
    (message,) = busy.aura.person.call(ListOutbox()).messages
    assert "New words" in message.text


@pytest.mark.parametrize("name", ["Confirm the plan", "Start the run"])
def test_an_unsaved_edit_of_a_plan_is_not_passed_over(busy, name):
    make_plan(busy.aura)
    if name == "Start the run":
        busy.aura.person.call(ConfirmPlan("Ada"))
    before, page = busy.aura.agent.call(ReadPlan()), busy.open("run")
    page.locator("#step-build").get_by_text("Edit", exact=True).click()
    page.locator("#step-build").get_by_label("Instruction").fill("Go slowly")

    press(page, name)

    expect(page.locator("#controls .error")).to_contain_text("unsaved words")
    assert busy.aura.agent.call(ReadPlan()) == before


def test_delete_shows_a_hidden_node_and_half_typed_words_stay_with_theirs(busy):
    begin_map(busy.aura)
    page = busy.open("map?node=n3")
    page.get_by_label("New child").fill("Repl")
    press(page, "Collapse all")
    page.get_by_role("tree").press("Delete")
    expect(card(page, "PostgreSQL")).to_be_visible()

    card(page, "Files").click()
    busy.stir(page)
    expect(page.get_by_label("New child")).to_have_value("")
    expect(page.locator(".orphan")).to_have_count(0)
    card(page, "PostgreSQL").click()
    expect(page.get_by_label("New child")).to_have_value("Repl")
    assert len(nodes(busy.aura.agent)) == 3


def test_an_agents_node_of_the_same_title_leaves_the_persons_alone(busy):
    begin_map(busy.aura)
    add(busy.aura.person, "Queues", understanding="Mine", status="parked")
    page = busy.open("map?node=n4")

    add(busy.aura.agent, "queues", understanding="Theirs", status="unexplored")
    busy.stir(page)

    expect(page.get_by_label("Understanding")).to_have_value("Mine")
    expect(card(page, "Queues")).to_contain_text("Parked")


def test_a_note_whose_node_an_agent_removes_is_kept_on_the_page(busy):
    begin_map(busy.aura)
    page = busy.open("map?node=n3")
    page.get_by_label(NOTE).fill("Half a thought")

    busy.aura.agent.call(UpdateMap(remove=["n3"]))

    expect(page.locator(".orphan .text")).to_have_text("Half a thought")
    press(page, "Undo · Removed: PostgreSQL")
    expect(page.get_by_label(NOTE)).to_have_value("Half a thought")
    expect(page.locator(".orphan")).to_have_count(0)


def test_editing_an_ended_runs_node_keeps_its_entries_and_leads_on(busy):
    criteria = ["Both hold:\n- one\n\n  - two", "It is fast"]
    only = step("only", "task", "n1", completionCriteria=criteria, requiredInputs=["a\nb"])
    run = Running(busy.aura, {"startNodeId": "only", "nodes": [only], "edges": []})
    run.do()
    page = busy.open(f"run?id={run.id}")
    page.get_by_text("Edit", exact=True).click()
    page.get_by_label("Title", exact=True).fill("Again")

    press(page, "Save")

    expect(page.locator("#step-only h2")).to_have_text("Again")
    expect(page.get_by_role("button", name="Confirm the plan")).to_be_visible()
    (saved,) = busy.aura.agent.call(ReadPlan()).plan.graph.nodes
    assert (saved.completion_criteria, saved.required_inputs) == (criteria, ["a\nb"])


def test_the_inbox_warns_of_a_checkpoints_evidence_as_the_run_does(busy):
    old = busy.aura.person.call(Record(text="It passed last week")).id
    run = Running(busy.aura)
    run.do(evidence=[old])
    run.do(route="slow")
    run.do()

    for route in ("run", "inbox"):
        content = busy.open(route).locator("#content")
        expect(content).to_contain_text("This is from before the attempt began.")
        expect(content).to_contain_text("These are the agent's own words.")


def test_a_direction_that_the_plan_leaves_out_is_not_in_the_plan(busy):
    begin_map(busy.aura)
    busy.aura.person.call(PoolNodes(["n1", "n2"]))
    gap = {"title": "Files", "sourceNodeIds": ["n2"], "reason": "Later"}
    busy.aura.agent.call(plan_request(branching(), uncovered=[gap]))

    page = busy.open("map", reader=True)

    expect(card(page, "Files")).to_contain_text("Left out of the plan")
    expect(card(page, "Database")).to_contain_text("In the plan")


def test_a_run_that_ended_past_a_failure_says_so_everywhere(busy):
    steps, edges = [step("try", "task", "n1"), step("tidy")], [edge("try", "tidy", "failure")]
    run = Running(busy.aura, {"startNodeId": "try", "nodes": steps, "edges": edges})
    run.do("failed")
    run.do()

    for route in ("run", "runs", "map", "maps"):
        tag = busy.open(route, reader=True).locator("#content [data-state]").first
        expect(tag).to_have_text("Ended, with 1 failed node")


def test_proposing_a_signed_result_does_not_say_that_it_awaits_signature(busy):
    run, person = Running(busy.aura), busy.aura.person
    run.do()
    for request in (Promote("memory", "build", run.id), Promote("memory", "n3")):
        person.call(Review(id=person.call(request).id, action="accept", signer="Ada"))

    for route in ("run", "map?node=n3"):
        press(page := busy.open(route), "Propose as memory")
        expect(toast(page)).to_contain_text("Aura has this already")


@pytest.mark.parametrize(("locale", "words"), [("en-US", "cannot go under"), ("zh-CN", "不能移到")])
def test_a_refusal_names_nodes_by_their_titles(busy, locale, words):
    begin_map(busy.aura)
    page = busy.open("map", locale=locale)

    card(page, "Database").drag_to(card(page, "PostgreSQL"))

    for part in ("“Database”", words, "“PostgreSQL”"):
        expect(toast(page)).to_contain_text(part)


def test_a_map_is_exported_with_a_card_in_focus_and_archived_from_the_overview(busy):
    begin_map(busy.aura)
    expect(busy.open("map?node=n3").get_by_text("Export", exact=True)).to_be_visible()
    page = busy.open("maps")

    press(page, "Move to the archive")
    page.get_by_text("Archived, or in other projects").click()
    assert busy.aura.agent.call(ReadMap()).archived
    press(page, "Take out of the archive")

    expect(page.locator(".map-cards h2")).to_have_text("Storage")


def test_each_fault_of_a_plan_is_in_the_pages_language(busy):
    begin_map(busy.aura)
    busy.aura.person.call(PoolNodes(["n1"]))
    page = busy.open("run", locale="zh-CN")
    page.locator("#first-plan summary").click()

    page.locator("[data-op=plan_write] button").click()

    expect(page.get_by_role("alert")).to_contain_text("缺少 instruction")
    expect(page.get_by_role("alert")).to_contain_text("至少填写一条验收条件")


def test_titles_typed_one_after_another_each_make_a_node(busy):
    begin_map(busy.aura)
    page = busy.open("map?node=n2")

    with delayed(page, "map_update"):
        page.get_by_label("New child").press_sequentially("One\nTwo\nThr")

    expect(card(page, "Two")).to_be_visible()
    expect(page.get_by_label("New child")).to_have_value("Thr")
    assert [node.title for node in nodes(busy.aura.agent, node="n2").values()][1:] == ["One", "Two"]
