"""Keeps a workspace's latest prompts and failures in memory, ready to be compared.

It reads only what is new since it was last asked, so importing pays nothing for it. Its size is
bounded, and it starts again after an erasure.
"""

import asyncio
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import TypeVar

from aura.daemon.core.call import Call
from aura.daemon.core.recent import Recent
from aura.daemon.features.evidence.citations import is_evidence
from aura.daemon.features.extraction import fixes
from aura.daemon.features.extraction.likeness import sayings
from aura.daemon.features.extraction.recurrence import (
    Group,
    Occasion,
    Occurrence,
    Occurrences,
    Trouble,
)
from aura.daemon.features.meaning.queries import Meanings
from aura.daemon.features.memory.terms import PLAIN, terms
from aura.daemon.features.sessions.queries import (
    IS_TYPED,
    call_of,
    current,
    is_withdrawn,
    top_conversation,
)
from aura.daemon.ledger.view import View
from aura.schema.errors import Refused
from aura.schema.events import Event
from aura.schema.extraction import PROMPTS_SCANNED_MAX, LeadDismissed
from aura.schema.hosts import HostStarted
from aura.schema.ledger import BodiesErased, Forget
from aura.schema.memory import MemoryProposed
from aura.schema.reflection import REFLECT_TOOL
from aura.schema.review import Citation
from aura.schema.sessions import EntryCaptured

T = TypeVar("T")

WORKSPACES_MAX = 4
EVENTS_MAX = 300_000
# With more than this to read, it catches up in the background and no prompt waits for it.
BACKLOG_EVENTS_MAX = 2000
WAIT_SECONDS = 0.02
KEPT_MAX = PROMPTS_SCANNED_MAX  # Prompts and failures together.
# A prompt's vector stands for a sentence only if that is most of the prompt.
SENTENCE_SHARE_MIN = 0.7
AKIN_MAX, SIMILARITY_MIN = 30, 0.7

_NEW = "e.seq > ? AND +e.type = ?"
_TOLD = f"""{_NEW} AND (instr(e.facts, '"outcome":"failed"') OR {IS_TYPED})"""
# When a prompt is withdrawn or restored, so are its turn's failures, and all is read again.
_REREAD = f"""{_NEW} AND instr(e.facts, '"supersedes":') AND instr(e.facts, '"kind":"prompt"')"""


def is_reflection(prompt: str) -> bool:
    return REFLECT_TOOL in prompt or prompt.startswith("/mcp__aura__")


def occurrences_in(view: View, event: Event) -> list[Occurrence]:
    facts = event.facts
    if not (isinstance(facts, EntryCaptured) and event.body and is_evidence(event)):
        return []
    if facts.typed:
        return [] if is_reflection(text := event.content()) else [*sayings(text, event.id)]
    if not (facts.failed and (call := call_of(view, event))):
        return []
    if fixes.command(call) and not facts.exit_code:  # It was refused or interrupted.
        return []
    return [Trouble(event.id, *each) for each in fixes.symptoms_of(call, event)]


def cited(view: View, citation: Citation, words: str = "") -> list[Occurrence]:
    """Return what a citation points at. Of a whole event, that is what `words` speak of."""
    event = view.find(citation.id)
    found = occurrences_in(view, event) if event else []
    if citation.end:
        exact = [each for each in found if (each.start, each.end) == (citation.start, citation.end)]
        return exact or [e for e in found if e.start < citation.end and citation.start < e.end]
    spoken = set(terms(words)) - PLAIN
    return [
        each
        for each in found
        if len(found) == 1
        or (spoken & set(terms(each.name)) if isinstance(each, Trouble) else spoken & each.terms)
    ]


