"""Importing a NoName database: which rows to bring, in what order, and what was left behind."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from aura.daemon.core.call import Call, Handlers
from aura.daemon.core.links import absolute
from aura.daemon.features.memory.queries import all_signed, text_of
from aura.daemon.features.memory.wording import folded
from aura.daemon.features.noname import rows
from aura.daemon.features.noname.database import NonameFile, Span, Taste, Wording, read_noname
from aura.daemon.features.taste.handlers import LEDGER_OF
from aura.daemon.ledger.batch import Author, Batch
from aura.daemon.ledger.view import View
from aura.schema.errors import Refused
from aura.schema.events import Actor
from aura.schema.ledger import Scope
from aura.schema.noname import ImportNoname, NonameImported

STEPS_PER_COMMIT = 256
IDS_PER_NOTE_MAX = 5

_BOOKKEEPING = ("memory.", "taste.", "context.assembled")

Subject = tuple[str, str]


class Step(NamedTuple):
    what: str
    row: str
    decide: Callable[[Batch], None]
    actor: Actor = "person"
    scope: Scope = "workspace"


def _subject(row: Wording) -> Subject:
    return row.layer, folded(row.logical_key)


def _evidence(file: NonameFile) -> Iterator[Step]:
    wordings: list[Wording | Taste] = [*file.proposals, *file.revisions, *file.tastes]
    cited = {id for row in wordings for id in row.source_event_ids}
    spans: defaultdict[str, list[Span]] = defaultdict(list)
    for span in file.spans:
        spans[span.event_id].append(span)
    for row in file.events:
        if row.event_type.startswith(_BOOKKEEPING) and row.id not in cited:
            file.left["NoName's records of its own reviews and packages"].append(row.id)
        else:
            decide = partial(rows.add_event, row=row, spans=spans[row.id])
            yield Step("events", row.id, decide, "agent")
    if missing := cited - {row.id for row in file.events}:
        file.left["Sources, whose memory and taste came without them"] += sorted(missing)


def _keep_keys_apart(file: NonameFile) -> None:
    """NoName tells `Storage` from `storage` and Aura does not, so one would replace the other."""
    spellings: defaultdict[Subject, dict[str, int]] = defaultdict(dict)
    for row in (*file.proposals, *file.revisions):
        seen = spellings[_subject(row)]
        if number := seen.setdefault(row.logical_key, len(seen)):
            row.logical_key += f" ({number + 1})"


def _signed_here(view: View) -> set[Subject]:
    current = all_signed(view)
    events = view.by_seq(seq for memory in current for seq in (memory.seq, memory.signed_seq or 0))
    return {
        (memory.layer, folded(text_of(events[memory.seq]).key))
        for memory in current
        if events[memory.signed_seq or 0].channel != "import"
    }


def _memory(file: NonameFile, signed_here: set[Subject]) -> Iterator[Step]:
    """If a key is already signed in Aura, NoName's last revision of it becomes a candidate."""
    heads = {_subject(row): row for row in file.revisions}
    approved = {row.origin_proposal_id for row in file.revisions if _subject(row) in signed_here}
    for proposal in file.proposals:
        if proposal.id not in approved:
            yield Step("proposals", proposal.id, partial(rows.add_candidate, row=proposal), "agent")
    revisions = defaultdict(list)
    for row in reversed(file.revisions):
        revisions[row.origin_proposal_id].append(row.id)
    reasons = {}
    for review in file.reviews:
        if review.action not in ("reject", "defer"):
            if waiting := revisions[review.proposal_id]:
                reasons[waiting.pop()] = review.reason or ""
        elif review.proposal_id not in approved:
            yield Step("reviews", review.id, partial(rows.add_review, row=review))
    for row in file.revisions:
        if _subject(row) not in signed_here:
            decide = partial(rows.add_revision, row=row, reason=reasons.get(row.id, ""))
            yield Step("signatures", row.id, decide)
            continue
        file.left["Signatures under keys that Aura has signed; the last is in the inbox"].append(
            row.logical_key
        )
        if row is heads[_subject(row)] and row.status == "active":
            yield Step("proposals", row.id, partial(rows.add_candidate, row=row), "agent")


