"""A map of the shop's move to PostgreSQL, with a run whose report does not hold up."""

from aura.cli.demo.project import SESSION, Demo
from aura.schema.maps import TOOLSET, CreateMap, NodeChange, PoolNodes, SaveNote, UpdateMap
from aura.schema.plans import ConfirmPlan, Edge, Gap, Graph, Step, WritePlan
from aura.schema.runs import Cited, DriveRun, ReportStep, StartRun, TakeStep
from aura.schema.toolsets import SwitchToolset

# Each root, with what is understood of it, and its children.
_DIRECTIONS = {
    ("Charge exactly once", "A timeout is retried as a new charge."): (
        "Send an idempotency key",
        "Reconcile with the gateway nightly",
        "Fix refunds the same way",
    ),
    ("Let two workers write", "SQLite has one writer, so the second worker waits or fails."): (
        "Move orders to PostgreSQL",
        "Queue writes behind one worker",
    ),
    ("Notice it sooner", "Customers told us before any alert did."): (
        "Alert on two charges for one order",
        "Show retries on the order page",
    ),
}
# Each step's id, kind, title, instruction, criteria and the nodes that it covers.
_STEPS: tuple[tuple[str, str, str, str, list[str], list[str]], ...] = (
    ("key", "task", "Send a key with each charge", "Pass the order id as the idempotency key.",
     ["A timeout charges once", "The whole suite passes"], ["n2"]),
    ("review", "checkpoint", "Review the payment change", "Read the diff before orders move.",
     ["The evidence shows passing tests"], []),
    ("cutover", "decision", "Choose the cutover", "Weigh downtime against the extra work.",
     ["The choice names the expected downtime"], ["n6"]),
    ("stop", "task", "Copy orders in a pause", "Stop both workers, copy, and switch.",
     ["Row counts match"], ["n6"]),
    ("dual", "task", "Write to both, then switch", "Write to both for a day, and compare.",
     ["No order differs for a day"], ["n6"]),
    ("restore", "task", "Go back to SQLite", "Point the workers at the old file.",
     ["Orders can be placed"], []),
    ("release", "checkpoint", "Approve the release", "Check the counts.", ["No order is lost"], []),
)  # fmt: skip
_EDGES = (
    ("key", "review", "success", None),
    ("review", "cutover", "success", None),
    ("cutover", "stop", "route", "pause"),
    ("cutover", "dual", "route", "dual-write"),
    ("stop", "release", "success", None),
    ("stop", "restore", "failure", None),
    ("dual", "release", "success", None),
)


def _explore(demo: Demo) -> str:
    goal, principle = "No customer is charged twice, and no order is lost.", "By cause of harm"
    map = demo.person.call(CreateMap("Make checkout safe to retry", goal, principle)).map
    nodes = []
    for (root, understanding), children in _DIRECTIONS.items():
        nodes.append(
            NodeChange(ref=root, title=root, understanding=understanding, status="expanded")
        )
        nodes += [NodeChange(parent=root, title=child) for child in children]
    nodes[1].understanding = "The gateway ignores a second charge with the same key for 24 hours."
    nodes[1].open_questions, nodes[1].next_step = "Do refunds take a key?", "Test a timeout."
    nodes[6].status = "parked"
    demo.person.call(SwitchToolset(TOOLSET, True))
    demo.agent.call(UpdateMap(map, nodes=nodes, session=SESSION))
    demo.person.call(SaveNote("n6", "Ask finance for a quiet hour first.", map=map))
    demo.person.call(PoolNodes(["n2", "n6", "n9"], map=map))
    return map


def fill(demo: Demo) -> None:
    map = _explore(demo)
    steps = [
        Step(
            id=id,
            kind=kind,
            title=title,
            instruction=text,
            completion_criteria=criteria,
            source_node_ids=covers,
        )
        for id, kind, title, text, criteria, covers in _STEPS
    ]
    edges = [Edge(source=a, to=b, condition=when, route_key=key) for a, b, when, key in _EDGES]
    gap = Gap(title="Alerting", reason="It needs the new database.", source_node_ids=["n9"])
    demo.agent.call(WritePlan(Graph(start_node_id="key", nodes=steps, edges=edges), [gap], map))
    demo.person.call(ConfirmPlan("Demo", map=map))
    run = demo.person.call(StartRun(map)).run
    demo.person.call(DriveRun("begin", run))
    demo.agent.call(TakeStep(run, SESSION))
    evidence: list[Cited | str] = [Cited("1 failed, 17 passed", 1), Cited("64 passed in 8.02s", 2)]
    summary = "Each charge now carries the order id as its key. The tests pass."
    outputs = ["shop/payments.py"]
    demo.agent.call(
        ReportStep(run, "key", "completed", summary, evidence, outputs, session=SESSION)
    )