class History:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._reset()

    def _reset(self) -> None:
        self.seq, self._id = 0, ""
        self.found = Occurrences()
        # The conversations whose agents were asked to propose a saying.
        self.asked: Recent[Occurrence, set[str]] = Recent()
        self._kept: deque[str] = deque()
        # What each proposal cites, and each dismissal names. Neither is a lead any more.
        self.proposed: dict[str, list[Occurrence]] = {}
        self._dismissed: dict[Citation, list[Occurrence]] = {}
        self._changed()

    def _changed(self) -> None:
        self.groups: list[Group] | None = None  # The ranking, once somebody has asked for it.
        self._settled: set[Occurrence] | None = None
        self.like = cache(self.found.like)  # Every page asks it of what signed memories cite.

    def settled(self) -> set[Occurrence]:
        if self._settled is None:
            anchors = chain(*self.proposed.values(), *self._dismissed.values())
            self._settled = self.found.overlapping(chain(*map(self.like, anchors)))
        return self._settled

    def compare_meanings(self, view: View, meanings: Meanings) -> None:
        """Let short prompts that mean the same recur together, whatever their words."""
        lone = self.found.lone_sentences()
        pairs = meanings.pairs(lone, lone, AKIN_MAX, SIMILARITY_MIN)
        short = {
            id: lone[id]
            for id, event in view.by_id(pairs).items()
            if lone[id].end - lone[id].start >= SENTENCE_SHARE_MIN * len(event.content())
        }
        akin = {
            short[id]: {short[o]: x for o, x in pairs[id].items() if o in short} for id in short
        }
        if akin != self.found.akin:
            self.found.akin = akin
            self._changed()

    def backlog(self, view: View) -> int:
        """Count the events that catching up would go through."""
        last = view.by_seq([self.seq]).get(self.seq)
        if self.seq and (
            not (last and last.id == self._id)
            or view.select("e.seq > ? AND e.type = ?", (self.seq, BodiesErased.event_type), limit=1)
            or view.select(_REREAD, (self.seq, EntryCaptured.event_type), limit=1)
        ):
            self._reset()
        return view.last_seq() - self.seq

    def catch_up(self, view: View) -> None:
        if not self.backlog(view):
            return
        last = view.last_seq()
        try:
            self._read_entries(view, max(self.seq, last - EVENTS_MAX))
            self._read_decisions(view)
        except BaseException:
            self._reset()
            raise
        self.seq, self._id = last, "".join(each.id for each in view.by_seq([last]).values())

    def _read_entries(self, view: View, after: int) -> None:
        values = after, EntryCaptured.event_type
        for event in reversed(view.select(_TOLD, values, limit=KEPT_MAX, newest_first=True)):
            if not (found := occurrences_in(view, event)):
                continue
            is_failure = isinstance(found[0], Trouble)
            if is_failure and (is_withdrawn(view, event) or current(view, event).id != event.id):
                continue
            self.found.remove(getattr(event.facts, "supersedes", None) or "")
            conversation = top_conversation(view, event.conversation or "")
            self.found.add(event.id, Occasion(conversation, event.occurred_ms, event.seq), found)
            self._kept.append(event.id)
            if len(self._kept) > KEPT_MAX:
                self.found.remove(self._kept.popleft())
            self._changed()

    def _read_decisions(self, view: View) -> None:
        for kind in (MemoryProposed, LeadDismissed):
            for event in view.every("e.type = ?", [kind.event_type], after=self.seq):
                self._decide(view, event)
                self._changed()

    def _decide(self, view: View, event: Event) -> None:
        if isinstance(facts := event.facts, LeadDismissed):
            standing = filter(None, (cited(view, each) for each in facts.passages))
            self._dismissed[facts.passages[0]] = [] if facts.undo else next(standing, [])
        elif isinstance(facts, MemoryProposed) and facts.layer == "high":
            words = event.content()
            if anchors := [e for source in facts.sources for e in cited(view, source, words)]:
                self.proposed[event.id] = anchors


_histories: Recent[Path, History] = Recent(WORKSPACES_MAX)
_lock = threading.Lock()
_warming: set[asyncio.Task[None]] = set()


def history_of(root: Path) -> History:
    with _lock:
        history = _histories.get(root) or History()
        _histories[root] = history
    return history


async def with_history(call: Call, query: Callable[[View, History], T]) -> T:
    """Run a query on one snapshot, with a history that has caught up with it."""
    history = history_of(call.root)

    def read(view: View, may_wait: bool) -> list[T]:
        with history.lock:
            if may_wait and history.seq > view.last_seq():
                return []  # Another reader has gone past this snapshot, so take a newer one.
            history.catch_up(view)
            return [query(view, history)]

    found = await call.read(partial(read, may_wait=True))
    return (found or await call.read(partial(read, may_wait=False)))[0]


async def warm_up(call: Call, request: HostStarted | None = None) -> str:
    """Have the history catch up, without waiting for it."""

    async def catch_up() -> None:
        with suppress(Refused):  # An index is being rebuilt. The next prompt tries again.
            if request is None or await call.read(View.last_seq) > history.seq + BACKLOG_EVENTS_MAX:
                await with_history(call, lambda view, history: history.settled())

    if not (history := history_of(call.root)).lock.locked():
        _warming.add(task := asyncio.create_task(catch_up()))
        task.add_done_callback(_warming.discard)
    return ""


async def if_ready(call: Call, query: Callable[[View, History], T]) -> T | None:
    """Like `with_history`, for those who cannot wait while much is read."""
    history = history_of(call.root)

    def read(view: View) -> list[T]:
        if not (view.has_table("session_prompts") and history.lock.acquire(timeout=WAIT_SECONDS)):
            return []
        try:
            if history.seq > view.last_seq() or history.backlog(view) > BACKLOG_EVENTS_MAX:
                return []
            history.catch_up(view)
            return [query(view, history)]
        finally:
            history.lock.release()

    if found := await call.read(read):
        return found[0]
    await warm_up(call)
    return None


async def on_forget(call: Call, request: Forget) -> None:
    with _lock:
        _histories.pop(call.root, None)
