"""Adding, proposing and listing taste, in the workspace's ledger and the user's."""

import re
from functools import partial
from itertools import groupby

from aura.daemon.core.call import Call, Handlers
from aura.daemon.core.inbox import signature
from aura.daemon.features.evidence import citations
from aura.daemon.features.extraction.statements import NOT_SAID
from aura.daemon.features.index.lookup import holding
from aura.daemon.features.memory.proposals import cleaned, required
from aura.daemon.features.taste import queries, rules
from aura.daemon.features.taste.tables import items
from aura.daemon.ledger.batch import Batch
from aura.daemon.ledger.view import View, as_event_id
from aura.schema.errors import Refused
from aura.schema.events import Event, conversation_of
from aura.schema.ledger import Scope
from aura.schema.review import CANDIDATES_MAX, Citation, Signature, inbox_full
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

# These rules are stricter than extraction's, since no person checks the result.
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)\s+|(?<=[。！？])|\n\s*\n")
_ASIDE = re.compile(
    r"""\"[^"]*\"?|“[^”]*”?|「[^」]*」?|‘[^’]*’?|`[^`]*`?|(?<!\w)'[^']*'?|[(（][^)）]*"""
)
# What follows a colon or makes up a list may be anything, such as things never to do.
_LIST = re.compile(r"[:：]\s*\n|^\s*(?:[-*•]|\d+[.)、])\s", re.MULTILINE)


def _comparable(sentence: str) -> str:
    """Drop what a faithful quotation may drop. A question mark is not among it."""
    return " ".join(sentence.split()).rstrip(".!。！").casefold()


def says(prompt: str, sentence: str) -> bool:
    """Tell whether a prompt has the sentence, whole and in the person's own voice."""
    prompt = NOT_SAID.sub("\n\n", prompt)
    listing = _LIST.search(prompt)
    limit = listing.start() if listing else len(prompt)
    # No sentence ends inside a quotation or brackets, or begins with one.
    outline = _ASIDE.sub(lambda aside: "\0" * len(aside[0]), prompt)
    start = 0
    for end in (*(m.end() for m in _SENTENCE_END.finditer(outline)), len(prompt)):
        is_own = end <= limit and outline[start:end].lstrip()[:1] != "\0"
        if is_own and _comparable(prompt[start:end]) == _comparable(sentence) != "":
            return True
        start = end
    return False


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
        facts = event.facts
        typed = isinstance(facts, EntryCaptured) and facts.typed and not facts.scripted
        if typed and event.channel == "follow" and says(event.content(), text.attitude):
            return event
    return None


def _check_room(batch: Batch) -> None:
    waiting = len(items(batch.view.db, "status = 'candidate'")) + len(
        queries.open_requests(batch.view)
    )
    if waiting >= CANDIDATES_MAX:
        raise inbox_full("taste")


def _is_worded(wording: Event, text: TasteText) -> bool:
    return _comparable(queries.text_of(wording).attitude) == _comparable(text.attitude)


def _was_filed_before(view: View, text: TasteText, prompt: str) -> bool:
    """Of an erased wording, all that is known is the prompt that it came from."""
    return any(
        _is_worded(wording, text) if wording.body else prompt in wording.facts.cited()
        for page in view.pages("e.type = ?", [TasteProposed.event_type])
        for wording in page
    )


def _file(
    batch: Batch,
    facts: TasteProposed,
    text: TasteText,
    session: str | None,
    signed: Signature | None = None,
    quoted: str | None = None,
) -> TasteFiled:
    """Add a taste, active if it is signed or quoted and otherwise as a candidate."""
    view, text = batch.view, batch.as_stored(text)
    known = items(view.db, "kind = 'taste' AND status != 'retired'")
    wordings = view.by_id(item.wording for item in known)
    for item in reversed(known):
        if not _is_worded(wordings[item.wording], text):
            continue
        if item.status != "candidate":
            return TasteFiled(status="unchanged", id=item.head, message=f"It is {item.status}.")
        elif not signed:
            return TasteFiled(status="already_pending", id=item.head, message="It awaits signing.")
    if quoted and _was_filed_before(view, text, quoted):
        quoted = None  # Quoting again must not undo what the person retired, reworded or erased.
    if not (signed or quoted):
        _check_room(batch)
    id = batch.append(facts, text, conversation=conversation_of(session)).id
    if not (signed or quoted):
        return TasteFiled(status="proposed", id=id, message="It awaits the person's signature.")
    version = batch.append(TasteReviewed(id, "adopt", quoted=quoted), signed or Signature())
    return TasteFiled(status="active", id=version.id, message="It is active.")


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


def reworded(batch: Batch, item: rules.Item, **changes: str | None) -> str:
    """Append a taste's wording with some fields changed, and return its id."""
    before = batch.view.get(item.wording)
    assert isinstance(before.facts, TasteProposed)
    old = queries.text_of(before)
    fields = {"attitude": old.attitude, "example": old.example, "avoid": old.avoid}
    fields |= {name: cleaned(value) for name, value in changes.items() if value is not None}
    text = TasteText(required(fields["attitude"], "attitude"), fields["example"], fields["avoid"])
    return batch.append(TasteProposed(before.facts.track, item.id, before.facts.sources), text).id


async def taste_review(call: Call, request: TasteReview) -> TasteFiled:
    if (request.action == "edit") != (request.attitude is not None):
        raise Refused("bad_request", "Give `attitude` with the action `edit`, and with no other.")

    def decide(batch: Batch) -> TasteFiled:
        item = queries.item_named(batch.view, request.id)
        if item.kind == "card":
            raise Refused("person_only", "Only the person reviews cards, on the Taste page.")
        rules.check(item, as_event_id(request.id) or "", request.action)
        for event in queries.open_requests(batch.view):
            if event.facts == TasteRequested(item.id, request.action):
                return TasteFiled(status="already_pending", id=event.id, message="It was asked.")
        _check_room(batch)
        wording = (
            reworded(batch, item, attitude=request.attitude)
            if request.attitude is not None
            else None
        )
        event = batch.append(
            TasteRequested(item.id, request.action, wording),
            Signature(reason=request.reason.strip()),
            conversation=conversation_of(request.session),
        )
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
