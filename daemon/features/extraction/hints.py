"""The line that asks an agent to propose what a prompt has just stated, or repeated."""

import json

from aura.daemon.core.call import Call
from aura.daemon.core.updates import Turn, Update
from aura.daemon.features.evidence.citations import passage_id
from aura.daemon.features.extraction.history import (
    History,
    if_ready,
    is_reflection,
)
from aura.daemon.features.extraction.leads import citation_of
from aura.daemon.features.extraction.likeness import SAME, Saying, sayings
from aura.daemon.features.extraction.statements import statements
from aura.daemon.features.memory import queries
from aura.daemon.features.memory.wording import digest
from aura.daemon.ledger.redact import mask
from aura.daemon.ledger.view import View

EARLIER_TIMES_MIN = 2
QUOTED_CHARS_MAX = 120
# Once this many conversations were asked to propose a request and did not, no more are asked.
ASKINGS_MAX = 2

_ASK = "If it should last, propose it with aura_remember, worded to stand alone, with source"


def _stated(view: View, prompt: str) -> str:
    for statement in statements(prompt):
        words = " ".join(prompt[statement.start : statement.end].split())
        if mask(words) == words and digest(statement.text) not in queries.text_digests(view):
            quoted = json.dumps(words[:QUOTED_CHARS_MAX], ensure_ascii=False)
            return f"Aura: this prompt states a rule. {_ASK} {quoted}."
    return ""


def _repeated(history: History, turn: Turn) -> str:
    found = history.found
    for saying in sayings(turn.prompt):
        like = found.like(saying) if saying.is_order else {}
        # Within a conversation, only having to correct again counts. "Commit it" is routine.
        earlier = found.latest_first(
            each
            for each, score in like.items()
            if isinstance(each, Saying) and (score >= SAME or saying.corrects or each.corrects)
            if found.occasions[each.event].conversation != turn.conversation
            or (saying.corrects and each.terms != saying.terms)
        )
        times = len({e.event for e in earlier} if saying.corrects else found.conversations(earlier))
        if times < EARLIER_TIMES_MIN or len(history.settled() & {*earlier}) * 3 >= len(earlier):
            continue
        asked = {conversation for each in like for conversation in history.asked.get(each, ())}
        if turn.conversation not in asked and len(asked) < ASKINGS_MAX:
            closest = max(earlier, key=like.__getitem__)
            history.asked[closest] = asked | {turn.conversation}
            source = passage_id(citation_of(closest))
            return f"Aura: the person has now asked for this {times + 1} times. {_ASK} {source}."
    return ""


async def update_section(call: Call, turn: Turn) -> Update:
    is_own = turn.prompt and not (turn.parent or turn.is_start or is_reflection(turn.prompt))
    if not is_own or call.library.connections.paused:
        return Update()
    hint = await if_ready(call, lambda view, history: _repeated(history, turn))
    return Update(hint=hint or await call.read(lambda view: _stated(view, turn.prompt)))
