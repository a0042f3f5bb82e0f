"""Convert events of formats 0 to 3 to format 4, so that one reader serves them all."""

from aura.daemon.hosts.dsh.rows import TITLE_PRODUCER
from aura.daemon.hosts.records import Record, array, as_json, obj, objects, string

EARLY_TYPES = {
    "steering/message": "user/message",
    **{f"compact/{k}": f"compaction/{k}" for k in ("start", "end", "prune", "summary")},
}
_RENAMED = {f"tool/code-dispatch{k}": f"tool/ptc-dispatch{k}" for k in ("", "-start")}
_PRODUCERS = {
    "compact": "compact-checkpoint",
    "@deepseek-ai/dsh-system-prompt": "runtime-context",
    TITLE_PRODUCER: TITLE_PRODUCER,
}


class EarlySpellings:
    """Changes what the first releases wrote, in place, to what format 1 has."""

    def __init__(self, session: str) -> None:
        self._session = session
        self._compaction: object = None
        self._retry_ids: dict[str, object] = {}

    def respell_messages(self, event: Record) -> None:
        kind, data = string(event.get("type")), obj(event.get("data"))
        if kind == "steering/message":
            data.pop("turn", None)
            data = event["data"] = obj(data.get("message")) or data
        if kind in EARLY_TYPES:
            kind = event["type"] = EARLY_TYPES[kind]
        if kind in ("user/message", "assistant/message", "tool/result"):
            # The id that DSH's own migration gives, so that a migrated log keeps its origin keys.
            _wrap_message(kind, data, f"legacy-message:{self._session}:{event.get('seq')}")

    def respell(self, event: Record) -> None:
        self.respell_messages(event)
        kind, data = event.get("type"), obj(event.get("data"))
        if obj(data.get("source")).get("plugin") == "compact":
            data["source"].setdefault("compactionId", self._compaction)
        elif kind == "llm/retry":
            chain = as_json([data.get(k) for k in ("turn", "step", "provider", "policyKey")])
            self._retry_ids[chain] = data.setdefault("retryId", self._retry_ids.get(chain, chain))
        elif kind == "compaction/start":
            self._compaction = data.setdefault("compactionId", "legacy-compaction")
        elif kind in ("compaction/summary", "compaction/end"):
            data.setdefault("compactionId", self._compaction)
        elif kind == "turn/start" and string(obj(data.get("trigger")).get("kind")):
            del data["trigger"]
        elif kind == "turn/end" and "reason" in data:
            data["reason"] = _ending(data["reason"])
        elif type(obj(data.get("header")).get("messagePrefix")) is list:
            del data["header"]["messagePrefix"]


def _wrap_message(kind: str, data: Record, id: str) -> None:
    if kind == "user/message":
        if "id" not in data and "role" not in data:
            data |= {"id": id, "role": "user"}
    elif kind == "assistant/message" and "message" not in data:
        source = {**obj(data.pop("provenance", None)), "kind": "model"}
        content = data.pop("content", None)
        data["message"] = {"id": id, "role": "assistant", "source": source, "content": content}
    elif "message" not in data:
        source = {"kind": "tool", "callId": data.pop("callId", None)}
        wrapper = {"type": "tool-result", "toolCallId": source["callId"]}
        wrapper |= {name: data.pop(name) for name in ("content", "isError") if name in data}
        data["message"] = {"id": id, "role": "user", "source": source, "content": [wrapper]}


def _ending(reason: object) -> object:
    if reason in ({"kind": "disposed"}, {"kind": "aborted"}):
        cause = "disposed" if reason == {"kind": "disposed"} else "legacy"
        return {"kind": "aborted", "reason": {"kind": cause}}
    old = obj(reason)
    if old.get("kind") == "error" and "step" in old and "error" not in old:
        flat = {"message": old.get("message"), "code": old.get("code", "UNKNOWN")}
        return {"kind": "error", "error": old.get("failure", flat)}
    return reason


def upgrade(event: Record, version: int) -> None:
    """Change the event in place."""
    kind, data = string(event.get("type")), obj(event.get("data"))
    if kind in _RENAMED:
        event["type"] = _RENAMED[kind]
    elif kind == "assistant/message" and version < 2:
        data.setdefault("stream", [])
        event.pop("sourceEventSeqs", None)
    elif kind == "tool/result":
        _unwrap_result(obj(data.get("message")))
    operation = obj(event.get("surfaceOp"))
    if version < 3 and "start" in operation and "end" in operation:
        operation["startSeq"], operation["endSeq"] = operation.pop("start"), operation.pop("end")
        if version < 2:
            operation["op"] = "replace"  # Its migration does not look at the name.
    listed = objects(data.get("inserted", data.get("messages")))
    for message in (data, obj(data.get("message")), *listed):
        _name_producer(kind, obj(message.get("source")))


def _unwrap_result(message: Record) -> None:
    blocks = array(message.get("content"))
    if message.get("role") == "user" and len(blocks) == 1:
        wrapper = obj(blocks[0])
        if wrapper.get("type") == "tool-result":
            message["role"] = "tool"
            message.update(
                {k: wrapper[k] for k in ("toolCallId", "content", "isError") if k in wrapper}
            )


def _name_producer(kind: str, source: Record) -> None:
    if source.get("kind") != "plugin":
        return
    plugin = string(source.get("plugin"))
    producer = _PRODUCERS.get(plugin, f"plugin:{plugin}")
    source["kind"] = "system-prompt" if kind == "system/message" else producer
