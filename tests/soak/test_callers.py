"""Every tool under each wrong credential, and every operation with odd values in each field."""

import json
import random
from urllib.parse import parse_qsl, urlencode

import pytest
from msgspec import structs, to_builtins

from aura.daemon.app import APP
from aura.daemon.features.workbench.pages import PANES
from aura.schema.catalog import operations
from tests.soak.checks import SEED, assert_sound, times
from tests.soak.looking import ask, call_tool, panes, perform, reads, views
from tests.soak.tour import Tour, numbered

TOOLS = [f"aura_{name}" for name, each in operations().items() if each.operation.toolset]
PERSONS = [name for name, each in operations().items() if each.operation.caller == "person"]
ODD_TEXTS = ("", " \n", "a\0b", "-1", "9" * 30, "²", "%s{0}'\"\\", "长" * 200, "w" * 5000)
ODD_TEXTS += ("0001-01-01", "9999-12-31T23:59:59-23:00", "99999999999d", "f" * 24, "n" + "9" * 30)
ODD_NUMBERS = (0, -1, 2**31, 2**63 - 1, 2**64, -(2**63))


@pytest.mark.parametrize(
    ("wrong", "code"),
    [
        ({"holder": None}, "no_credential"),
        ({"Host": "aura.example"}, "bad_host"),
        ({"Origin": "http://aura.example"}, "bad_origin"),
    ],
)
def test_every_tool_and_page_checks_its_caller(aura, tally, wrong, code):
    aura.status()
    answers = [call_tool(aura, tool, {"text": "Hello"}, **wrong) for tool in TOOLS]
    answers += [ask(aura, f"/views/{name}", **wrong) for name in APP.pages]

    assert {json.loads(text)["error"]["code"] for _, text in answers} == {code}
    assert aura.ok("verify")["events"] == 0
    tally["calls with a wrong credential, Host or Origin"] += len(answers)


@pytest.mark.parametrize("holder", ["agent", "person"])
def test_no_tool_reaches_an_operation_of_the_persons(aura, tally, holder):
    aura.status()
    assert json.loads(call_tool(aura, "aura_state", {}, holder)[1])["result"]["isError"] is False

    for name in PERSONS:
        assert "unknown_tool" in call_tool(aura, f"aura_{name}", {}, holder)[1]
        assert "unknown_tool" in perform(aura, "tool_call", {"name": name}, holder)[1]
        tally["calls with a wrong credential, Host or Origin"] += 2


def test_the_agents_token_opens_no_pane_and_downloads_no_file(aura):
    aura.status()
    (aura.workspace / "file").touch()

    for name in (*PANES, "download"):
        assert ask(aura, f"/workbench/{name}?path=file")[0] == 403


def oddly(value):
    """Yield the value with each part of it, in turn, made odd."""
    if isinstance(value, dict):
        yield from ({**value, name: odd} for name in value for odd in oddly(value[name]))
    elif isinstance(value, list | tuple):
        yield from ([], [*value, *value])
        yield from ([odd, *value[1:]] for first in value[:1] for odd in oddly(first))
    elif isinstance(value, bool):
        yield not value
    else:
        yield from ODD_TEXTS * (not isinstance(value, int | float))
        yield from ODD_NUMBERS * (not isinstance(value, str))


def odd_requests(asked):
    for name, fields in asked.items():
        if not operations()[name].operation.uses_network:
            names = {field.encode_name for field in structs.fields(operations()[name])}
            absent = [{field: odd} for field in names - fields.keys() for odd in oddly(None)]
            yield from ((name, {**fields, **odd}) for odd in (*oddly(fields), *absent))


def odd_routes(aura):
    """Return each page's address with each parameter that some link gives it made odd."""
    given = {}
    live = [f"/views/{route}" for route in views(aura, "person")]
    for route in (*live, *(f"/workbench/{route}" for route in panes(aura))):
        name, _, query = route.partition("?")
        given.setdefault(name, {}).update(parse_qsl(query))
    routes = [f"{name}?{urlencode(odd)}" for name in given for odd in oddly(given[name])]
    return random.Random(SEED).sample(routes, times(40, len(routes)))


def test_no_odd_value_in_any_field_breaks_an_operation(fresh, spawn, tally):
    spawn(fresh)
    tour = Tour(fresh, numbered("Plain")).take()
    asked = {request.operation.name: to_builtins(request) for request in tour.requests}
    asked |= dict(reads(fresh, ["plain"]))
    cases = sorted(odd_requests(asked), key=repr)
    chosen = random.Random(SEED).sample(cases, times(200, len(cases)))

    answers = [(*case, *perform(fresh, *case, "person")) for case in chosen]

    assert {name: fields for name, fields, status, _ in answers if status == 500} == {}
    assert [
        route for route in odd_routes(fresh) if ask(fresh, route, None, "person")[0] == 500
    ] == []
    assert_sound(fresh)
    tally["requests with an odd value"] += len(chosen)
