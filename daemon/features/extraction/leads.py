"""Turns the best groups of what recurs into leads, and lets a person dismiss one."""

from collections.abc import Iterable
from itertools import islice

from aura.daemon.core.call import Call, Handlers
from aura.daemon.features.evidence.citations import cite, passage_id
from aura.daemon.features.extraction import candidates, fixes
from aura.daemon.features.extraction.effects import effects
from aura.daemon.features.extraction.history import History, cited, with_history
from aura.daemon.features.extraction.likeness import Saying
from aura.daemon.features.extraction.recurrence import Group, Occurrence, Trouble
from aura.daemon.features.extraction.symptoms import MISSING, file_name
from aura.daemon.features.meaning.queries import Meanings
from aura.daemon.features.sessions.queries import call_of, in_session
from aura.daemon.ledger.redact import mask
from aura.daemon.ledger.view import View
from aura.schema.errors import Refused
from aura.schema.events import Event
from aura.schema.extraction import (
    LEADS_MAX,
    Dismissed,
    DismissLead,
    Extract,
    Extracted,
    Lead,
    LeadDismissed,
)
from aura.schema.review import Citation
from aura.schema.sessions import entry_body
from aura.schema.times import iso, parse_time

WORDINGS_MAX = 3
LINE_CHARS_MAX = 240
FIXES_TRIED_MAX = 6
FILES_NAMED_MAX = 5
STAND_INS_MAX = 5
# What a person had to repeat comes first, so a failure takes every fifth place while both last.
FAILURE_EVERY = 5


def citation_of(each: Occurrence) -> Citation:
    return Citation(each.event, each.start, each.end)


def _line(text: str) -> str:
    """Shorten a text to one line. Mask it, as an old event may hold a secret that was missed."""
    line = " ".join(mask(text, guesses=False).split())
    return line if len(line) <= LINE_CHARS_MAX else f"{line[:LINE_CHARS_MAX]}…"


def _ranked(history: History) -> list[Group]:
    if history.groups is None:
        groups = list(islice(history.found.instructions(history.settled()), LEADS_MAX))
        for number, failure in enumerate(history.found.failures(history.settled()), 1):
            groups.insert(number * FAILURE_EVERY - 2, failure)
        history.groups = groups[:LEADS_MAX]
    return history.groups


def _words(view: View, each: Occurrence) -> str:
    start, end = each.sentence if isinstance(each, Saying) else (each.start, each.end)
    words = view.get(each.event).content()[start:end]
    if isinstance(each, Trouble) and each.name.startswith(MISSING):
        return _line(f"{words}: {each.name.removeprefix(MISSING)}")
    return _line(words)


def _asked(call: Event) -> str:
    tool = entry_body(call).tool
    return _line(fixes.command(call) or f"{tool} {file_name(fixes.path(call))}")


def _add_fix(view: View, lead: Lead, troubles: Iterable[Occurrence]) -> None:
    """Show the shortest way in which one of the latest occurrences came to pass."""
    found: list[tuple[tuple[bool, int], Trouble, Event, fixes.Fix]] = []
    for each in islice(troubles, FIXES_TRIED_MAX):
        assert isinstance(each, Trouble)
        failure = view.get(each.event)
        if call := call_of(view, failure):
            lead.command = lead.command or _asked(call)
            fix = fixes.fix_of(view, failure, each.name)
            if fix and (fix.files or _asked(fix.call) != _asked(call)):
                found.append(((not fix.changes, len(fix.changes)), each, call, fix))
    if found:
        _, each, call, fix = min(found, key=lambda each: each[0])
        lead.text, lead.command, lead.passed = _words(view, each), _asked(call), _asked(fix.call)
        lead.changed = [_line(file_name(path)) for path in fix.files[:FILES_NAMED_MAX]]
        lead.fix_sources = [*(change.id for change in fix.changes), fix.result.id]


def _worded(view: View, history: History, group: Group) -> Lead:
    head, members = group.head, group.members
    corrections = sum(isinstance(each, Saying) and each.corrects for each in members)
    lead = Lead(
        id=passage_id(citation_of(head)),
        kind="correction" if corrections * 2 >= len(members) else "instruction",
        text=_words(view, head),
        count=len(history.found.conversations(members)),
        sources=list(dict.fromkeys(each.event for each in members)),
        last=iso(history.found.occasions[members[0].event].ms),
    )
    if isinstance(head, Trouble):
        lead.kind = "failure"
        _add_fix(view, lead, members)
    like = history.found.like(head)
    # The closest of the sayings that differ tell most about what is meant.
    closest = sorted(members, key=lambda each: (like[each] == 1, -like[each]))
    others = dict.fromkeys(_words(view, each) for each in closest[: WORDINGS_MAX * 3])
    lead.wordings = [each for each in others if each != lead.text][:WORDINGS_MAX]
    return lead


def best(view: View, history: History, request: Extract) -> list[Lead]:
    """Return the best leads that have an occurrence in the conversation and time asked for."""
    session, named = in_session(request.session) if request.session else ("1", [])
    since_ms = parse_time(request.since) if request.since else -(2**63)

    def is_wanted(group: Group) -> bool:
        seqs = ",".join(str(history.found.occasions[each.event].seq) for each in group.members)
        where = f"e.seq IN ({seqs}) AND {session} AND e.occurred_ms >= ?"
        return bool(view.select(where, [*named, since_ms], limit=1))

    wanted = islice(filter(is_wanted, _ranked(history)), request.leads)
    return [_worded(view, history, group) for group in wanted]


def errand(lead: Lead) -> str:
    """Word a message that hands a lead to an agent. It quotes nothing, so it holds no copy."""
    return (
        f"Lead {lead.id} came up in {lead.count} conversations. Read it with aura_extract. Then "
        "propose one memory with aura_remember, worded to stand alone, with the lead as source."
    )


async def extract(call: Call, request: Extract) -> Extracted:
    reply = await candidates.extract(call, request)

    def add_leads(view: View, history: History) -> None:
        history.compare_meanings(view, Meanings(call.library, view))
        reply.leads, reply.effects = best(view, history, request), effects(view, history)

    if request.leads and not request.create:
        await with_history(call, add_leads)
    return reply


async def dismiss(call: Call, request: DismissLead) -> Dismissed:
    def passages(view: View, history: History) -> tuple[Citation, ...]:
        named = cite(view, request.id) if ":" in request.id else ()
        if not (heads := [each for passage in named for each in cited(view, passage)]):
            raise Refused("not_found", "No lead has that id. `aura extract` lists them.")
        like = history.found.like(heads[0])
        closest = sorted(history.found.latest_first(like), key=lambda each: -like[each])
        return tuple(dict.fromkeys((*named, *map(citation_of, closest[:STAND_INS_MAX]))))

    facts = LeadDismissed(await with_history(call, passages), request.undo)
    await call.write(lambda batch: batch.append(facts), repeated=lambda first: first)
    return Dismissed(status="restored" if request.undo else "dismissed")


HANDLERS: Handlers = {Extract: extract, DismissLead: dismiss}
