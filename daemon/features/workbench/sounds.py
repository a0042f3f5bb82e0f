"""The latest moments of followed conversations that deserve a sound."""

from aura.daemon.features.sessions.queries import is_subagent
from aura.daemon.hosts.known import tool_kind
from aura.daemon.ledger.view import View
from aura.schema.events import Event
from aura.schema.sessions import EntryBody, EntryCaptured
from aura.schema.workbench import Cue

# A tab in the background may look only once a minute.
FRESH_MS = 90_000
EVENTS_SEARCHED_MAX = 40

_RECENT = """e.seq > ? AND e.occurred_ms > ? AND e.channel = 'follow'
    AND json_extract(e.facts, '$.kind') IN ('prompt', 'reply', 'tool_call', 'other', 'usage')"""


def _cue(event: Event) -> Cue | None:
    facts, body = event.facts, event.body
    if not (isinstance(facts, EntryCaptured) and isinstance(body, EntryBody)):
        return None
    if facts.failed:
        return "error"
    if tool_kind(facts.host, body.tool) == "question" or body.label == "approval/asked":
        return "question"
    return "done" if facts.ends_turn else "start" if facts.typed else None


def recent_cues(view: View, now_ms: int) -> list[tuple[str, Cue]]:
    """Return event ids, which sort by time, with their cues."""
    since = view.last_seq() - EVENTS_SEARCHED_MAX, now_ms - FRESH_MS
    cues = ((event, cue) for event in view.select(_RECENT, since) if (cue := _cue(event)))
    return [
        (event.id, cue) for event, cue in cues if not is_subagent(view, event.conversation or "")
    ]
