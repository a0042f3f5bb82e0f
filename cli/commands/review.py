"""Commands with which a person reads the inbox and signs what is in it."""

from contextlib import suppress
from typing import Any, get_args

import click

from aura.cli import memory_text
from aura.cli.batches import review_batch
from aura.cli.commands.memory import note_options, replaces_option, signed
from aura.cli.invocation import (
    CommandGroup,
    Invocation,
    idempotency_option,
    signer_option,
    yes_option,
)
from aura.schema.archive import Show
from aura.schema.browser import open_or_explain
from aura.schema.daemon import MakeSignInLink, Status
from aura.schema.errors import Refused
from aura.schema.memory import ConfirmMemories, MemoryView, Version, Why, refuse_unless_allowed
from aura.schema.overview import InboxAll
from aura.schema.review import (
    EVERY_CANDIDATE,
    INBOX_ITEMS_MAX,
    OF_SIGNED,
    Action,
    Awaiting,
    Inbox,
    Review,
    Reviewed,
)
from aura.schema.taste import ListTaste

commands = CommandGroup()

_KEYS: dict[Action, str] = {
    "accept": "a",
    "confirm": "c",
    "edit": "e",
    "reject": "r",
    "retire": "r",
    "defer": "d",
}


def _inbox_items(aura: Invocation) -> list[Awaiting]:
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


def _review_inbox(aura: Invocation, signer: str) -> None:
    """Show the inbox one item at a time, and act on each with a single key press."""
    if not aura.client.is_person():
        raise Refused("person_only", "Only a person, on a terminal, can review. See `aura inbox`.")
    passed: set[str] = set()
    done: list[tuple[Reviewed, str]] = []  # Each review, with the id of its inbox item.
    while True:
        waiting = [
            item for item in aura.call(Inbox(limit=len(passed) + 1)).items if item.id not in passed
        ]
        item = waiting[0] if waiting else None
        if item is None and not done:
            break
        aura.tell("\n" + (memory_text.awaiting(item, full=True) if item else "That was the last."))
        actions = {_KEYS[action]: action for action in item.actions} if item else {}
        names = [*actions.values(), *["skip"] * bool(item), *["undo"] * bool(done), "quit"]
        near = item.resembles if item and item.kind == "memory" else []
        olds = {str(number): old for number, old in enumerate(near, 1) if not old.waits}
        choices = [f"[{name[0]}]{name[1:]}" for name in names]
        aura.tell("  ".join([*choices, *(f"[{n}] replace {old.title}" for n, old in olds.items())]))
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
            elif (action := "accept" if key in olds else actions.get(key)) and (
                request := _request(item, action, signer)
            ):
                request.replaces = olds[key].id if key in olds else None
                reviewed = aura.call(request)
                retired = f", and retired {olds[key].title}" if key in olds else ""
                aura.tell(f"{reviewed.status} {reviewed.id}{retired}")
                passed.update([item.id] if request.action == "defer" else [])
                done += [] if request.action == "confirm" else [(reviewed, item.id)]
        except Refused as refusal:
            aura.tell(refusal.message)
    left = aura.call(Inbox(limit=1)).total
    aura.answer({"reviewed": len(done), "waiting": left}, f"Still waiting: {left}.")


def _memory_named(aura: Invocation, request: Review) -> Version | None:
    """Return the one version of a memory that a review's id or key means."""
    versions: list[Version] = []
    with suppress(Refused):
        versions = [v for each in aura.call(Why(key=request.id)).histories for v in each.versions]
    named = request.id.strip().lower()
    waiting = [v for v in versions if v.memory.status in ("pending", "deferred")]
    holding = [v for v in versions if v.memory.status in ("current", "expired", "upcoming")]
    found = (
        [v for v in versions if named in (v.memory.id, v.memory.id[-8:])]
        or (holding if request.action in OF_SIGNED else waiting or holding)
        or sorted(versions, key=lambda v: (v.memory.status == "disputed", v.memory.proposed))[-1:]
    )
    if len(found) > 1:
        ids = ", ".join(v.memory.id for v in found)
        raise Refused("ambiguous_key", f"The key {request.id!r} could mean {ids}. Use one id.")
    if found and request.action == "undo" and found[0].memory.status == "edited":
        id = found[0].memory.id  # Undo applies to the version that the edit created.
        return next((v for v in holding if v.origin and v.origin.id == id), found[0])
    return next(iter(found), None)


