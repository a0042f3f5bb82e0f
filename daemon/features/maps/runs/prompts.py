"""What an agent is told to do for one node of a run."""

from aura.schema.runs import Attempt, Board, Run

# A prompt always holds the whole node. Context is added up to this size, most relevant first.
CONTEXT_BYTES_MAX = 4000


def _said(attempt: Attempt) -> str:
    route = f" (route {attempt.route})" if attempt.route else ""
    outputs = f" Outputs: {', '.join(attempt.outputs)}" if attempt.outputs else ""
    return f"{attempt.status}{route}: {' '.join(attempt.summary.split())}{outputs}"


def _context(board: Board, run: Run, node: str) -> list[str]:
    tried = {step.id: [a for a in step.attempts if a.ended] for step in run.steps}
    lines = [
        f"The person rejected checkpoint {id}: {attempts[-1].summary or 'no reason given'}"
        for id, attempts in tried.items()
        if attempts and attempts[-1].status == "rejected"
    ]
    lines += [f"Earlier attempt, {_said(attempt)}" for attempt in reversed(tried[node])]
    for source in board.sources:
        if source.id in board.step(node).source_node_ids:
            parts = "".join(f" {name}: {text}" for name, text in source.summary())
            lines.append(f"From the map, {source.id} {source.title}.{parts}")
    earlier = [id for id in reversed(run.path) if id != node and tried[id]]
    lines += [f"Result of {id}, {_said(tried[id][-1])}" for id in earlier]
    kept, room = [], CONTEXT_BYTES_MAX
    for line in lines:
        if (size := len(line.encode())) <= room:
            kept.append("- " + line.replace("\n", "\n  "))
            room -= size
    if len(kept) < len(lines):
        kept.append(f"- {len(lines) - len(kept)} more: see aura_plan_read and aura_map_read.")
    return ["Context:", *kept] if kept else []


def _heading(board: Board, run: Run, node: str) -> str:
    return f"Aura run {run.id}, node {node}, of the plan for: {board.topic}"


def prompt_for(board: Board, run: Run, node: str, remark: str) -> str:
    step = board.step(node)
    routes = [
        f"- {edge.route_key}: {edge.label or board.step(edge.to).title}"
        for edge in board.plan.graph.edges
        if edge.source == node and edge.route_key
    ]
    need = "the `route` that you chose" if routes else "`evidence` for each criterion"
    frame = (("Goal", board.goal), ("Organising principle", board.principle))
    blocks = [
        [_heading(board, run, node), *(f"{name}: {text}" for name, text in frame if text)],
        [board.details(step)],
        ["Routes:", *routes] if routes else [],
        [f"The person adds: {remark}"] if remark else [],
        _context(board, run, node),
        [
            f'Do this node only. Then call aura_run_report with run "{run.id}", node "{node}", an '
            f"outcome (completed, failed or blocked), a summary, and if completed, {need}. "
            "Evidence is a tool call's id or an exact quotation of its output, and the person "
            "sees its real outcome. After reporting, stop."
        ],
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def pointer_for(board: Board, run: Run, node: str) -> str:
    return f'{_heading(board, run, node)}\nCall aura_run_step with run "{run.id}" for its prompt.'
