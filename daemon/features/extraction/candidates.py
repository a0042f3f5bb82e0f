"""Finds decisions and constraints in conversations, and offers them as memory."""

from itertools import chain

from aura.daemon.core.call import Call
from aura.daemon.features.evidence.citations import is_evidence
from aura.daemon.features.extraction.rules import Finding, Known, unproposed
from aura.daemon.features.extraction.statements import Statement, statements
from aura.daemon.features.index.english import STOP_WORDS
from aura.daemon.features.index.words import split
from aura.daemon.features.memory import proposals, queries
from aura.daemon.features.sessions.queries import IS_TYPED, in_session
from aura.daemon.ledger.batch import Batch
from aura.daemon.ledger.redact import mask
from aura.daemon.ledger.view import View
from aura.schema.errors import Refused
from aura.schema.events import Event
from aura.schema.extraction import (
    REASONS,
    Candidate,
    Extract,
    Extracted,
)
from aura.schema.ledger import NoteRecorded
from aura.schema.memory import MemoryProposed, MemoryText
from aura.schema.review import CANDIDATES_MAX, Citation
from aura.schema.sessions import EntryCaptured
from aura.schema.times import parse_time

# For each prompt that is to be read: how many events to look among.
EVENTS_PER_PROMPT_MAX = 200
KEY_WORDS_MAX, KEY_CHARS_MAX = 4, 40
SILENT_EVENTS_MAX = 20_000

_CUE_WORDS = frozenset(("always", "never", "remember", "forget", "decided", "use", "now", "let"))
_TYPED = f"e.type = ? AND {IS_TYPED}"
_NOTED = "+e.type = ? AND e.actor = 'person' AND e.actor != 'host'"  # By the index of actors.

# The events that were found to state nothing, as nearly all do. An event's text never changes.
_silent: set[str] = set()


def key_for(text: str) -> str:
    words = [word.lower() for word in split(text[: KEY_CHARS_MAX * 10])]
    topical = [word for word in words if word not in STOP_WORDS and word not in _CUE_WORDS]
    chosen = list(dict.fromkeys(topical or words))[:KEY_WORDS_MAX]
    return "-".join(chosen)[:KEY_CHARS_MAX].rstrip("-") or "rule"


def known(view: View) -> Known:
    rejected = queries.text_digests(view, rejected=True)
    return Known(queries.key_digests(view), queries.text_digests(view), rejected)


def inbox_room(view: View) -> int:
    return max(0, CANDIDATES_MAX - queries.count_waiting(view))


def file_findings(batch: Batch, findings: list[Finding], reply: Extracted) -> None:
    """Propose as many as the inbox has room for."""
    room = max(0, inbox_room(batch.view) - len(batch.events))
    for finding in findings[:room]:
        found = finding.candidate
        assert found.source
        sources = (Citation(found.source, finding.start, finding.end),)
        facts = MemoryProposed(found.layer, sources=sources, valid_to_ms=finding.valid_to_ms)
        reason = REASONS[found.rule]
        # An old event may hold a secret that was not recognised when it was stored.
        key, words, then = (
            mask(s, guesses=False) for s in (found.key, found.text, finding.next_step)
        )
        text = MemoryText(key, words, reason, then, branch=finding.branch)
        filed = proposals.propose(batch, facts, text)
        found.id, reply.created = filed.id, reply.created + (filed.status == "proposed")
    if left := len(findings[room:]):
        reply.notes.append(
            f"{left:,} were not created, as the inbox holds {CANDIDATES_MAX} at most. Review some "
            "with `aura review`, then repeat this."
        )


def _said(view: View, request: Extract, where: str, values: list[object]) -> list[Event]:
    """Return the newest prompts and notes. Each kind has its own query, which can use an index."""
    most = request.prompts
    typed = f"{_TYPED} AND e.seq > {view.last_seq() - most * EVENTS_PER_PROMPT_MAX}"
    kinds = {
        EntryCaptured.event_type: f"+{_TYPED}" if request.session else typed,
        NoteRecorded.event_type: _NOTED,
    }
    found = (
        view.select(f"{sql} AND {where}", [kind, *values], limit=most, newest_first=True)
        for kind, sql in kinds.items()
    )
    return sorted(chain.from_iterable(found), key=lambda event: -event.seq)[:most]


def _statements_in(event: Event) -> list[Statement]:
    found = [] if event.id in _silent else list(statements(event.content()))
    if len(_silent) > SILENT_EVENTS_MAX:
        _silent.clear()
    if not found:
        _silent.add(event.id)
    return found


def _scan(view: View, request: Extract) -> tuple[list[Finding], int, list[str]]:
    session, named = in_session(request.session) if request.session else ("1", [])
    where = f"{session} AND e.occurred_ms >= ? AND b.data IS NOT NULL"
    values = [*named, parse_time(request.since) if request.since else -(2**63)]
    said = _said(view, request, where, values)
    findings = [
        Finding(
            Candidate(rule=rule, layer="high", key=key_for(text), text=text, source=event.id),
            start,
            end,
        )
        for event in sorted(filter(is_evidence, said), key=lambda event: -event.occurred_ms)
        for rule, text, start, end in _statements_in(event)
    ]
    is_cut = len(said) == request.prompts or (
        not request.session and view.last_seq() > request.prompts * EVENTS_PER_PROMPT_MAX
    )
    cut = f"Only the newest {len(said):,} prompts were read. Name a session for others."
    return findings, len(said), [cut] * is_cut


async def extract(call: Call, request: Extract) -> Extracted:
    def look(view: View) -> tuple[list[Finding], Extracted]:
        found, scanned, notes = _scan(view, request)
        findings, old = unproposed(known(view), found)
        if missing := set(request.keys) - {finding.candidate.key for finding in findings}:
            raise Refused(
                "not_found",
                f"No new candidate has the key {min(missing)!r}. Preview with `aura extract`.",
            )
        findings = [
            finding
            for finding in findings
            if not request.keys or finding.candidate.key in request.keys
        ]
        if more := len(findings[request.limit :]):
            notes.append(f"{more:,} more were found. Raise the limit, or repeat this after these.")
        findings = findings[: request.limit]
        listed = [finding.candidate for finding in findings]
        return findings, Extracted(
            candidates=listed, created=0, scanned=scanned, known=old, notes=notes
        )

    findings, reply = await call.read(look)
    if request.create and findings:
        await call.write(lambda batch: file_findings(batch, findings, reply))
    return reply
