"""Finding what an agent cites, and showing it to the person who must judge it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from aura.daemon.features.index.lookup import holding
from aura.daemon.features.sessions.queries import by_call_id, current
from aura.daemon.ledger.redact import mask
from aura.daemon.ledger.view import View, as_event_id
from aura.schema.errors import Refused
from aura.schema.events import Event
from aura.schema.review import Citation, Evidence
from aura.schema.sessions import (
    CONTEXT_MARK,
    PACKAGE_HEADING,
    EntryBody,
    EntryCaptured,
    entry_body,
    strings_in,
)
from aura.schema.times import iso

QUOTATION_BYTES_MIN = 8
EXCERPT_CHARS_MAX = 900
# Short lines would otherwise push a candidate's buttons off the screen.
EXCERPT_LINES_AROUND_MAX = 5
COMMAND_CHARS_MAX = 300
# A line with more than this around a quotation is a document of its own, such as compact JSON.
LINE_REST_CHARS_MAX = 120

# Output that is wrapped in JSON has its line breaks written out.
_LINE_BREAK = r"[\0\n\r\v\f\x85\u2028\u2029]|\\[nr]"
_QUOTES = "\"'“”‘’「」 \n"
_ID_AND_WORDS = re.compile(r"\[?([0-9a-f]{24})\]?[:：\s]+(.+)", re.DOTALL)
_PASSAGE = re.compile(r"([0-9a-f]{24}):([0-9]{1,9})-([0-9]{1,9})")
_is_shared = ContextVar("is_shared", default=False)


@contextmanager
def for_sharing() -> Iterator[None]:
    """Inside this context, all evidence is cut down to the lines that were quoted."""
    token = _is_shared.set(True)
    try:
        yield
    finally:
        _is_shared.reset(token)


def is_withheld(event: Event) -> bool:
    """Tell whether an event's text must stay out of what is being shared, except where quoted.

    The exception is a one-line message, which has no other lines that could leak.
    """
    if not (event.facts.is_evidence and _is_shared.get()):
        return False
    is_of_tool = isinstance(event.facts, EntryCaptured) and event.facts.call is not None
    return is_of_tool or len(event.content().strip().splitlines()) > 1


def is_evidence(event: Event) -> bool:
    if not event.facts.is_evidence or event.audience != "shared":
        return False
    if isinstance(event.facts, EntryCaptured) and event.facts.echo:
        return False
    return not event.content().lstrip().startswith((PACKAGE_HEADING, CONTEXT_MARK))


def _call_before(view: View, result: Event, call: str) -> Event | None:
    """Find a result's call. This reads no projection, so the inbox never waits for a rebuild."""
    where = """e.conversation = ? AND e.seq < ? AND json_extract(e.facts, '$.call') = ?
        AND json_extract(e.facts, '$.kind') = 'tool_call' """
    keys = [bytes.fromhex(result.conversation or ""), result.seq, call]
    return next(iter(view.select(where, keys, limit=1, newest_first=True)), None)


def _by_quotation(view: View, text: str) -> Citation | None:
    # What a person wrote is stored as it is, and all else is masked.
    found = (_by_words(view, each) for each in dict.fromkeys((mask(text), text)))
    return next(filter(None, found), None)


def _pattern(quotation: str) -> re.Pattern[str]:
    return re.compile(r"\s+".join(map(re.escape, quotation.split())), re.IGNORECASE)


def _by_words(view: View, text: str) -> Citation | None:
    text = text.strip(_QUOTES)
    if len(text.encode()) < QUOTATION_BYTES_MIN:
        return None
    pattern = _pattern(text)
    found = [
        (event, match)
        for event in holding(view, text)
        if is_evidence(event) and (match := pattern.search(event.content()))
        if not _is_withdrawn(view, event)
    ]
    if not found:
        return None
    # An agent often repeats what it read. The first-hand source is the better evidence.
    event, match = min(found, key=lambda pair: (_is_agents_words(pair[0]), -pair[0].seq))
    return Citation(event.id, *match.span())


def _is_agents_words(event: Event) -> bool:
    if isinstance(event.facts, EntryCaptured):
        return event.facts.scripted or event.facts.kind not in ("prompt", "tool_result")
    return event.actor == "agent"


def _within(view: View, id: str, words: str) -> Citation:
    _cite(view, id, None)
    if match := _pattern(words.strip(_QUOTES)).search(view.get(id).content()):
        return Citation(id, *match.span())
    raise Refused(
        "misquoted",
        f"Event {id} does not hold the words {words[:120]!r}. Copy a few words of it exactly, "
        "or give the id alone.",
    )


def passage_id(citation: Citation) -> str:
    """Name a stretch of an event, such as a lead's sentence, so that it can be a source."""
    return f"{citation.id}:{citation.start}-{citation.end}"


