"""Adding, proposing and listing taste, in the workspace's ledger and the user's."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby

from aura.daemon.core.call import Call, Handlers
from aura.daemon.core.inbox import signature
from aura.daemon.features.evidence import citations
from aura.daemon.features.index.lookup import holding
from aura.daemon.features.memory.wording import cleaned, required
from aura.daemon.features.sessions.queries import current, place_of
from aura.daemon.features.taste import queries, rules
from aura.daemon.features.taste.quoting import says
from aura.daemon.features.taste.tables import items
from aura.daemon.ledger.batch import Batch
from aura.daemon.ledger.view import View, as_event_id
from aura.schema.errors import Refused
from aura.schema.events import Event, conversation_of
from aura.schema.ledger import Scope
from aura.schema.review import Citation, Signature
from aura.schema.sessions import EntryCaptured
from aura.schema.taste import (
    Cluster,
    ListTaste,
    TasteAdd,
    TasteFiled,
    TastePropose,
    TasteProposed,
    TasteRequested,
    TasteReview,
    TasteReviewed,
    Tastes,
    TasteScope,
    TasteText,
    TasteView,
)

LEDGER_OF: dict[TasteScope, Scope] = {"project": "workspace", "user": "user"}
_WITHDRAWN = "The prompt that said it was withdrawn."


def _prompt_saying(view: View, text: TasteText) -> Event | None:
    """Return the prompt, typed in a followed conversation, that says all that a taste does."""
    if text.example or text.avoid:  # Filing a sentence under `avoid` would reverse it.
        return None
    found = holding(view, text.attitude)
    # An agent that put these words in a call may have sent the prompt itself, through
    # `codex exec resume` or a pseudo-terminal, which the host's log does not reveal.
    calls = (e for e in found if isinstance(e.facts, EntryCaptured) and e.facts.kind == "tool_call")
    first_call_ms = min((call.occurred_ms for call in calls), default=None)
    for event in found:
        if first_call_ms is not None and first_call_ms < event.occurred_ms:
            continue
        facts = current(view, event).facts
        typed = isinstance(facts, EntryCaptured) and facts.typed and not facts.scripted
        if typed and event.channel == "follow" and says(event.content(), text.attitude):
            return event
    return None


def on_captured(batch: Batch, events: Sequence[Event]) -> None:
    """Return to the inbox each taste that is active only by a prompt which is now withdrawn."""
    places = {
        place_of(e) for e in events if isinstance(e.facts, EntryCaptured) and e.facts.withdrawn
    }
    for item in items(batch.view.db, "status = 'active'") if places else ():
        review = batch.view.get(item.head).facts
        prompt = isinstance(review, TasteReviewed) and batch.view.find(review.quoted or "")
        if prompt and place_of(prompt) in places:
            batch.append(TasteReviewed(item.id, "undo"), Signature(reason=_WITHDRAWN))


def _file(
    batch: Batch,
    facts: TasteProposed,
    text: TasteText,
    session: str | None,
    signed: Signature | None = None,
    quoted: str | None = None,
) -> TasteFiled:
    view, text = batch.view, batch.as_stored(text)
    known = queries.living_tastes(view)
    if same := rules.duplicate(known, text, signed):
        if same.status == "candidate":
            return TasteFiled(status="already_pending", id=same.head, message="It awaits signing.")
        taste = queries.worded(view, same.id)
        if signed and (restated := rules.restate(taste, text, signed, batch.next_id)):
            id = [batch.append(*event).id for event in restated][-1]
            return TasteFiled(status="active", id=id, message="It is active.")
        return TasteFiled(status="unchanged", id=same.head, message=f"It is {same.status}.")
    earlier = queries.all_wordings(view) if quoted else []
    waiting = queries.count_waiting(view)
    events = rules.add(earlier, waiting, facts, text, batch.next_id, signed, quoted)
    id = batch.append(*events[0], conversation=conversation_of(session)).id
    if len(events) == 1:
        return TasteFiled(status="proposed", id=id, message="It awaits the person's signature.")
    return TasteFiled(status="active", id=batch.append(*events[1]).id, message="It is active.")


def _repeated(first: Event) -> TasteFiled:
    return TasteFiled(status="unchanged", id=first.id, message="This request was already done.")


def _text(request: TasteAdd | TastePropose) -> TasteText:
    others = map(cleaned, (request.example, request.avoid, request.reason))
    return TasteText(required(request.attitude, "attitude"), *others)


async def taste_add(call: Call, request: TasteAdd) -> TasteFiled:
    text = _text(request)
    prompt = None if call.is_person else await call.read(partial(_prompt_saying, text=text))
    facts = TasteProposed("authored", sources=(Citation(prompt.id),) if prompt else ())
    signed = signature(call, request.signer) if call.is_person else None
    # That a sentence was said here does not show that it is meant for every workspace.
    quoted = prompt.id if prompt and request.scope == "project" else None
    return await call.write(
        lambda batch: _file(batch, facts, text, request.session, signed, quoted),
        LEDGER_OF[request.scope],
        repeated=_repeated,
    )


async def taste_propose(call: Call, request: TastePropose) -> TasteFiled:
    text = _text(request)
    conversation = conversation_of(request.session)
    sources = await call.read(lambda view: citations.cite(view, request.source, conversation))
    facts = TasteProposed("adopted", sources=citations.require_sources(sources))
    return await call.write(
        lambda batch: _file(batch, facts, text, request.session),
        LEDGER_OF[request.scope],
        repeated=_repeated,
    )


async def taste_review(call: Call, request: TasteReview) -> TasteFiled:
    if (request.action == "edit") != (request.attitude is not None):
        raise Refused("bad_request", "Give `attitude` with the action `edit`, and with no other.")

    def decide(batch: Batch) -> TasteFiled:
        view = batch.view
        taste, waiting = queries.worded(view, request.id), queries.count_waiting(view)
        asked = {event.facts: event.id for event in reversed(queries.open_requests(view))}
        named = as_event_id(request.id) or ""
        events = rules.ask(taste, asked, waiting, request, named, batch.next_id)
        if not events:
            id = asked[TasteRequested(taste.item.id, request.action)]
            return TasteFiled(status="already_pending", id=id, message="It was asked.")
        for wording in events[:-1]:
            batch.append(*wording)
        event = batch.append(*events[-1], conversation=conversation_of(request.session))
        return TasteFiled(status="requested", id=event.id, message="The person must confirm it.")

    return await call.write(decide, await call.scope_of(request.id), repeated=_repeated)


async def both_scopes(call: Call, condition: str) -> list[TasteView]:
    found: list[TasteView] = []
    for scope, ledger in LEDGER_OF.items():
        found += await call.read(partial(queries.listed, scope=scope, condition=condition), ledger)
    return found


async def add_evidence(call: Call, tastes: list[TasteView]) -> None:
    """Look evidence up in this workspace, which for the user's taste may not be where it is."""

    def look_up(view: View) -> None:
        for taste in tastes:
            taste.evidence = citations.shown(view, taste.sources)

    await call.read(look_up)


async def taste_list(call: Call, request: ListTaste) -> Tastes:
    found = await both_scopes(call, "1" if request.retired else "status != 'retired'")
    tastes = [each for each in found if each.title is None]
    await add_evidence(call, tastes)
    active = sorted((t.scope, t.track, t.id) for t in tastes if t.status == "active")
    return Tastes(
        tastes=tastes,
        cards=[each for each in found if each.title is not None],
        clusters=[
            Cluster(scope, track, [id for *_, id in group])
            for (scope, track), group in groupby(active, key=lambda each: (each[0], each[1]))
        ],
    )


HANDLERS: Handlers = {
    TasteAdd: taste_add,
    TastePropose: taste_propose,
    TasteReview: taste_review,
    ListTaste: taste_list,
}
