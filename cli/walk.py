"""Bare `aura review`: the inbox, one item and one key at a time."""

import click

from aura.cli import describing
from aura.cli.invocation import Invocation
from aura.schema.errors import Refused
from aura.schema.review import INBOX_ITEMS_MAX, Action, Awaiting, Inbox, Review, Reviewed

_KEYS: dict[Action, str] = {
    "accept": "a",
    "confirm": "c",
    "edit": "e",
    "reject": "r",
    "retire": "r",
    "defer": "d",
}


def everything(aura: Invocation) -> list[Awaiting]:
    return aura.call(Inbox(limit=INBOX_ITEMS_MAX)).items


def _request(item: Awaiting, action: Action, signer: str) -> Review | None:
    request = Review(id=item.id, action=action, version=item.version, signer=signer)
    if action == "edit":
        request.text = click.edit(item.text)
        return request if request.text else None
    if action == "reject":
        request.reason = click.prompt(
            "Reason, which agents are told", "", show_default=False, err=True
        )
    return request


def walk(aura: Invocation, signer: str) -> None:
    if not aura.client.is_person():
        raise Refused("person_only", "Only a person, on a terminal, can review. See `aura inbox`.")
    passed: set[str] = set()
    done: list[tuple[Reviewed, str]] = []  # What to undo, and what then comes back.
    while True:
        waiting = [
            item for item in aura.call(Inbox(limit=len(passed) + 1)).items if item.id not in passed
        ]
        item = waiting[0] if waiting else None
        if item is None and not done:
            break
        aura.tell("\n" + (describing.awaiting(item, full=True) if item else "That was the last."))
        actions = {_KEYS[action]: action for action in item.actions} if item else {}
        names = [*actions.values(), *["skip"] * bool(item), *["undo"] * bool(done), "quit"]
        aura.tell("  ".join(f"[{name[0]}]{name[1:]}" for name in names))
        key = click.getchar().lower()
        try:
            if key == "u" and done:
                last, shown = done.pop()
                aura.call(Review(id=last.id, action="undo", version=last.version, signer=signer))
                passed.discard(shown)
            elif key == "q" or item is None:
                break
            elif key == "s":
                passed.add(item.id)
            elif key in actions and (request := _request(item, actions[key], signer)):
                reviewed = aura.call(request)
                aura.tell(f"{reviewed.status} {reviewed.id}")
                passed.update([item.id] if request.action == "defer" else [])
                done += [] if request.action == "confirm" else [(reviewed, item.id)]
        except Refused as refusal:
            aura.tell(refusal.message)
    left = aura.call(Inbox(limit=1)).total
    aura.answer({"reviewed": len(done), "waiting": left}, f"Still waiting: {left}.")