def _cite(view: View, source: str, conversation: str | None) -> Citation:
    if passage := _PASSAGE.fullmatch(source):
        id, start, end = _cite(view, passage[1], None).id, int(passage[2]), int(passage[3])
        if not start < end <= len(view.get(id).content()):
            raise Refused("unknown_source", f"Event {id} has no such passage. Cite its id alone.")
        return Citation(id, start, end)
    if (both := _ID_AND_WORDS.fullmatch(source)) and view.find(both[1]):
        return _within(view, both[1], both[2])
    event = view.find(source) or by_call_id(view, source, conversation)
    if event is None:
        if not as_event_id(source) and (quotation := _by_quotation(view, source)):
            return quotation
        raise Refused(
            "unknown_source",
            f"Nothing recorded in this workspace matches the source {source[:120]!r}. Give an "
            "event id from a search, a tool call's id, or an exact quotation of a few words from "
            "a prompt or a tool's output. Or record the observation first, and cite that id. "
            "The output of a command that also ran `aura` may not count: run that part alone.",
        )
    if event.body is None:
        raise Refused("source_erased", f"Event {event.id} was erased. Cite something else.")
    if not is_evidence(event):
        raise Refused(
            "not_evidence",
            f"Event {event.id} is Aura's own output, which is never evidence. Cite the prompt or "
            "tool result that it came from.",
        )
    if _is_withdrawn(view, event):
        raise Refused(
            "not_evidence",
            f"Event {event.id} is a prompt that was withdrawn. Cite the one that replaced it.",
        )
    return Citation(event.id)


def _is_withdrawn(view: View, event: Event) -> bool:
    facts = current(view, event).facts
    return isinstance(facts, EntryCaptured) and facts.withdrawn


def cite(
    view: View, source: str | Sequence[str], conversation: str | None = None
) -> tuple[Citation, ...]:
    """Resolve event ids, hosts' call ids and quotations to the events that they mean."""
    sources = [each.strip() for each in ([source] if isinstance(source, str) else source)]
    return tuple(dict.fromkeys(_cite(view, each, conversation) for each in sources if each))


def require_sources(sources: tuple[Citation, ...]) -> tuple[Citation, ...]:
    if not sources:
        raise Refused("no_source", "Give a source: an event id, a tool call's id or a quotation.")
    return sources


def _quoted_lines(event: Event, citation: Citation) -> str:
    text = event.content()
    if not citation.end:
        return "" if is_withheld(event) else _excerpt(text, citation)
    start, end = citation.start, citation.end
    before = re.split(_LINE_BREAK, text[max(0, start - EXCERPT_CHARS_MAX) : start])[-1]
    after = re.split(_LINE_BREAK, text[end : end + EXCERPT_CHARS_MAX])[0]
    if len(before + after) > LINE_REST_CHARS_MAX:
        before, after = "…" * bool(before), "…" * bool(after)
    return before + text[start:end] + after


def _excerpt(text: str, citation: Citation) -> str:
    if len(text) <= EXCERPT_CHARS_MAX:
        return text
    if citation.end:
        start = max(0, citation.start - EXCERPT_CHARS_MAX // 4)
        end = max(citation.end, start + EXCERPT_CHARS_MAX)
        lines = EXCERPT_LINES_AROUND_MAX + 1
        start = citation.start - len("\n".join(text[start : citation.start].split("\n")[-lines:]))
        end = citation.end + len("\n".join(text[citation.end : end].split("\n")[:lines]))
        return f"{'…' * bool(start)}{text[start:end]}{'…' * (end < len(text))}"
    # Errors and exit codes come last, so the end of an output is kept as well as its start.
    return f"{text[: EXCERPT_CHARS_MAX // 3]}\n…\n{text[-EXCERPT_CHARS_MAX * 2 // 3 :]}"


def _add_entry(view: View, shown: Evidence, event: Event, entry: EntryCaptured) -> None:
    shown.kind, shown.failed, shown.exit_code = entry.kind, entry.failed, entry.exit_code
    shown.imported = event.channel == "import"
    shown.tool = entry_body(event).tool
    if entry.kind == "tool_result" and entry.call and event.conversation and not _is_shared.get():
        asked = _call_before(view, event, entry.call)
        if asked and (body := asked.body_as(EntryBody)):
            shown.command = next(strings_in(body.arguments), "")[:COMMAND_CHARS_MAX]


def shown(view: View, citations: Sequence[Citation]) -> list[Evidence]:
    events, found = view.by_id(citation.id for citation in citations), []
    for citation in citations:
        event = events.get(citation.id)
        if event is None or event.body is None:
            found.append(Evidence(citation.id, "erased" if event else "elsewhere"))
            continue
        text = event.content()
        evidence = Evidence(
            citation.id,
            event.facts.event_type,
            _quoted_lines(event, citation) if _is_shared.get() else _excerpt(text, citation),
            iso(event.occurred_ms),
            event.actor,
            quoted=text[citation.start : citation.end],
        )
        if isinstance(event.facts, EntryCaptured):
            _add_entry(view, evidence, event, event.facts)
        found.append(evidence)
    return found
