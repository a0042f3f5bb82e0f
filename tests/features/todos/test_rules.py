from contextlib import suppress
from graphlib import TopologicalSorter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aura.daemon.features.todos import host_tools, marker
from aura.daemon.features.todos.rules import TodoList
from aura.schema.todos import Marker


def after(*steps):
    todos = TodoList({}, {})
    for step in ("new:a", "new:b", "new:c", *steps):
        marker.apply(todos, Marker("todo", *step.split(":", 1)))
    return todos


@pytest.mark.parametrize("body", ["2,blocks=1,3", "2,1,3", "2，1，3", "#2, #1, #3, 1", "2: 1 3"])
def test_every_listed_blocker_is_kept(body):
    assert after(f"dep:{body}").items[2].blocked_by == (1, 3)


def test_no_list_clears_the_blockers_and_a_removed_todo_blocks_nothing():
    assert after("dep:2,1", "dep:2").items[2].blocked_by == ()
    assert after("dep:2,1,3", "remove:1").items[2].blocked_by == (3,)


@pytest.mark.parametrize("step", ["title:1:x, y: z", "title:1,x, y: z", "title:1：x, y: z"])
def test_a_title_keeps_its_commas_and_colons(step):
    assert after(step).subjects[1] == "x, y: z"


@pytest.mark.parametrize(
    ("steps", "why"),
    [
        (["dep:1,2", "dep:2,3", "dep:3,1"], "cycle"),
        (["dep:1,1"], "itself"),
        (["dep:1,9"], "no todo #9"),
        (["dep:1,two"], "list the ids"),
        (["remove:2", "set:2,pending"], "no todo #2"),
        (["set:1,completed", "set:1,pending"], "stays so"),
        (["set:1,finished"], "status must be"),
        (["set:first,pending"], "todo's id"),
        (["title:1:"], "give a subject"),
        (["new:"], "give a subject"),
        (["finish:1"], "use new, set"),
    ],
)
def test_a_refusal_says_why(steps, why):
    with pytest.raises(ValueError, match=why):
        after(*steps)


def test_an_id_is_never_used_again():
    assert list(after("remove:3", "new:d").live()) == [1, 2, 4]


def test_a_whole_list_keeps_the_ids_of_subjects_that_stay():
    todos = after()
    given = [{"content": "c", "status": "completed"}, {"content": "d"}, {"content": "d"}, 7]

    host_tools.apply(todos, "todo_list", {"todos": given}, "")
    host_tools.apply(todos, "todo_list", {"todos": "not a list"}, "")

    shown = [(n, todos.subjects[n], item.status) for n, item in todos.live().items()]
    assert shown == [(3, "c", "completed"), (4, "d", "pending"), (5, "d", "pending")]


_ids = st.integers(1, 5)
_steps = st.one_of(
    st.just("new:x"),
    st.builds("remove:{}".format, _ids),
    st.builds("dep:{},{}".format, _ids, _ids),
    st.builds("dep:{},{},{}".format, _ids, _ids, _ids),
    st.builds("set:{},{}".format, _ids, st.sampled_from(marker.STATUSES)),
)


@given(st.lists(_steps, max_size=40))
def test_the_list_has_no_cycle_or_dead_blocker_and_equals_its_replay(steps):
    todos, replayed = after(), TodoList({}, {})
    for step in steps:
        with suppress(ValueError):
            marker.apply(todos, Marker("todo", *step.split(":", 1)))
    for change, text in todos.changes:
        replayed.record(change, text)

    graph = {number: item.blocked_by for number, item in todos.live().items()}
    assert set(TopologicalSorter(graph).static_order()) == set(graph)
    assert replayed.items == todos.items
