import pytest

from aura.schema.archive import Log
from aura.schema.events import conversation_id
from aura.schema.hosts import CallTool, HostPrompted, HostStatus
from aura.schema.ledger import Forget, Verify
from aura.schema.maps import (
    NODES_MAX,
    AskAgent,
    CreateMap,
    EndExploration,
    FileMap,
    NodeChange,
    PlaceNode,
    PoolNodes,
    ReadMap,
    SaveNote,
    UndoChange,
    UpdateMap,
)
from aura.schema.outbox import CancelMessage
from aura.schema.projects import ReadProject, WriteProject
from aura.schema.search import Search
from tests.features.capture.transcripts import Transcript, follow
from tests.features.maps.building import add, begin_map, nodes, refusal


def children(count, parent):
    return UpdateMap(
        nodes=[NodeChange(title=f"{parent} {count}.{n}", parent=parent) for n in range(count)]
    )


def test_agents_get_no_map_tools_until_the_person_asks_for_work_on_a_map(aura):
    aura.person.call(CreateMap("Storage"))
    assert refusal(aura.agent, ReadMap()).code == "toolset_off"

    aura.person.call(AskAgent("seed"))

    assert aura.agent.call(ReadMap()).topic == "Storage"
    assert "4 to 7 root directions" in aura.agent.call(HostPrompted("codex", "s")).context


def test_one_call_builds_a_tree_and_tells_the_model_each_id(aura):
    begin_map(aura)
    tree = [{"ref": "a", "title": " Cache \n layer"}, {"parent": "a", "title": "Redis"}]

    said = aura.agent.call(CallTool("aura_map_update", {"nodes": [*tree, {"title": "FILES"}]})).text

    assert said.splitlines()[1:] == [
        "Added n4: Cache layer",
        "Added n5: Redis",
        "Already there as n2: FILES",
        "Of those, any that is parked or has the person's words is unchanged.",
    ]
    assert [(n.id, n.depth) for n in nodes(aura.agent).values()] == [
        ("n1", 1),
        ("n3", 2),
        ("n2", 1),
        ("n4", 1),
        ("n5", 2),
    ]


def test_each_change_is_an_event_with_its_actor_and_no_change_is_none(aura):
    begin_map(aura)
    change = UpdateMap(nodes=[NodeChange("n3", "n2", title="Postgres", status="parked")])

    assert [aura.person.call(change).events for _ in range(2)] == [3, 0]

    logged = [(each.type, each.actor) for each in aura.agent.call(Log(limit=5)).events]
    assert logged == [
        ("map.node_moved", "person"),
        ("map.node_marked", "person"),
        ("map.node_written", "person"),
        ("map.node_marked", "agent"),
        ("map.node_added", "agent"),
    ]


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (NodeChange(title="x" * 201), "bad_request"),
        (NodeChange("n1", understanding="x" * 3001), "bad_request"),
        (NodeChange(title=" \n"), "empty_text"),
        (NodeChange("n1", parent="n3"), "cycle"),
        (NodeChange("n1", parent="n1"), "cycle"),
        (NodeChange("n9", title="x"), "unknown_node"),
        (NodeChange("n1", title="x", version=1), "stale_version"),
    ],
)
def test_a_bad_change_is_refused_with_all_of_its_batch(aura, change, code):
    begin_map(aura)
    before = aura.person.call(ReadMap())

    assert refusal(aura.person, UpdateMap(nodes=[NodeChange(title="Fine"), change])).code == code
    assert aura.person.call(ReadMap()) == before


def test_an_agent_cannot_remove_or_retitle_what_is_the_persons_or_touch_the_pool(aura):
    begin_map(aura)
    (own,) = add(aura.person, "Mine")
    aura.person.call(PoolNodes(["n1"]))
    aura.person.call(SaveNote("n2", "private"))
    aura.person.call(UpdateMap(nodes=[NodeChange("n3", next_step="Measure")]))
    requests = [UpdateMap(remove=[id]) for id in (own, "n1", "n2", "n3")]
    requests += [UpdateMap(nodes=[NodeChange(own, title="Yours")]), PoolNodes(["n2"]), UndoChange()]

    assert {refusal(aura.agent, request).code for request in requests} == {"person_only"}
    assert aura.agent.call(UpdateMap(remove=add(aura.agent, "Theirs"))).events == 1
    assert nodes(aura.agent)[own].source == "person"


def test_removing_a_node_lifts_its_children_and_undo_and_redo_walk_the_history(aura):
    begin_map(aura)
    states = [nodes(aura.person)]
    for request in (
        PoolNodes(["n1"]),
        SaveNote("n1", "mine"),
        PlaceNode("n3", 24, -12, 200, 80),
        UpdateMap(remove=["n1"]),
    ):
        aura.person.call(request)
        states.append(nodes(aura.person))
    assert (states[-1]["n3"].parent, aura.person.call(ReadMap()).pool) == (None, [])

    for expected in (states[3], states[2]):
        aura.person.call(UndoChange())
        assert nodes(aura.person) == expected
    aura.person.call(UndoChange(redo=True))
    assert nodes(aura.person) == states[3]
    add(aura.agent, "Later")
    assert refusal(aura.person, UndoChange(redo=True)).code == "nothing_to_redo"
    assert refusal(aura.person, UndoChange(change=1)).code == "stale_version"


