"""Reads many memory candidates as one list in the terminal, and reviews them together."""

import re

import click

from aura.cli import memory_text
from aura.cli.invocation import Invocation
from aura.cli.wording import counted, indented
from aura.schema.errors import Refused
from aura.schema.review import INBOX_ITEMS_MAX, Action, Awaiting, Inbox, Review


def _entry(item: Awaiting, numbers: dict[str, int]) -> str:
    number = numbers[item.id]
    lines = [f"{number}. {item.title}{' (deferred)' * item.deferred}", indented(item.text, 4)]
    lines += [
        memory_text.field(name.replace("_", " ").capitalize(), value)
        for name, value in item.details.items()
        if (name, value) != ("layer", "high")
    ]
    lines += [memory_text.field("Replaces", item.replaces.text)] if item.replaces else []
    lines += memory_text.nearest([each for each in item.resembles if each.id not in numbers])
    if listed := [f"{numbers[e.id]}. {e.title}" for e in item.resembles if e.id in numbers]:
        lines.append(memory_text.field("Near, in this list", ", ".join(listed)))
    return "\n".join(lines)


def _numbers(typed: str, most: int) -> set[int]:
    found: set[int] = set()
    for part in re.sub(r"\s*-\s*", "-", typed).replace(",", " ").replace("，", " ").split():
        span = re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", part)
        if not span or not 1 <= int(span[1]) <= int(span[2] or span[1]) <= most:
            raise click.BadParameter(f"{part!r} is not a number or a range from 1 to {most}.")
        found.update(range(int(span[1]), int(span[2] or span[1]) + 1))
    return found


def review_batch(aura: Invocation, request: Review, *, yes: bool) -> None:
    """Show the batch that the request names, let the person trim it, and review the rest."""
    if not aura.client.is_person():
        raise Refused("person_only", "Only a person, on a terminal, can review. See `aura inbox`.")
    waiting = aura.call(Inbox(limit=INBOX_ITEMS_MAX)).items
    if not (items := [item for item in waiting if item.is_in(request.id)]):
        names = ", ".join(dict.fromkeys(repr(item.batch) for item in waiting if item.batch))
        others = f"There are batches from {names}." if names else "See `aura inbox`."
        raise Refused("not_found", f"No candidate waits in the batch {request.id!r}. {others}")
    action: Action = request.action
    numbers = {item.id: number for number, item in enumerate(items, 1)}
    aura.tell("\n".join(_entry(item, numbers) for item in items))
    if not yes:
        left_out = click.prompt(
            "\nNumbers to leave in the inbox, such as 3 7-9, or Enter for none",
            "",
            value_proc=lambda typed: _numbers(typed, len(items)),
            show_default=False,
            err=True,
        )
        items = [item for item in items if numbers[item.id] not in left_out]
        aura.confirm(f"{action.capitalize()} {counted(len(items), 'candidate')}?", yes=not items)
    request.versions = {item.id: item.version for item in items}
    request.members = list(request.versions)
    done = aura.call(request)
    said = f"{done.status.capitalize()} {counted(done.count, 'candidate')}."
    aura.answer(done, f"{said} `aura review {done.id} undo` takes that back.")
