"""Maps, plans and runs for tests to start from."""

import pytest
from msgspec import convert

from aura.schema.errors import Refused
from aura.schema.ledger import Record
from aura.schema.maps import CreateMap, NodeChange, PoolNodes, ReadMap, UpdateMap
from aura.schema.plans import ConfirmPlan, WritePlan
from aura.schema.runs import DriveRun, ReadPlan, ReportStep, StartRun, TakeStep
from aura.schema.toolsets import SwitchToolset


def refusal(client, request):
    with pytest.raises(Refused) as refused:
        client.call(request)
    return refused.value


def step(id, kind="task", *sources, **fields):
    words = {"title": f"Do {id}", "instruction": f"Carry out {id}.", "sourceNodeIds": list(sources)}
    return {"id": id, "kind": kind, **words, "completionCriteria": [f"{id} holds"], **fields}


def edge(source, to, condition="success"):
    if condition in ("success", "failure"):
        return {"from": source, "to": to, "condition": condition}
    return {"from": source, "to": to, "condition": "route", "routeKey": condition}


def branching(source="n1"):
    """build → choose → fast or safe → review. If `fast` fails, `safe` is tried."""
    nodes = [step("build", "task", source), step("choose", "decision"), step("fast"), step("safe")]
    edges = [
        edge("build", "choose"),
        edge("choose", "fast", "quick"),
        edge("choose", "safe", "slow"),
    ]
    edges += [edge("fast", "review"), edge("fast", "safe", "failure"), edge("safe", "review")]
    return {"startNodeId": "build", "nodes": [*nodes, step("review", "checkpoint")], "edges": edges}


def plan_request(graph, **fields):
    return convert({"graph": graph, **fields}, WritePlan)


def add(client, *titles, parent=None, **fields):
    nodes = [NodeChange(title=title, parent=parent, **fields) for title in titles]
    return [each.id for each in client.call(UpdateMap(nodes=nodes)).created]


def begin_map(aura):
    """The agent adds n1 and n2, and n3 under n1."""
    aura.person.call(SwitchToolset("maps", True))
    map = aura.person.call(CreateMap("Storage", "Lose no order")).map
    add(aura.agent, "Database", "Files")
    add(aura.agent, "PostgreSQL", parent="n1", understanding="Two writers")
    return map


def nodes(client, **fields):
    return {node.id: node for node in client.call(ReadMap(**fields)).nodes}


def make_plan(aura, graph=None):
    begin_map(aura)
    aura.person.call(PoolNodes(["n1"]))
    return aura.agent.call(plan_request(graph or branching()))


class Running:
    def __init__(self, aura, graph=None):
        self.aura = aura
        make_plan(aura, graph)
        aura.person.call(ConfirmPlan("Ada"))
        self.id = aura.person.call(StartRun()).run

    def board(self):
        return self.aura.agent.call(ReadPlan(run=self.id))

    def state(self, node):
        return next(each for each in self.board().run.steps if each.id == node)

    def drive(self, action, **fields):
        return self.aura.person.call(DriveRun(action, self.id, **fields))

    def take(self, **fields):
        self.drive("begin", **fields)
        return self.aura.agent.call(TakeStep(self.id))

    def do(self, outcome="completed", **fields):
        node = self.take().node
        fields.setdefault("evidence", [self.aura.agent.call(Record(text=f"saw {node}")).id])
        return self.aura.agent.call(
            ReportStep(self.id, node, outcome, f"{node} {outcome}", **fields)
        )

    def to_checkpoint(self):
        self.do()
        self.do(route="slow")
        return self.do()
