"""Check a `brainstorm-execution.json`."""

from codecs import BOM_UTF8

from msgspec import Struct, json

from aura.daemon.hosts.dsh.ariadne.plan import items_of, read_plan
from aura.daemon.hosts.dsh.ariadne.run import doubts, read_run, state_faults
from aura.daemon.hosts.records import DECODE_ERRORS, Record, obj, string
from aura.schema.errors import Refused
from aura.schema.maps import NODES_MAX
from aura.schema.plan_rules import refuse_faults
from aura.schema.plans import STEPS_MAX, Plan, PlanFault

SCHEMA = "dsh.brainstorm.execution"
FILE_BYTES_MAX = 16 << 20

# Faults that leave the graph sound enough to follow a run through it.
_OF_WORDS = ("too_long", "missing_", "uncovered", "unknown_source")


class Checked(Struct):
    ok: bool
    faults: list[PlanFault]
    warnings: list[PlanFault] = []
    nodes: int = 0
    run: str | None = None


class _Source(Struct):
    id: str = ""
    title: str = ""


def _number(text: str) -> float:
    """To Ariadne, which is JavaScript, 1.0 is a whole number."""
    return int(value) if (value := float(text)).is_integer() else value


def parse(data: bytes) -> Record | PlanFault:
    if len(data) > FILE_BYTES_MAX:
        message = f"It is over {FILE_BYTES_MAX >> 20} MiB, which no plan is. Check the path."
        return PlanFault("too_large", "file", message)
    try:
        document = json.Decoder(float_hook=_number).decode(data.removeprefix(BOM_UTF8))
    except DECODE_ERRORS as error:
        return PlanFault(
            "invalid_json", "file", f"It is not JSON in UTF-8 ({error}). Export again."
        )
    if type(document) is not dict:
        return PlanFault("bad_type", "file", "It must hold one JSON object.")
    return document


def plan_in(data: bytes) -> Plan:
    """Read the plan of an execution JSON, or a bare one. Its map's pool will judge the rest."""
    if isinstance(document := parse(data), PlanFault):
        raise Refused(document.code, document.message)
    plan, faults = read_plan(obj(document.get("finalPlan", document)), {})
    if any(fault.code == "bad_type" for fault in faults):
        refuse_faults([fault for fault in faults if fault.code != "unknown_source"])
    return plan


def _pool(document: Record, faults: list[PlanFault]) -> dict[str, str]:
    pool: dict[str, str] = {}
    sources = items_of(document.get("sources"), _Source, "sources", NODES_MAX, faults)
    for n, source in enumerate(sources[: NODES_MAX + 1]):
        if not source.id or source.id in pool:
            faults.append(PlanFault("bad_id", f"sources[{n}]", "It needs an id of its own."))
        else:
            pool[source.id] = source.title
    if len(sources) > NODES_MAX:
        faults.append(PlanFault("bad_size", "sources", f"A map has at most {NODES_MAX:,} nodes."))
    return pool


def check_execution(data: bytes) -> Checked:
    if isinstance(document := parse(data), PlanFault):
        return Checked(False, [document])
    faults: list[PlanFault] = []
    if document.get("schema") != SCHEMA:
        faults.append(PlanFault("bad_schema", "file", f"`schema` must be {SCHEMA!r}."))
    if document.get("version") != 1 or document.get("version") is True:
        faults.append(PlanFault("bad_version", "file", "`version` must be 1."))
    if not string(document.get("topic")).strip():
        faults.append(PlanFault("missing_topic", "file", "It has no topic. Give one."))
    pool = _pool(document, faults)
    if type(raw := document.get("finalPlan")) is not dict:
        return Checked(
            False, [*faults, PlanFault("no_plan", "file", "It has no finalPlan object.")]
        )
    plan, found = read_plan(raw, pool)
    checked = Checked(False, faults + found, nodes=len(plan.graph.nodes))
    if (stored := document.get("executionRun")) is not None:
        about = (obj(stored), plan, raw.get("generatedAt"))
        if all(fault.code.startswith(_OF_WORDS) for fault in found):
            run, run_faults = read_run(*about)
            checked.faults += run_faults
            checked.run = run.progress.status
            checked.warnings = [] if run_faults else list(doubts(run, plan))
        elif checked.nodes <= STEPS_MAX:
            checked.faults += state_faults(*about)[1]
    checked.ok = not checked.faults
    return checked
