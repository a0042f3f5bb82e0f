"""Topics whose versions disagree: in the inbox, told to agents, and settled by one signature."""

from collections.abc import Container
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from aura.daemon.core.call import Call
from aura.daemon.core.inbox import InboxSection, signature
from aura.daemon.core.package import Item, Part, bullet
from aura.daemon.core.updates import Change, Turn, Update
from aura.daemon.features.memory import pins
from aura.daemon.features.memory.wording import cleaned, folded, required
from aura.daemon.features.sync import format, queries, topics, withholding
from aura.daemon.features.sync.queries import Words
from aura.daemon.features.sync.reading import travelling
from aura.daemon.features.sync.shelves import Held
from aura.daemon.features.sync.state import link_of
from aura.daemon.features.sync.topics import Known, Topic
from aura.daemon.ledger.batch import Batch
from aura.daemon.ledger.view import View
from aura.schema.errors import Refused
from aura.schema.events import Event
from aura.schema.ledger import Scope
from aura.schema.package import Package
from aura.schema.review import Awaiting, Related, Review, Reviewed, Signature
from aura.schema.sync import RETIRED, DisputeChanged
from aura.schema.times import iso

SCOPES: tuple[Scope, ...] = ("workspace", "user")
SIDE_CHARS_MAX = 200
DISPUTES_SHARE = 0.25
# Every prompt and page looks at the disputes, so only this many are worded for one.
WORDED_MAX = 20


class Side(NamedTuple):
    known: Known
    signature: Signature
    ms: int

    @property
    def text(self) -> str:
        words = self.known.words
        return travelling(self.known.facts.topic, words, "").text if words else RETIRED


class Dispute(NamedTuple):
    id: str
    topic: str
    sides: list[Side]

    @property
    def words(self) -> Words | None:
        return next((side.known.words for side in self.sides if side.known.words), None)

    @property
    def key(self) -> str:
        return self.words.key if isinstance(self.words, format.Memory) else ""


def _noted(view: View) -> list[Event]:
    if not view.has_table("sync_disputes"):
        return []
    return view.select("e.seq IN (SELECT seq FROM sync_disputes)", limit=-1)


def open_in(view: View, most: int | None = None, but: Container[str] = ()) -> list[Dispute]:
    """A dispute is over once the person has signed under its topic, even before the next sync."""
    events = [event for event in _noted(view) if event.id not in but][:most]
    terms, found = topics.Terms("", {}, queries.kept_local(view) if events else {}, True), []
    for event in events:
        assert isinstance(facts := event.facts, DisputeChanged)
        topic = Topic(view, terms, facts.topic)
        known = [each for each in topic.known if each.event in facts.versions]
        sides = [Side(k, *topics.signature_of(view, k)) for k in known if k.version.claim]
        if topic.shelf.held().standing != "signed" and len(sides) > 1:
            found.append(Dispute(event.id, facts.topic, sides))
    return found


def sizes(view: View) -> list[int]:
    """Return the number of versions in each dispute."""
    rest = [len(getattr(event.facts, "versions", ())) for event in _noted(view)[WORDED_MAX:]]
    return [*(len(each.sides) for each in open_in(view, WORDED_MAX)), *rest]


async def _everywhere(
    call: Call, most: int = WORDED_MAX, but: Container[str] = ()
) -> list[tuple[Scope, Dispute]]:
    load = partial(open_in, most=most, but=but)
    return [(scope, each) for scope in SCOPES for each in await call.read(load, scope)]


def _awaiting(scope: Scope, dispute: Dispute, side: Side) -> Awaiting:
    held, words = side.known.held, side.known.words
    details = travelling(dispute.topic, words, "").details if words else {}
    details.pop("reason", None)
    details |= {"signer": side.signature.signer, "standing": held.standing}
    if isinstance(words, format.Memory) and words.files:
        details["files"] = "\n".join(words.files)
    others = (each for each in dispute.sides if each is not side)
    return Awaiting(
        kind="disputed",
        id=side.known.event,
        version=dispute.id,
        title=dispute.key,
        text=side.text,
        actions=("accept", "edit", "retire") if words else ("accept",),
        time=iso(side.ms),
        proposer="person",
        scope=scope,
        reason=side.signature.reason,
        details=details | ({"pin": "yes"} if held.pinned else {}),
        rivals=[Related(each.known.event, each.signature.signer, each.text) for each in others],
    )


async def _count(call: Call) -> dict[str, int]:
    count = sum([size for scope in SCOPES for size in await call.read(sizes, scope)])
    return {"disputed": count} if count else {}


