"""A personal note reaches no agent, by any route, until the person brings it into a turn."""

import http.client
from urllib.parse import urlencode

from msgspec import json
from msgspec.structs import fields

from aura.daemon.app import APP
from aura.schema.archive import Log, Show
from aura.schema.catalog import operations
from aura.schema.daemon import ExportHtml
from aura.schema.errors import Refused
from aura.schema.extraction import Extract
from aura.schema.hosts import CallTool, HostPrompted, HostStarted
from aura.schema.maps import AskAgent, ExportMap, NodeChange, ReadMap, SaveNote, UpdateMap
from aura.schema.memory import Remember, Why
from aura.schema.package import Package
from aura.schema.runs import ExportPlan, Promote, TakeStep
from aura.schema.search import Search
from tests.features.maps.building import Running, begin_map, nodes, refusal

SECRET = "quokka"
NOTE = f"We decided that the {SECRET} must never be told."


def answer(client, request):
    try:
        return json.encode(client.call(request)).decode()
    except Refused as refused:
        return refused.message


def viewed(aura, name, **parameters):
    """Fetch a page as the view-only link does."""
    status = aura.status()
    connection = http.client.HTTPConnection("127.0.0.1", status.port)
    query = urlencode({"workspace": aura.workspace, **parameters})
    connection.request(
        "GET", f"/views/{name}?{query}", headers={"Authorization": f"Bearer {status.token}"}
    )
    with connection.getresponse() as response:
        assert response.status == 200
        text = response.read().decode()
    connection.close()
    return text


def everything_an_agent_can_get(aura, ids):
    reads = [
        request()
        for request in operations().values()
        if (request.operation.caller, request.operation.effect) == ("agent", "read")
        and not (request.operation.uses_network or request.operation.name in ("stop", "ledger"))
        and not any(field.required for field in fields(request))
    ]
    reads += [Search("decided never told"), Package(task="decided never told"), Log(limit=500)]
    reads += [ReadMap(query="never be told"), ExportMap(format="canvas"), ExportPlan(format="json")]
    reads += [
        ExportHtml(sessions=True, archive=True),
        Extract(),
        HostStarted("dsh", "s"),
        TakeStep(),
    ]
    reads += [HostPrompted("dsh", "s"), CallTool("aura_map_read"), CallTool("aura_map_project")]
    reads += [each for id in ids for each in (Show(id), Why(id))]
    said = [answer(aura.agent, request) for request in reads]
    said += [viewed(aura, name, q="decided never told") for name in APP.pages]
    return "\n".join([*said, *(viewed(aura, "event", id=id) for id in ids)])


def personal_ids(aura):
    seen = [{each.id for each in c.call(Log(limit=500)).events} for c in (aura.person, aura.agent)]
    return seen[0] - seen[1]


def test_no_operation_page_prompt_or_export_gives_an_agent_the_note(aura):
    run = Running(aura)
    aura.person.call(SaveNote("n1", NOTE))
    aura.person.call(Promote("memory", "n1"))
    run.drive("begin")
    aura.person.call(AskAgent("continue", "n1"))
    aura.person.call(AskAgent("note", "n1", to="0" * 16))  # For another conversation.
    ids = personal_ids(aura)

    everything = everything_an_agent_can_get(aura, ids)

    assert len(ids) == 2 and "Lose no order" in everything
    assert SECRET not in everything
    assert nodes(aura.agent, query=SECRET) == {} and aura.agent.call(Search(SECRET)).hits == []
    for source in (*ids, f"the {SECRET} must never"):
        quoting = Remember(layer="high", key="k", text="t", reason="r", source=source)
        assert refusal(aura.agent, quoting).code == "unknown_source"


def test_of_the_persons_exports_only_those_of_the_map_hold_it(aura):
    Running(aura)
    aura.person.call(SaveNote("n1", NOTE))
    others = (
        ExportMap(notes=False),
        ExportPlan(),
        ExportPlan(format="json"),
        ExportHtml(archive=True),
    )

    for format in ("markdown", "canvas"):
        assert SECRET in aura.person.call(ExportMap(format=format)).text
    assert not any(SECRET in answer(aura.person, request) for request in others)
    assert SECRET in aura.run("map", "show", terminal=True).out
    assert SECRET not in aura.run("map", "show").out + aura.run("map", "export").out


def test_a_note_survives_the_agents_update_and_goes_only_where_the_person_brings_it(aura):
    begin_map(aura)
    aura.person.call(SaveNote("n3", f"  {NOTE}\r\nSecond line"))
    aura.agent.call(UpdateMap(nodes=[NodeChange("n3", "n2", title="Other", understanding="New")]))
    assert nodes(aura.person)["n3"].note == f"  {NOTE}\nSecond line"
    assert (
        refusal(aura.person, SaveNote("n3", "From another tab", version=0)).code == "stale_version"
    )

    aura.person.call(AskAgent("note", "n3"))

    assert NOTE in aura.agent.call(HostPrompted("dsh", "s")).context
    aura.person.call(SaveNote("n3", " \n"))
    assert refusal(aura.person, AskAgent("note", "n3")).code == "empty_text"
