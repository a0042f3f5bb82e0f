"""A run's state machine. Deciders, the projection and the check of Ariadne's logs all use it."""

from msgspec import Struct

from aura.schema.plans import Shape
from aura.schema.runs import (
    CheckpointJudged,
    ResultAdopted,
    RunAdopted,
    RunCancelled,
    RunFacts,
    RunStatus,
    StepBegan,
    StepFacts,
    StepReopened,
    StepReported,
    StepReset,
    StepSent,
    StepStatus,
)

ACTIVE = ("ready", "sent", "running", "waiting", "blocked")

_NEEDS: dict[type[RunFacts], tuple[RunStatus, ...]] = {
    StepSent: ("ready",),
    StepBegan: ("sent",),
    StepReported: ("running",),
    StepReset: ("sent", "running"),
    StepReopened: ("blocked",),
    CheckpointJudged: ("waiting",),
}
WHAT_NEXT: dict[RunStatus, str] = {
    "ready": "The person begins the node, on the Runs page or with `aura run begin`.",
    "sent": "Its prompt waits for an agent, which can ask for it with aura_run_step.",
    "running": "The agent reports with aura_run_report, or the person resets the node.",
    "waiting": "The person approves or rejects the checkpoint in the Inbox.",
    "blocked": "The person retries the node, goes back to an earlier one, or cancels the run.",
    "completed": "The person may start another run.",
    "cancelled": "The person may start another run.",
}


class Progress(Struct):
    """Each list but `path` has one item for each step of the plan."""

    shape: Shape
    status: RunStatus
    states: list[StepStatus]
    tries: list[int]
    routes: list[int | None]  # The link that a completed decision took.
    path: list[int]  # The steps that were entered. The last is the current one.

    @property
    def is_active(self) -> bool:
        return self.status in ACTIVE

    @property
    def current(self) -> int:
        return self.path[-1]

    def link_from(self, step: int) -> int | None:
        """Return the link that a step's result takes, if it takes one."""
        if self.states[step] == "failed":
            return next(iter(self.shape.leaving(step, "failure")), None)
        if self.states[step] != "completed":
            return None
        return next(iter(self.shape.leaving(step, "success")), self.routes[step])


def started(shape: Shape) -> Progress:
    size = len(shape.kinds)
    progress = Progress(shape, "ready", ["pending"] * size, [0] * size, [None] * size, [])
    enter(progress, shape.start)
    return progress


def enter(progress: Progress, step: int) -> None:
    progress.path.append(step)
    if progress.states[step] == "completed":  # Ariadne's version 1 plans can finish it early.
        _leave(progress, step)
    elif progress.shape.kinds[step] == "checkpoint":
        progress.status = progress.states[step] = "waiting"
    else:
        progress.status = progress.states[step] = "ready"


def _leave(progress: Progress, step: int) -> None:
    if (link := progress.link_from(step)) is not None:
        enter(progress, progress.shape.links[link].to)
    else:
        progress.status = "completed" if progress.states[step] == "completed" else "blocked"


def objection(progress: Progress, move: RunFacts) -> str | None:
    """Return why a move is illegal, or None if it is legal."""
    size, links = len(progress.states), len(progress.shape.links)
    if isinstance(move, RunAdopted):
        fits = len(move.states) == size and all(
            route is None or route < links for route in move.routes
        )
        return None if fits else "it is a state of another plan"
    if isinstance(move, ResultAdopted):
        return None if move.step < size else "it is a result of another plan"
    if not progress.is_active:
        return f"the run is {progress.status}"
    if not isinstance(move, StepFacts):
        return None
    is_back = isinstance(move, StepReopened) and move.step in progress.path
    if move.step != progress.current and not is_back:
        return "it is not the current node"
    if progress.status not in _NEEDS[type(move)]:
        return f"the current node is {progress.states[progress.current]}"
    if isinstance(move, StepReported):
        routes = progress.shape.leaving(move.step, "route") if move.outcome == "completed" else []
        if move.route not in routes and (routes or move.route is not None):
            return (
                "it needs one of its routes" if routes else "only a completed decision has routes"
            )
    return None


def advance(progress: Progress, move: RunFacts) -> None:
    """Apply a move. The caller must first check it with `objection`."""
    match move:
        case StepSent(step=step):
            progress.status = progress.states[step] = "sent"
        case StepBegan(step=step):
            progress.status = progress.states[step] = "running"
            progress.tries[step] += 1
        case StepReset(step=step):
            progress.status = progress.states[step] = "ready"
        case StepReported(step=step):
            progress.states[step], progress.routes[step] = move.outcome, move.route
            _leave(progress, step)
        case CheckpointJudged(step=step):
            progress.states[step] = "completed" if move.approved else "failed"
            _leave(progress, step)
        case StepReopened(step=step):
            while step in progress.path:
                later = progress.path.pop()
                progress.states[later], progress.routes[later] = "pending", None
            enter(progress, step)
        case RunCancelled():
            progress.status = "cancelled"
        case RunAdopted():
            progress.status, progress.path = move.status, list(move.path)
            progress.states, progress.tries = list(move.states), list(move.tries)
            progress.routes = list(move.routes)