async def _nothing(call: Call) -> dict[str, int]:
    return {}


async def _load(call: Call, limit: int) -> list[Awaiting]:
    found = await _everywhere(call, limit)
    return [_awaiting(scope, each, side) for scope, each in found for side in each.sides][:limit]


def _meant(view: View, request: Review) -> tuple[Dispute, Side] | None:
    named = folded(request.id)
    for dispute in open_in(view):
        for side in dispute.sides:
            if named in (side.known.event, side.known.held.wording):
                return dispute, side
        if named == folded(dispute.key) and request.action in ("edit", "retire"):
            return dispute, next(side for side in dispute.sides if side.known.words)
    return None


def _edited(words: Words, request: Review) -> Words:
    names = ("next_step",) if isinstance(words, format.Memory) else ("example", "avoid")
    changes = {n: cleaned(getattr(request, n)) for n in names if getattr(request, n) is not None}
    if request.text is not None:
        changes["text" if isinstance(words, format.Memory) else "attitude"] = required(
            request.text, "text"
        )
    if isinstance(words, format.Memory):
        changes["proposer"] = "person"
    return replace(words, reason="", **changes)


def _settle(request: Review, signed: Signature, machine: str, batch: Batch) -> Reviewed:
    view = batch.view
    if not (meant := _meant(view, request)) or request.version not in (None, meant[0].id):
        raise Refused(
            "stale_review",
            "That dispute was settled, or has other versions now. Nothing was signed. Look at "
            "the inbox again.",
        )
    (dispute, side), action = meant, request.action
    held, words = side.known.held, side.known.words
    changes_more = request.key or request.valid_from or request.valid_to
    if action not in ("accept", "retire", *["edit"] * bool(words)) or changes_more:
        raise Refused(
            "bad_transition",
            "A dispute ends when you accept one version, sign other words, or retire it.",
        )
    topic = Topic(view, topics.terms_of(view, machine, True), dispute.topic)
    if action == "retire":
        held, words = Held(), None
    elif action == "edit" and words:
        words = _edited(words, request)
        held = held._replace(wording=topic.shelf.add(batch, words, held.digests))
    review = topic.shelf.hold(batch, held, signed)
    topic.sign(batch, held, review or signed, words)
    topic.note_dispute(batch, [])
    pins.refuse_overfull(batch)
    status = {"accept": "accepted", "edit": "edited"}.get(action, "retired")
    # No review has this version, so an undo, which could not reopen the dispute, is refused.
    return Reviewed(status=status, id=held.wording or side.known.event, version=dispute.id)


async def _review(call: Call, request: Review) -> Reviewed | None:
    for scope in () if request.members else SCOPES:
        if request.action == "undo":  # This section is asked before those of memory and taste.
            await call.read(partial(withholding.refuse_undo, request=request), scope)
        if await call.read(partial(_meant, request=request), scope):
            link = await link_of(call.library, call.root_of(scope))
            if not link or not link.stored.machine:
                raise Refused("sync_off", "Sync is not set up here. Run `aura sync` first.")
            signed = signature(call, request.signer, request.reason)
            return await call.write(partial(_settle, request, signed, link.stored.machine), scope)
    return None


def _told(dispute: Dispute) -> Item:
    words = dispute.words
    branch = (
        f" (branch {words.branch})" if isinstance(words, format.Memory) and words.branch else ""
    )
    lines = [
        f"**{dispute.key or 'A taste'}**{branch} is disputed. Rely on no version; ask the person."
    ]
    for side in dispute.sides:
        said = " ".join(side.text.split())
        cut = said[:SIDE_CHARS_MAX] + "…" * (len(said) > SIDE_CHARS_MAX)
        lines.append(f"{side.signature.signer or 'Someone'}: {cut}")
    return Item(dispute.id, bullet("\n".join(lines)), dispute.key)


async def package_section(call: Call, request: Package) -> list[Part]:
    items = [_told(each) for _, each in await _everywhere(call)]
    more = 0
    for scope in SCOPES if len(items) >= WORDED_MAX else ():
        more += len((await call.read(_noted, scope))[WORDED_MAX:])
    heading = "Disputed (not settled)"
    return [Part(7, heading, items, "disputed keys", "aura_inbox", more, DISPUTES_SHARE)]


async def update_section(call: Call, turn: Turn) -> Update:
    found = [] if turn.told.seq is None else await _everywhere(call, but=turn.told.ids)
    items = [_told(each) for _, each in found]
    return Update([Change(item.markdown, item.name, item.id) for item in items])


INBOX_SECTION = InboxSection(5, _nothing, _load, _review, _count)
