"""What `aura connect` and `aura disconnect` share."""

from aura.cli.invocation import Invocation
from aura.daemon.hosts.settings_edits import Plan
from aura.daemon.ledger.redact import mask
from aura.schema.errors import Refused


def changes(plan: Plan) -> list[str]:
    lines = []
    for edit in plan.edits:
        verb = "Create" if edit.old is None else "Delete" if edit.new is None else "Change"
        lines += [f"{verb} {edit.path}", *(f"  {mask(line)}" for line in edit.difference())]
    return lines or ["The host's settings need no change."]


def changed(plan: Plan) -> dict[str, object]:
    return {"changed": [str(edit.path) for edit in plan.edits]}


def require_person(aura: Invocation, command: str) -> None:
    if not aura.client.is_person():
        raise Refused(
            "person_only",
            f"Only a person may change what is captured. Run `aura {command}` in a terminal of "
            "your own, or add --dry-run to see what it would do.",
        )
