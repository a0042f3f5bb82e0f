"""A row of a DSH log, decoded only as far as the common events need."""

from typing import Any

import msgspec
from msgspec import UNSET, Raw, Struct

from aura.daemon.hosts.records import Record, names, obj, parsed

SURFACE_ROLES = {
    "system/message": "system",
    "developer/message": "developer",
    "user/message": "user",
    "assistant/message": "assistant",
    "tool/result": "tool",
}
TITLE_PRODUCER = "dsh-session-title-llm"
PACKED = ("text-chunks", "reasoning-chunks", "tool-call-chunks")
KNOWN_TYPES = frozenset(SURFACE_ROLES) | names(
    """agent-preset/selected agent/inbox/spliced approval/asked approval/decided approval/policy
    assistant/attempt command/done command/run compaction/end compaction/prune
    compaction/start compaction/summary deliverables/presented feedback/message-delete
    feedback/message-put feedback/record goal/change hook/invoked hook/result image/offload
    job/registered job/settled llm/retry llm/retry-started model/selection permission/preset
    plan/mode request/context request/header sandbox/mode schedule/change
    session-log-deepseek/delivery-accepted session/end-seed session/title
    session/title-llm-request step/end step/start subagent/catalog subagent/descriptor
    subagent/model-selection-policy team/member team/message/delivered team/message/queued
    team/task todo/write tool-workflow/agent-end tool-workflow/agent-start
    tool-workflow/run-end tool-workflow/run-start tool/call tool/ptc-dispatch
    tool/ptc-dispatch-start tool/result turn/end turn/start user/message
    web/deepseek-search-llm-request working-directory/change workspace/changes"""
)


class Data(Struct, rename="camel", gc=False):
    """Streams and tool metadata are most of a log's bytes, and are stepped over unparsed."""

    turn: Any = None
    step: Any = None
    message: Any = None
    call_id: Any = None
    name: Any = None
    arguments: Any = None
    usage: Raw = Raw()
    stream: Raw = Raw()
    error: Any = UNSET
    meta: Raw = Raw()
    inserted: Any = None
    tool_call: Any = None
    # A user message is its event's data.
    content: Any = None
    source: Any = None
    role: Any = None
    id: Any = None


class Row(Struct, rename="camel", forbid_unknown_fields=True, gc=False):
    type: str
    seq: int
    time: int
    data: Data
    source_event_seqs: Any = UNSET
    surface_op: Any = UNSET
    ignorable: Any = UNSET


decode_row = msgspec.json.Decoder(Row).decode
ROW_FIELDS = frozenset(Row.__struct_encode_fields__)


def all_data(line: bytes) -> Record:
    """Return every field of a row's data, for the events that `Data` does not cover."""
    return obj(obj(parsed(line)).get("data"))


def message_of(row: Row) -> Record:
    data = row.data
    if row.type == "user/message":
        return {"id": data.id, "role": data.role, "content": data.content, "source": data.source}
    return obj(data.message)