def _taste(file: NonameFile, sources: dict[str, str]) -> Iterator[Step]:
    scopes = {taste.id: LEDGER_OF[taste.scope] for taste in file.tastes}
    for taste in file.tastes:
        decide = partial(rows.add_taste, row=taste, sources=sources)
        yield Step("taste versions", taste.id, decide, scope=scopes[taste.id])
    for card in file.cards:
        kept_in = {scopes.get(id) for id in card.taste_ids}
        if len(kept_in) == 1 and (scope := kept_in.pop()):
            yield Step("card versions", card.id, partial(rows.add_card, row=card), scope=scope)
        else:
            file.left["Cards whose tastes are missing, or of both scopes"].append(card.id)


async def _not_yet_brought(call: Call, steps: list[Step]) -> list[Step]:
    keys = [rows.origin(step.row) for step in steps]
    scopes: tuple[Scope, ...] = ("workspace", "user")
    known = {scope: await call.read(lambda view: view.origins(keys), scope) for scope in scopes}
    return [step for step, key in zip(steps, keys, strict=True) if key not in known[step.scope]]


async def _bring(call: Call, steps: list[Step], file: NonameFile) -> list[Step]:
    """Commit each row by itself, so that it sees those before it. Return those that were taken."""
    ledgers = {scope: await call.ledger(scope) for scope in {step.scope for step in steps}}

    def decide(step: Step, batch: Batch) -> bool:
        try:
            if not batch.origins([rows.origin(step.row)]):  # Another import may be running.
                step.decide(batch)
        except Refused as refusal:
            file.left[refusal.message].append(step.row)
            batch.events.clear()
            return False
        return True

    taken = []
    for start in range(0, len(steps), STEPS_PER_COMMIT):
        part = steps[start : start + STEPS_PER_COMMIT]
        writes = [
            ledgers[s.scope].write(Author(s.actor, "import"), partial(decide, s)) for s in part
        ]
        taken += [step for step, ok in zip(part, await asyncio.gather(*writes), strict=True) if ok]
    return taken


def _notes(file: NonameFile) -> list[str]:
    notes = []
    for reason, ids in file.left.items():
        named = list(dict.fromkeys(ids))
        more = ", ..." if len(named) > IDS_PER_NOTE_MAX else ""
        notes.append(f"{reason}: {len(ids):,} ({', '.join(named[:IDS_PER_NOTE_MAX])}{more})")
    return notes


async def import_noname(call: Call, request: ImportNoname) -> NonameImported:
    file = await asyncio.to_thread(read_noname, absolute(request.path))

    def plan(view: View) -> list[Step]:
        _keep_keys_apart(file)
        return [*_evidence(file), *_memory(file, _signed_here(view))]

    def taste_plan(view: View) -> list[Step]:
        """Taste may go to the user's ledger, where the events that it cites cannot be seen."""
        ids = {id for taste in file.tastes for id in taste.source_event_ids}
        sources = {id: event.id for id in ids for event in rows.brought(view, [id])}
        return list(_taste(file, sources))

    known, taken = 0, list[Step]()
    for planner in (plan, taste_plan):
        steps = await call.read(planner)
        new = await _not_yet_brought(call, steps)
        known += len(steps) - len(new)
        taken += new if request.preview else await _bring(call, new, file)
    heads = {step.row for step in taken} - {taste.supersedes_id for taste in file.tastes}
    return NonameImported(
        counts=dict(Counter(step.what for step in taken)),
        known=known,
        hashes_checked=file.hashes_checked,
        everywhere=sum(
            t.id in heads and (t.scope, t.status) == ("user", "active") for t in file.tastes
        ),
        notes=_notes(file),
    )


HANDLERS: Handlers = {ImportNoname: import_noname}