def _show_dispute(aura: Invocation, request: Review, memory: MemoryView) -> None:
    """Print every side, since one signature ends them all."""
    sides = [
        item
        for item in _inbox_items(aura)
        if (item.kind, item.title) == ("disputed", memory.key)
        and item.details.get("branch", "") == memory.branch
    ]
    aura.tell("\n".join(memory_text.awaiting(item, full=False) for item in sides))
    if request.action == "accept" and not memory.id.endswith(request.id.strip().lower()):
        raise Refused("ambiguous_key", "That key is disputed. Accept one version by its id.")
    request.id, request.version = memory.id, sides[0].version if sides else memory.version


def _show_before_signing(aura: Invocation, request: Review) -> None:
    """Print the item under review, and pin the request to the version that was printed.

    What is sure to be refused is refused now, before the person is asked.
    """
    request.check_edit()
    if version := _memory_named(aura, request):
        if version.memory.status == "disputed":
            return _show_dispute(aura, request, version.memory)
        request.id, request.version = version.memory.id, version.memory.version
    named = request.id.strip().casefold()
    items = [i for i in _inbox_items(aura) if named in (i.id, i.id[-8:], i.title.casefold())]
    if len(items) == 1 and request.action in items[0].actions:
        request.id, request.version = items[0].id, items[0].version
        aura.tell(memory_text.awaiting(items[0], full=True))
        if request.replaces and request.action == "accept":
            old = _memory_named(aura, Review(id=request.replaces, action="retire"))
            if old:
                request.replaces = old.memory.id
                aura.tell(memory_text.field(f"This retires {old.memory.key!r}", old.memory.text))
    elif version:
        memory = version.memory
        state = "current" if memory.status in ("expired", "upcoming") else memory.status
        if not request.idempotency_key:
            refuse_unless_allowed(memory.id, "erased" if memory.erased else state, request.action)
        aura.tell(
            f"Memory {memory.id}  {memory.key} ({memory.status})\n{memory_text.memory(memory)}"
        )
        if request.action == "undo" and version.undo_would:
            aura.tell(f"This will {version.undo_would} it, and its signature stays.")
        for each in version.restores if request.action == "undo" else ():
            aura.tell(memory_text.field(f"This brings back {each.title!r}", each.text))
    elif not (_show_taste(aura, request) or items or _is_event(aura, named)):
        raise request.not_found()


def _show_taste(aura: Invocation, request: Review) -> bool:
    listed = aura.call(ListTaste(retired=True))
    for taste in (*listed.tastes, *listed.cards):
        if request.id.strip().lower() in (taste.id, taste.id[-8:]):
            aura.tell(memory_text.taste(taste))
            if request.action == "undo" and (before := taste.restores):
                aura.tell(memory_text.field(f"This brings back ({before.title})", before.text))
            return True
    return False


def _is_event(aura: Invocation, id: str) -> bool:
    """An id may also be that of a batch, or of an earlier version."""
    with suppress(Refused):
        return bool(aura.call(Show(id=id, around=0)))
    return False


@commands.add("inbox")
@click.option(
    "--limit",
    type=click.IntRange(1, INBOX_ITEMS_MAX),
    default=50,
    show_default=True,
    help="The most items.",
)
@click.option("--full", is_flag=True, help="Add reasons and evidence.")
@click.option("--all", "everywhere", is_flag=True, help="Every workspace. Only for a person.")
def inbox_command(aura: Invocation, limit: int, full: bool, everywhere: bool) -> None:
    """List what awaits a person's signature."""
    inbox = aura.call((InboxAll if everywhere else Inbox)(limit=limit))
    blocks = [
        memory_text.awaiting(item, full=full)
        + f"\n  Workspace: {item.workspace}" * bool(item.workspace)
        for item in inbox.items
    ]
    where = " in each workspace" * everywhere
    blocks += inbox.unread
    blocks.append(
        f"Waiting: {inbox.total}. Go through them with `aura review` or `aura open`{where}."
        if inbox.total
        else "The inbox is empty."
    )
    aura.answer(inbox, "\n\n".join(blocks))


