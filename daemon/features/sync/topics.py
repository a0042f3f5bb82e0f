"""Keeps a topic's versions and what this ledger holds under it in step.

What the person signs becomes a version before anything that arrives is recorded. So a version's
parents are what its signer could see, and nothing that they signed is overwritten unnoticed.
"""

import os
from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from aura.daemon.features.memory import queries as memories
from aura.daemon.features.sync import format, queries, rules
from aura.daemon.features.sync.queries import Words
from aura.daemon.features.sync.shelves import Held, MemoryShelf, Shelf, TasteShelf
from aura.daemon.features.taste import queries as tastes
from aura.daemon.ledger.batch import Batch
from aura.daemon.ledger.view import View
from aura.schema.events import Event
from aura.schema.memory import MemoryReviewed
from aura.schema.review import Signature
from aura.schema.sync import DisputeChanged, Named, SharingChanged, VersionNote, VersionRecorded
from aura.schema.taste import TasteReviewed

_LEAVE_WHAT_IS_SIGNED = ("reject", "defer")
_UNTRUSTED = Signature("Aura", "No version from a trusted signer stands.")


class Terms(NamedTuple):
    """Who counts in a ledger, and what takes part in sync."""

    machine: str
    trusted: Mapping[str, str]  # Names by machine, this one included.
    local: Mapping[str, str]
    progress: bool
    shared_again: Container[str] = ()

    def shares(self, topic: str) -> bool:
        is_wanted = self.progress or format.kind_of(topic) != "mid"
        return is_wanted and format.stem_of(topic) not in self.local


def terms_of(view: View, machine: str, progress: bool) -> Terms:
    trusted = {id: each.name for id, each in queries.decisions(view).items() if each.trusted}
    shared = {stem for (stem,) in view.db.execute("SELECT stem FROM sync_local WHERE NOT local")}
    return Terms(machine, {machine: "", **trusted}, queries.kept_local(view), progress, shared)


class Known(NamedTuple):
    """A version in this ledger."""

    event: str
    facts: VersionRecorded
    held: Held
    words: Words | None

    @property
    def version(self) -> rules.Version:
        claim: object = None
        if self.held.standing == "retired":
            claim = "retired"
        elif self.words:
            safe = replace(format.made_safe(self.words), reason="")
            ignored = (
                {"track": "mixed"} if isinstance(safe, format.Taste) else {"proposer": "person"}
            )
            claim = (self.held.standing, self.held.pinned, replace(safe, **ignored))
        return rules.Version(self.facts.id, self.facts.parents, claim)


def known_of(event: Event, words: Words | None) -> Known:
    facts = queries.version_of(event)
    held = Held(facts.standing, facts.wording, facts.pinned, getattr(event.body, "digests", ()))
    return Known(event.id, facts, held, words)


def known_from(view: View, events: Sequence[Event]) -> list[Known]:
    ids = [queries.version_of(event).wording or "" for event in events]
    words = map(queries.words_of, map(view.by_id(ids).get, ids))
    return list(map(known_of, events, words))


def signature_of(view: View, known: Known) -> tuple[Signature, int]:
    event = view.get(known.facts.signature or known.event)
    return event.body_as(Signature) or Signature(), event.occurred_ms


def topic_of(view: View, wording: Event) -> str | None:
    """Return the topic of a memory or a taste. A card has none, nor has an erased key."""
    if item := tastes.find(view, wording.id):
        named = (queries.topic_of_wording(view, e.id) for e in tastes.events_of(view, item))
        own = f"taste-{format.hash_of(item.id.encode())[:16]}"
        return next(filter(None, named), own) if item.kind == "taste" else None
    if not (memory := memories.get(view, wording.id)):
        return None
    for each in (memory, *memories.of_subject(view, memory.subject)):
        if isinstance(words := queries.words_of(view.get(each.id)), format.Memory):
            return format.memory_topic(memory.layer, words.key, words.branch)
    return None


class Touch(NamedTuple):
    """A review that may have changed a topic."""

    wording: Event  # Any of the topic's.
    review: str
    # The topics that it was moved here from. What was kept local there stays so here.
    sources: tuple[str, ...] = ()


