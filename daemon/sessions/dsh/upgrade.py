"""Spell the events of formats 0 to 3 as format 4 does, so that one reader serves them all."""

from aura.daemon.sessions.records import Record, array, obj, objects, string

_RENAMED = {
    "compact/start": "compaction/start",
    "compact/end": "compaction/end",
    "compact/prune": "compaction/prune",
    "compact/summary": "compaction/summary",
    "steering/message": "user/message",
    "tool/code-dispatch-start": "tool/ptc-dispatch-start",
    "tool/code-dispatch": "tool/ptc-dispatch",
}
_PRODUCERS = {"compact": "compact-checkpoint", "@deepseek-ai/dsh-system-prompt": "runtime-context"}


def upgrade(event: Record, version: int, session: str) -> None:
    """Change the event in place."""
    old_type = string(event.get("type"))
    kind = event["type"] = _RENAMED.get(old_type, old_type)
    data = obj(event.get("data"))
    # The id that DSH's own migration gives, so that a migrated log keeps its origin keys.
    legacy_id = f"legacy-message:{session}:{event.get('seq')}"
    if old_type == "steering/message":
        data = event["data"] = obj(data.get("message")) or data
    if kind == "user/message" and version == 0:
        data.setdefault("id", legacy_id)
        data.setdefault("role", "user")
    elif kind == "assistant/message" and version < 2:
        source = {**obj(data.get("provenance")), "kind": "model"}
        flat = {"id": legacy_id, "role": "assistant", "content": data.get("content")}
        data.setdefault("message", {**flat, "source": source})
        data.setdefault("stream", [])
        event.pop("sourceEventSeqs", None)
    elif kind == "tool/result":
        _unwrap_result(data, legacy_id)
    elif kind == "llm/retry" and version == 0:
        data.setdefault("retryId", f"legacy-retry:{data.get('turn')}:{data.get('step')}")
    elif kind.startswith("compaction/") and version == 0:
        data.setdefault("compactionId", "legacy-compaction")
    operation = obj(event.get("surfaceOp"))
    if version < 3 and "start" in operation and "end" in operation:
        operation["startSeq"], operation["endSeq"] = operation.pop("start"), operation.pop("end")
    for message in (data, obj(data.get("message")), *objects(data.get("inserted"))):
        _name_producer(kind, obj(message.get("source")), version)


def _unwrap_result(data: Record, legacy_id: str) -> None:
    if "message" not in data:
        source = {"kind": "tool", "callId": data.get("callId")}
        wrapper = {**data, "type": "tool-result", "toolCallId": data.get("callId")}
        data["message"] = {"id": legacy_id, "role": "user", "source": source, "content": [wrapper]}
    message = obj(data["message"])
    blocks = array(message.get("content"))
    if message.get("role") == "user" and len(blocks) == 1:
        wrapper = obj(blocks[0])
        if wrapper.get("type") == "tool-result":
            message["role"] = "tool"
            message.update(
                {k: wrapper[k] for k in ("toolCallId", "content", "isError") if k in wrapper}
            )


def _name_producer(kind: str, source: Record, version: int) -> None:
    if source.get("kind") != "plugin":
        return
    plugin = string(source.get("plugin"))
    producer = _PRODUCERS.get(plugin, f"plugin:{plugin}")
    source["kind"] = "system-prompt" if kind == "system/message" else producer
    if producer == "compact-checkpoint" and version == 0:
        source.setdefault("compactionId", "legacy-compaction")