def test_undo_does_not_take_a_personal_note_away_with_its_node(aura):
    begin_map(aura)
    aura.person.call(SaveNote("n3", "mine"))

    assert refusal(aura.person, UndoChange()).code == "has_note"


def test_a_small_exploration_adds_five_direct_children_however_they_are_sent(aura):
    begin_map(aura)
    assert refusal(aura.agent, children(6, "n2")).code == "exploration_limit"
    aura.person.call(AskAgent("explore", "n2"))
    assert nodes(aura.agent)["n2"].status == "exploring"
    moved = [NodeChange(ref="r", title="By the back door"), NodeChange("r", parent="n2")]

    aura.agent.call(children(3, "n2"))

    for request in (
        children(1, "n4"),
        children(1, "root"),
        children(4, "n2"),
        UpdateMap(nodes=moved),
    ):
        assert refusal(aura.agent, request).code == "exploration_limit"
    aura.agent.call(children(2, "n2"))
    assert refusal(aura.agent, children(1, "n2")).code == "exploration_limit"
    assert nodes(aura.agent)["n2"].status == "expanded"
    assert len(aura.person.call(children(7, "n2")).created) == 7


@pytest.mark.parametrize("ending", ["ended", "cancelled", "asked again", "prompted"])
def test_an_exploration_lasts_until_the_person_moves_on(fresh, ending):
    follow(fresh)
    begin_map(fresh)
    message = fresh.person.call(AskAgent("explore", "n2")).message
    fresh.agent.call(children(5, "n2"))

    if ending == "prompted":
        log = Transcript(fresh)
        log.write(log.prompt("Now some more roots"))
        fresh.agent.call(HostStatus(look=True))
    else:
        endings = {"ended": EndExploration(), "cancelled": CancelMessage(message)}
        fresh.person.call(endings.get(ending, AskAgent("continue", "n1")))

    assert add(fresh.agent, "Elsewhere")


def test_a_map_takes_a_thousand_nodes_even_in_one_chain_and_a_model_can_read_it(aura):
    begin_map(aura)
    chain = [
        NodeChange(title=f"Level {n} " + "x" * 40, parent=f"n{n - 1}")
        for n in range(4, NODES_MAX + 1)
    ]
    aura.person.call(UpdateMap(nodes=chain))

    assert refusal(aura.person, children(1, "root")).code == "map_full"
    assert nodes(aura.agent)["n1000"].depth == 999
    assert "only part of the map" in aura.agent.call(CallTool("aura_map_read")).text
    assert list(nodes(aura.agent, node="n998")) == ["n998", "n999", "n1000"]
    assert list(nodes(aura.agent, query="two WRITERS")) == ["n3"]


def test_each_conversation_has_its_own_map_and_the_overview_shows_them_all(aura):
    first = begin_map(aura)
    second = aura.agent.call(
        UpdateMap(topic="Billing", nodes=[NodeChange(title="Cents")], session="b")
    ).map
    aura.person.call(PoolNodes(["n3"], map=first))

    assert aura.agent.call(ReadMap(session="b")).id == second
    overview = aura.agent.call(ReadProject())
    assert overview.totals == {"maps": 2, "nodes": 4, "roots": 3, "unexplored": 3, "pooled": 1}
    assert [(root.title, root.nodes) for root in overview.maps[0].roots] == [
        ("Database", 2),
        ("Files", 1),
    ]

    project = aura.person.call(WriteProject(title="Money")).id
    aura.person.call(FileMap(project, map=second))
    overview = aura.agent.call(ReadProject(session="b"))
    assert (
        overview.project.title,
        [m.id for m in overview.maps],
        [m.id for m in overview.related],
    ) == ("Money", [second], [first])


def test_a_map_can_begin_from_another_conversation(aura):
    source = conversation_id("earlier")
    aura.person.call(CreateMap("What we said", source=source))

    assert f"session={source}" in aura.agent.call(HostPrompted("codex", "later")).context


def test_repeating_a_request_with_its_key_adds_nothing_and_gives_the_same_ids(aura):
    begin_map(aura)
    request = UpdateMap("new", "Other", nodes=[NodeChange(title="One")], idempotency_key="k")

    assert aura.agent.call(request) == aura.agent.call(request)
    assert aura.agent.call(ReadProject()).totals["maps"] == 2


def test_a_forgotten_node_keeps_its_place_and_leaves_no_words(aura):
    begin_map(aura)
    add(aura.agent, "Zanzibar", parent="n2")
    assert aura.agent.call(Search("zanzibar")).hits

    aura.person.call(Forget(matching="zanzibar"))

    assert nodes(aura.agent)["n4"].title == "[erased]"
    assert aura.files_holding("anzibar") == []
    assert aura.agent.call(Verify()).ok