def touched(view: View, reviews: Sequence[Event]) -> dict[str, Touch]:
    found: dict[str, Touch] = {}
    for review in reviews:
        ids: list[str | None] = []
        if isinstance(facts := review.facts, TasteReviewed):
            ids = [facts.item]
        elif isinstance(facts, MemoryReviewed) and facts.action not in _LEAVE_WHAT_IS_SIGNED:
            undone = memories.get(view, facts.memory) if facts.action == "undo" else None
            ids = [facts.memory, facts.wording, undone.edits if undone else None]
        earlier: list[str] = []
        for wording in map(view.get, filter(None, ids)):
            if topic := topic_of(view, wording):
                before = found[topic].sources if topic in found else ()
                found[topic] = Touch(wording, review.id, (*before, *earlier))
                earlier = [topic] if getattr(facts, "action", "") == "edit" else []
    return found


def ever_touched(view: View) -> dict[str, Touch]:
    reviews: list[Event] = []
    while page := queries.new_reviews(view, after=reviews[-1].seq if reviews else 0):
        reviews += page
    return touched(view, reviews)


def newly_local(terms: Terms, touches: Mapping[str, Touch]) -> dict[str, str]:
    """Return the stems and names of the keys to which a memory that is kept local was moved."""
    found: dict[str, str] = {}
    for topic, touch in touches.items():
        stems, stem = set(map(format.stem_of, touch.sources)), format.stem_of(topic)
        is_decided = stem in terms.local or stem in terms.shared_again
        if not is_decided and stems & {*terms.local, *found}:
            found[stem] = getattr(touch.wording.body, "key", "")
    return found