def _confirm_changed(aura: Invocation, signer: str, yes: bool) -> None:
    changed = [item for item in _inbox_items(aura) if item.kind == "changed"]
    if changed and aura.client.is_person() and not yes:
        aura.tell("\n\n".join(memory_text.awaiting(item, full=True) for item in changed))
        aura.confirm(f"Confirm that all {len(changed)} still hold?", yes=False)
    versions = {item.id: item.version for item in changed}
    reply = aura.call(ConfirmMemories(versions=versions, signer=signer))
    aura.answer(reply, f"Confirmed {reply.confirmed}.")


@commands.add("review")
@click.argument("id", required=False)
@click.argument(
    "action",
    type=click.Choice(get_args(Action), case_sensitive=False),
    required=False,
    metavar="[ACTION]",
)
@click.option("--text", help="For edit: the words to sign instead.")
@click.option("--key", help="For edit: another key.")
@note_options(editing=True)
@click.option("--example", help="For editing a taste.")
@click.option("--avoid", help="For editing a taste.")
@click.option("--valid-from", metavar="TIME", help="For edit.")
@click.option("--valid-to", metavar="TIME", help="For edit.")
@click.option("--reason", default="", help="Agents are told the reason for a rejection.")
@click.option("--confirm-changed", is_flag=True, help="Confirm all memories whose files changed.")
@click.option("--batch", is_flag=True, help="Read memory candidates as one list, and sign them.")
@replaces_option
@signer_option
@yes_option
@idempotency_option
def review_command(
    aura: Invocation,
    id: str | None,
    action: Any,
    confirm_changed: bool,
    batch: bool,
    yes: bool,
    **fields: Any,
) -> None:
    """Sign or turn down a candidate. With no arguments, walk the inbox.

    ID is an id or a memory's key. ACTION is accept, reject, defer or edit for a candidate;
    edit, confirm, pin, unpin or retire for what is signed; pause or resume for taste; or undo.
    With --batch, ID is an imported file's name or `all`, and ACTION is accept or reject.
    """
    if batch:
        if action not in (None, "accept", "reject"):
            raise click.UsageError("With --batch, ACTION is accept or reject.")
        whole = Review(id=id or EVERY_CANDIDATE, action=action or "accept", **fields)
        return review_batch(aura, whole, yes=yes)
    if confirm_changed:
        return _confirm_changed(aura, fields["signer"], yes)
    if id is None:
        return _review_inbox(aura, fields["signer"])
    if action is None:
        raise click.UsageError("Give an ACTION, such as accept or reject.")
    request = Review(id=id, action=action, **fields)
    if aura.client.is_person() and not yes:
        _show_before_signing(aura, request)
        aura.confirm(f"{request.action.capitalize()} {request.id}?", yes=False)
    reviewed = signed(aura, request, may_ask=not yes)
    lines = [f"{reviewed.status} {reviewed.id}", *memory_text.nearest(reviewed.resembles)]
    if old := reviewed.replaced:
        lines.append(memory_text.field(f"Replaced {old.id}", old.text))
    aura.answer(reviewed, "\n".join(lines))


@commands.add("open")
@click.option("--no-browser", is_flag=True, help="Only print the link.")
def open_command(aura: Invocation, no_browser: bool) -> None:
    """Open the review page, signed in. Without a terminal, print the view-only link."""
    if not aura.client.is_person():
        url = aura.call(Status()).url
        aura.answer(
            {"url": url}, f"{url}\nView-only. To sign, run `aura open` in your own terminal."
        )
        return
    url = aura.call(MakeSignInLink()).url
    opened, advice = (False, "") if no_browser else open_or_explain(url)
    aura.answer({"url": url, "opened": opened}, f"{url}\n{advice}")
