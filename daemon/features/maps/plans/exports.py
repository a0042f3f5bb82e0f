"""A plan and its run as Ariadne's execution JSON, and as Markdown with a Mermaid diagram."""

import re
from typing import Any

from msgspec import json, to_builtins

from aura.schema.fences import fenced
from aura.schema.maps import Node
from aura.schema.markdown import escaped
from aura.schema.plans import Graph, Step
from aura.schema.projects import Project
from aura.schema.run_rules import ACTIVE
from aura.schema.runs import Attempt, Board, Run, Shown, StepState

_SHAPES = {"task": ("[", "]"), "decision": ("{", "}"), "checkpoint": ("[[", "]]")}
_MERMAID_SYNTAX = re.compile(r"""[&<>"'|\[\]{}()`#\\\r\n%]""")


def _present(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value or value == 0}


def _result(attempt: Attempt) -> dict[str, Any]:
    return _present(
        summary=attempt.summary,
        outputRefs=attempt.outputs,
        evidence=[*attempt.claims, *map(Shown.line, attempt.evidence)],
        startedAt=attempt.began,
        completedAt=attempt.ended,
    )


def _state(step: Step, state: StepState) -> dict[str, Any]:
    """Ariadne has no `sent` and no rejected checkpoint. They are ready, and still waiting."""
    is_rejected = step.kind == "checkpoint" and state.status == "failed"
    return _present(
        status="waiting" if is_rejected else state.status.replace("sent", "ready"),
        attempts=state.tries,
        routeKey=state.route,
        **_result(state.attempts[-1]) if state.attempts else {},
        history=[{"status": each.status, **_result(each)} for each in state.attempts],
    )


def _run(board: Board, run: Run) -> dict[str, Any]:
    pairs = zip(board.plan.graph.nodes, run.steps, strict=True)
    states = {s.id: _state(step, s) for step, s in pairs if s.status != "pending" or s.attempts}
    status = run.status.replace("sent", "ready")
    if run.status == "blocked" and states[run.current or ""]["status"] == "waiting":
        status = "waiting"
    return _present(
        version=1,
        id=f"run-{run.id}",
        planGeneratedAt=board.written,
        status=status,
        currentNodeId=run.current,
        nodeStates=states,
        startedAt=run.started,
        updatedAt=run.changed,
        completedAt=None if run.status in ACTIVE else run.changed,
    )


def _note(node: Node) -> str:
    return "\n\n".join(f"## {name}\n{text}" for name, text in node.summary())


def as_json(board: Board, project: Project) -> str:
    frame = {"goal": board.goal, "organizingPrinciple": board.principle}
    document = {
        "schema": "dsh.brainstorm.execution",
        "version": 1,
        "topic": board.topic,
        "projectId": project.id,
        "project": _present(title=project.title, goal=project.goal),
        **({"frame": frame} if any(frame.values()) else {}),
        "sources": [_present(id=n.id, title=n.title, note=_note(n)) for n in board.sources],
        "finalPlan": {"version": 2, **to_builtins(board.plan), "generatedAt": board.written},
        **({"executionRun": _run(board, board.run)} if board.run else {}),
    }
    return json.format(json.encode(document)).decode() + "\n"


def mermaid(graph: Graph) -> str:
    def quoted(text: str) -> str:
        return '"' + _MERMAID_SYNTAX.sub(lambda match: f"#{ord(match[0])};", text) + '"'

    ids = {step.id: f"n{n}" for n, step in enumerate(graph.nodes, 1)}
    lines = ["flowchart LR"]
    for step in graph.nodes:
        opens, closes = _SHAPES[step.kind]
        label = quoted(f"{step.kind.capitalize()}: {step.title}")
        lines.append(f"  {ids[step.id]}{opens}{label}{closes}")
    for edge in graph.edges:
        condition = ": ".join(filter(None, (edge.condition, edge.route_key)))
        label = quoted(" · ".join(filter(None, (condition, edge.label))))
        lines.append(f"  {ids[edge.source]} -->|{label}| {ids[edge.to]}")
    return "\n".join(lines)


def _listed(name: str, entries: list[str]) -> list[str]:
    items = "\n".join(f"- {escaped(entry, '  ')}" for entry in entries)
    return [f"**{name}**", items] if entries else []


def _step(board: Board, step: Step, state: StepState | None, heading: str) -> list[str]:
    facts = [step.kind.capitalize(), f"`{step.id}`", *([state.status] if state else [])]
    sources = [node.title for node in board.sources if node.id in step.source_node_ids]
    blocks = [
        f"{heading} {escaped(step.title)}",
        " · ".join(facts),
        escaped(step.instruction),
        *_listed("Covers", sources),
        *_listed("Inputs", step.required_inputs),
        *_listed("Outputs", step.expected_outputs),
        *_listed("Criteria", step.completion_criteria),
    ]
    for n, attempt in enumerate(state.attempts if state else (), 1):
        status = " · ".join(filter(None, (attempt.status, attempt.route, attempt.signer)))
        blocks.append(f"**Attempt {n}: {escaped(status)}.** {escaped(attempt.summary)}".rstrip())
        blocks += _listed("Made", list(attempt.outputs))
        blocks += _listed("Evidence", [*attempt.claims, *map(Shown.line, attempt.evidence)])
    return blocks


def plan_section(board: Board) -> str:
    """Return the plan under a second-level heading."""
    run, signer = board.run, board.confirmed_by
    status = "Not confirmed" if signer is None else f"Confirmed by {escaped(signer) or 'a person'}"
    blocks = ["## Plan", status + (f" · run `{run.id}` is {run.status}" if run else "")]
    blocks.append(fenced(mermaid(board.plan.graph), "mermaid"))
    for n, step in enumerate(board.plan.graph.nodes):
        blocks += _step(board, step, run.steps[n] if run else None, f"### {n + 1}.")
    gaps = [": ".join(filter(None, (gap.title, gap.reason))) for gap in board.plan.uncovered]
    return "\n\n".join([*blocks, *_listed("Gaps", gaps)]) + "\n"


def as_markdown(board: Board, project: Project) -> str:
    frame = (
        ("Project", project.title),
        ("Goal", board.goal),
        ("Organising principle", board.principle),
    )
    blocks = [f"# {escaped(board.topic)}"]
    blocks += [f"**{name}:** {escaped(text)}" for name, text in frame if text]
    blocks += [plan_section(board).rstrip(), *["## Sources"] * bool(board.sources)]
    for node in board.sources:
        blocks.append(f"### {escaped(node.title)}")
        blocks += [f"*{name}:* {escaped(text)}" for name, text in node.summary()]
    return "\n\n".join(blocks) + "\n"