class Topic:
    def __init__(
        self, view: View, terms: Terms, name: str, sample: Event | Words | None = None
    ) -> None:
        """`sample` is a wording of the topic, by which to find it if it has no version yet."""
        self._view, self._terms, self.name = view, terms, name
        self.known = known_from(view, queries.records(view, "topic = ?", name))
        self.shelf: Shelf
        if format.kind_of(name) == "taste":
            ids = (each.facts.wording for each in self.known)
            own = sample.id if isinstance(sample, Event) else None
            self.shelf = TasteShelf(view, next(filter(None, ids), own))
        else:
            words = (each.words for each in self.known)
            self.shelf = MemoryShelf(view, name, next(filter(None, words), self._words(sample)))
        self._signers: dict[str, str] = {}

    def _words(self, sample: Event | Words | None) -> Words | None:
        if not isinstance(sample, Event):
            return sample
        memory = memories.get(self._view, sample.id)
        same_key = memories.of_subject(self._view, memory.subject if memory else None)
        return next(filter(None, (queries.words_of(self._view.get(m.id)) for m in same_key)), None)

    def _counted(self) -> list[rules.Version]:
        trusted = self._terms.trusted
        return [k.version for k in self.known if rules.machine_of(k.facts.id) in trusted]

    def sides(self) -> list[Known]:
        ids = {version.id for version in rules.standing(self._counted())}
        return sorted((k for k in self.known if k.facts.id in ids), key=lambda k: k.facts.id)

    def sign(self, batch: Batch, held: Held, review: str | Signature, words: Words | None) -> None:
        """Record a version of this machine's, which replaces all that count.

        `review` is the event that signed it, or the signature if it needed no review.
        """
        signature, said = (review, Signature()) if isinstance(review, str) else (None, review)
        id = f"{self._terms.machine}-{os.urandom(8).hex()}"
        parents = rules.parents_after(self._counted())
        facts = VersionRecorded(
            id, self.name, parents, held.standing, held.wording, signature, held.pinned
        )
        note = VersionNote(said.signer, said.reason, held.digests)
        self.known.append(known_of(batch.append(facts, note), words))

    def unrecorded(self, review: str) -> list[tuple[Held, str]]:
        """Return what the person has signed that is no version yet, each with its review."""
        now, sides = self.shelf.held(), self.sides()
        if not (now.wording or self.known):
            return []  # It was retired before it ever left.
        linked = {each.facts.wording for each in self.known}
        agreed = queries.agreed_at(self._view, self._terms.machine, format.stem_of(self.name))
        new = [
            (now if held.wording == now.wording else held, id)
            for held, id in self.shelf.signed(agreed)
            if held.wording not in linked and self._view.get(held.wording or "").body
        ]
        if new or len(sides) < 2:
            last = new[-1][0] if new else sides[0].held if sides else Held()
            return new if now == last else [*new, (now, review)]
        return [(now, review)] if now.standing == "signed" else []

    def capture(self, batch: Batch, review: str) -> None:
        for held, signature in self.unrecorded(review):
            words = queries.words_of(self._view.find(held.wording or ""))
            self.sign(batch, held, signature, words)

    def receive(self, batch: Batch, version: format.Version) -> None:
        name = self._terms.trusted[rules.machine_of(version.id)] or version.signer
        # A key vouches only for the name under which it is trusted.
        signer = name if version.signer in ("", name) else f"{name} (as {version.signer})"
        signature, words = Signature(signer, version.reason), version.words
        earlier = (version.repeats, *version.parents)
        same = (
            k.facts.wording
            for k in self.known
            if k.facts.id in earlier and k.words and k.facts.wording not in self._view.withheld
            if words in (k.words, replace(k.words, reason=""))  # A proposer's reason stays here.
        )
        wording = next(same, None)
        is_new = bool(words) and not wording
        if words and is_new:
            wording = self.shelf.add(batch, words, version.digests)
        held = Held(version.standing, wording, version.pinned, version.digests)
        is_next = all(head.id in version.parents for head in rules.heads(self._counted()))
        review = None
        if is_new or (is_next and (words or held.standing == "retired")):
            review = self.shelf.hold(batch, held, signature)
        facts = VersionRecorded(
            version.id, self.name, version.parents, held.standing, wording, review, held.pinned
        )
        note = VersionNote(signer, "" if review else version.reason, held.digests)
        self._signers[version.id] = signer
        self.known.append(known_of(batch.append(facts, note), words))

    def signer(self, known: Known) -> str:
        return self._signers.get(known.facts.id) or signature_of(self._view, known)[0].signer

    def apply(self, batch: Batch) -> None:
        """Make the ledger hold what stands."""
        sides = self.sides()
        if len(sides) > 1:
            self.shelf.dispute(batch, [side.held.wording or "" for side in sides])
        elif not sides:
            self.shelf.hold(batch, Held(), _UNTRUSTED)
        elif self.shelf.held() != sides[0].held or not sides[0].held.wording:
            self.shelf.hold(batch, sides[0].held, Signature(self.signer(sides[0])))
        self.note_dispute(batch, sides)

    def leave(self, batch: Batch) -> None:
        """For a topic that takes no part in sync: drop only what is no longer trusted."""
        held = self.shelf.held()
        now = held.wording
        signers = {rules.machine_of(k.facts.id) for k in self.known if k.facts.wording == now}
        if self._noted() and held.standing != "signed":
            self.apply(batch)  # A side of its dispute may no longer count.
            return
        if now and signers and signers.isdisjoint(self._terms.trusted):
            self.shelf.hold(batch, Held(), _UNTRUSTED)
        self.note_dispute(batch, [])

    def _noted(self) -> list[object]:
        where = "e.seq = (SELECT seq FROM sync_disputes WHERE topic = ?)"
        return [event.facts for event in self._view.select(where, [self.name])]

    def note_dispute(self, batch: Batch, sides: Sequence[Known]) -> None:
        now = DisputeChanged(self.name, tuple(side.event for side in sides if len(sides) > 1))
        if now not in (self._noted() or [DisputeChanged(self.name)]):
            batch.append(now)


def capture_some(batch: Batch, machine: str, progress: bool) -> bool:
    """Turn the next reviews into versions. Return whether there were any."""
    view = batch.view
    if not (reviews := queries.new_reviews(view)):
        return False
    terms, touches = terms_of(view, machine, progress), touched(view, reviews)
    moved = newly_local(terms, touches)
    for stem, key in moved.items():
        batch.append(SharingChanged(stem, True), Named(key))
    for name, touch in touches.items():
        if terms.shares(name) and format.stem_of(name) not in moved:
            topic = Topic(view, terms, name, touch.wording)
            topic.capture(batch, touch.review)
            if topic.known:
                batch.execute("INSERT OR IGNORE INTO sync_due VALUES (?)", [name])
    batch.execute("REPLACE INTO sync_cursor VALUES (1, ?)", [reviews[-1].seq])
    return True
