"""What this machine publishes: shown first as a preview, and then written as pages."""

from collections.abc import Container
from typing import NamedTuple

from msgspec import json
from msgspec.structs import replace

from aura.daemon.features.sync import format, queries, topics
from aura.daemon.features.sync.queries import Position, Words
from aura.daemon.features.sync.reading import travelling
from aura.daemon.features.sync.shelves import Held
from aura.daemon.features.sync.topics import Terms, Topic
from aura.daemon.ledger.view import View
from aura.schema.errors import Refused
from aura.schema.events import Event
from aura.schema.review import Signature
from aura.schema.sync import RETIRED, ForgettingRecorded, Travelling, VersionRecorded
from aura.schema.times import iso


class Edition(NamedTuple):
    position: Position  # Its tip is not known yet.
    pages: dict[int, bytes]
    is_addition: bool  # Whether it only adds to the last one, which may then stay as history.


def _signed_words(view: View, wording: str | None) -> Words | None:
    """Keep a wording's reason only if it was written and signed in one act, here or elsewhere.

    A proposer's reason may quote evidence, and whoever signs a batch is not shown it.
    """
    event = view.find(wording or "")
    if not (event and (words := queries.words_of(event))):
        return None
    if words.reason and event.actor in ("person", "aura"):
        after = view.select("e.seq = ? AND e.batch = ?", [event.seq + 1, event.batch])
        # The first release copied the proposer's reason into a person's edit.
        signing = ("accept", "adopt", *["edit"] * (event.actor == "aura"))
        if after and getattr(after[0].facts, "action", "") in signing:
            return words
    return replace(words, reason="")


def _version(view: View, id: str, topic: str, held: Held, review: str) -> format.Version:
    words, event = _signed_words(view, held.wording), view.get(review)
    said = event.body_as(Signature) or Signature()
    version = format.Version(id, topic, held.standing, signed=iso(event.occurred_ms))
    if words or not held.wording:  # Nothing is said about words that are forgotten.
        safe = format.made_safe(Signature(said.signer, said.reason))
        version.signer, version.reason = safe.signer, safe.reason
        version.pinned, version.digests = held.pinned, held.digests
    if isinstance(words, format.Memory):
        version.memory = format.made_safe(words)
    elif words:
        version.taste = format.made_safe(words)
    return version


def _record(view: View, terms: Terms, event: Event) -> format.Record | None:
    if isinstance(facts := event.facts, ForgettingRecorded):
        return format.Forgetting(facts.id, facts.words, facts.reasons) if facts.travels else None
    assert isinstance(facts, VersionRecorded)
    if not terms.shares(facts.topic):
        return None
    held = topics.known_of(event, None).held
    version = _version(view, facts.id, facts.topic, held, facts.signature or event.id)
    version.parents, first = facts.parents, queries.first_with(view, facts.wording)
    version.repeats = None if first == facts.id else first
    return version


def _page(view: View, terms: Terms, number: int) -> bytes:
    first = number * format.RECORDS_PER_PAGE
    span = (terms.machine, first, first + format.RECORDS_PER_PAGE - 1)
    lines = []
    for event in queries.records(view, "machine = ? AND number BETWEEN ? AND ?", *span):
        try:
            record = _record(view, terms, event)
            lines.append(json.encode(record) + b"\n" if record else b"")
            format.read_page(terms.machine, lines[-1])
        except (format.Unacceptable, ValueError):
            id = getattr(event.facts, "wording", event.id)
            raise Refused(
                "sync_unfit",
                f"Memory {id} is past the limits of what may travel, so nothing was published. "
                f"Keep it here with `aura sync --keep-local {id}`.",
            ) from None
    return b"".join(lines)


def basis(view: View, terms: Terms) -> str:
    """Return a value that changes whenever a record that was published may read differently."""
    lost = view.db.execute(
        "SELECT total(lost_words + lost_reasons) FROM sync_records "
        "WHERE (lost_words OR lost_reasons) AND +machine = ?",
        [terms.machine],
    ).fetchone()[0]
    return format.hash_of(json.encode([lost, sorted(terms.local), terms.progress]))[:16]


def edition(view: View, terms: Terms, last: Position) -> Edition:
    """Write the pages that may differ from those of the last edition."""
    count, made_from = queries.count_records(view, terms.machine), basis(view, terms)
    is_addition = last.basis == made_from and last.records <= count
    if is_addition and last.records == count:
        return Edition(last, {}, True)
    first = last.records // format.RECORDS_PER_PAGE if is_addition else 0
    numbers = range(first, -(-count // format.RECORDS_PER_PAGE))
    pages = {number: _page(view, terms, number) for number in numbers}
    hashes = [*last.pages[:first], *map(format.hash_of, pages.values())]
    return Edition(Position("", hashes, count, made_from), pages, is_addition)


def _shown(version: format.Version, wording: str | None) -> list[Travelling]:
    more = {"signer_reason": version.reason, "pinned": "yes" * version.pinned}
    more["paused"] = "yes" * (version.standing == "paused")
    if words := version.words:
        return [travelling(version.topic, words, version.signer, wording or "", **more)]
    details = {name: value for name, value in more.items() if value}
    kind = format.kind_of(version.topic)
    retirement = Travelling(kind=kind, text=RETIRED, signer=version.signer, details=details)
    return [retirement] if version.standing == "retired" else []


def leaving(
    view: View, terms: Terms, stems: Container[str] | None = None
) -> dict[str, list[Travelling]]:
    """Return, by topic, every wording that this machine's ref would hold after a sync.

    With `stems`, only the topics that have those.
    """

    def is_wanted(topic: str) -> bool:
        return terms.shares(topic) and (stems is None or format.stem_of(topic) in stems)

    found: dict[str, list[Travelling]] = {}
    touches = topics.ever_touched(view)
    terms = terms._replace(local={**terms.local, **topics.newly_local(terms, touches)})
    for event in queries.records(view, "machine = ? AND topic IS NOT NULL", terms.machine):
        facts = queries.version_of(event)
        if is_wanted(facts.topic):
            assert isinstance(version := _record(view, terms, event), format.Version)
            found.setdefault(facts.topic, []).extend(_shown(version, facts.wording))
    for name, touch in touches.items():
        if is_wanted(name):
            for held, review in Topic(view, terms, name, touch.wording).unrecorded(touch.review):
                shown = _shown(_version(view, "", name, held, review), held.wording)
                found.setdefault(name, []).extend(shown)
    return found
