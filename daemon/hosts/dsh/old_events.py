"""The data that each event must have for DSH to migrate it, in the notation of `fields`."""

from aura.daemon.hosts.dsh.fields import (
    AMOUNT,
    ANY,
    COUNT,
    FLAG,
    INTEGER,
    NAME,
    NUMBER,
    OPEN,
    POSITIVE,
    TEXT,
    TRUE,
    Both,
    IfAlike,
    Shape,
    Tagged,
    Test,
)
from aura.daemon.hosts.dsh.upgrade import EARLY_TYPES
from aura.daemon.hosts.records import names

ENVELOPE = {
    "type": TEXT,
    "time": INTEGER,
    "ignorable?": TRUE,
    **dict.fromkeys(("seq", "data", "sourceEventSeqs?", "surfaceOp?"), ANY),
}

_STEP = {"turn": COUNT, "step": COUNT}
_ROUTE = {"provider": NAME, "model": NAME}
_SIZE = {"width": POSITIVE, "height": POSITIVE}
_STORED = {"attachmentId": NAME, "bytes": COUNT}
_MEDIA = ("image/png", "image/jpeg", "image/webp", "image/gif")
_IMAGE = {**_STORED, **_SIZE, "mediaType": _MEDIA, "name?": TEXT, "originalDimensions?": _SIZE}
_USAGE = {
    **dict.fromkeys(("inputTokens", "outputTokens"), COUNT),
    **{f"{k}Tokens?": COUNT for k in ("total", "cacheRead", "cacheWrite", "reasoning")},
}
_FAILURE = {
    "message": NAME,
    "code": NAME,
    "status?": INTEGER,
    "providerRetryAfterMs?": AMOUNT,
    "requestId?": NAME,
}
_BLOCK = Tagged(
    "type",
    {
        **{kind: {"text": TEXT} for kind in ("text", "reasoning")},
        "image": {"attachment": _IMAGE},
        "file": {"attachment": {**_STORED, "name": TEXT}},
        "tool-call": {"id": NAME, "name": NAME, "arguments": TEXT},
    },
)
_BLOCK.shapes["tool-result"] = {"toolCallId": NAME, "content": [_BLOCK], "isError?": FLAG}


def _with_form(shape: dict[str, Shape]) -> Tagged:
    forms = {
        **dict.fromkeys(("instructions", "catalog", "relay", "recall"), shape),
        "snapshot": {**shape, "sections": [{"name": NAME, "text": TEXT}]},
        "notice": {**shape, "summary": TEXT},
    }
    return Tagged(
        "form", forms, {**shape, "form?": tuple(forms), "sections?": ANY, "summary?": ANY}
    )


_COMPACTION = {"compactionId": NAME, "sourceCommandId?": NAME}
_ROUND = {"goalId": NAME, "revision": POSITIVE}
_RELAYED = {"form": ("relay",), "senderSessionId": NAME}
_CHANGE = {"action": ("set", "replace", "remove"), "scope": TEXT, "path": TEXT, "digest?": TEXT}
_SOURCE = Tagged(
    "kind",
    {
        "user": {"rpcId?": NAME, "clientTimeZone?": NAME},
        "model": {**_ROUTE, "replayState?": ANY},
        "tool": {"callId": NAME},
        "plugin": Tagged(
            "plugin", {"compact": _with_form(_COMPACTION)}, _with_form({"plugin": NAME})
        ),
        "agent-instructions": {
            "form": ("instructions",),
            "changes": [_CHANGE],
            "baseline?": TRUE,
            "baselineIdentity?": NAME,
        },
        "goal": Tagged("round", {0: {**_ROUND, "change": OPEN}}, {**_ROUND, "round": POSITIVE}),
        "skill-catalog": {
            "form": ("catalog",),
            "entries": [{"name": NAME, "description": TEXT}],
            "update?": TRUE,
        },
        **dict.fromkeys(("coordinator", "subagent-report", "agent-message"), _RELAYED),
        "subagent-settled": {**_RELAYED, "form": ("notice",), "summary": TEXT},
        **dict.fromkeys(("session-reference", "team-message", "skill-invocation", "webhook"), OPEN),
    },
)
_MESSAGE = {"id": NAME, "role": ("user",), "content": [_BLOCK], "source": _SOURCE}
_REPLY = {
    **_STEP,
    "message": {**_MESSAGE, "role": ("assistant",)},
    "usage?": _USAGE,
    "interrupted?": TRUE,
}

_CONFIG = {
    **_ROUTE,
    "reasoningEffort?": NAME,
    "temperature?": NUMBER,
    "maxTokens?": POSITIVE,
    "stop?": [TEXT],
}
_REQUEST = {
    "config": _CONFIG,
    "adapterDefaults?": {"reasoningEffort?": TRUE, "maxTokens?": TRUE},
    "system?": TEXT,
    "tools?": [{"name": NAME, "description": TEXT, "parameters": OPEN}],
}
_DEFAULTS_ARE_SET = Test(
    "one whose `config` sets all its `adapterDefaults`",
    lambda header: header.get("adapterDefaults", {}).keys() <= header["config"].keys(),
)
_UNLISTED = {"kind": NAME, **OPEN}
_CANCELLER = {"hook": {"reason": TEXT}, **{k: {} for k in ("user", "parent", "disposed", "legacy")}}
_ENDING = {
    **{kind: {} for kind in ("completed", "blocked", "max-tokens", "interrupted")},
    "aborted": {"reason": Tagged("kind", _CANCELLER)},
    "error": {"error": _FAILURE},
}
_PIECES = {
    "block-start": {"blockType": tuple(_BLOCK.shapes), **OPEN},
    "block-end": {"block": _BLOCK, **OPEN},
}
_STREAM = [Tagged("type", {"chunk": {"chunk": Tagged("type", _PIECES, OPEN), **OPEN}}, OPEN)]
_SHADOW = {
    "shadowedRange": {"start": COUNT, "end": COUNT},
    "shadowedSeqs": [COUNT],
    "shadowedTokenCount": COUNT,
}
_DISPATCH = {
    **{f"{k}CallId": NAME for k in ("root", "parent", "sub")},
    "name": NAME,
    "arguments": ANY,
}
_HOOK = {"turn": COUNT, "point": NAME, "handlerId": NAME}
_RETRY = {**_STEP, "retryId": NAME, "retry": POSITIVE}
_PLANNED = {**_RETRY, "provider": NAME, "policyKey": NAME, "delayMs": AMOUNT, "failure": _FAILURE}
_AGENT = {f"agent{k}?": NAME for k in ("Provider", "Model", "ReasoningEffort")}
_RESUMED = {**_AGENT, "persona?": NAME, "toolFilter?": {"allow?": [NAME], "deny?": [NAME]}}
_CHILD = Both(
    Tagged(
        "mode",
        {
            "one-shot": {"provider": NAME, "label?": TEXT},
            "continuable": {"provider": NAME, "label": NAME, **_RESUMED},
        },
    ),
    Test(
        "one with both `agentProvider` and `agentModel`, or neither",
        lambda child: ("agentProvider" in child) == ("agentModel" in child),
    ),
)
_GOAL = {"id": NAME, "revision": POSITIVE}
_GOAL_CHANGE = {"kind": ("goal/change",), "version": (1,)}
_AIM = {**_GOAL, "objective": NAME, "maxGoalRounds": POSITIVE}
_PHASES = {
    **dict.fromkeys(("active", "paused", "complete"), _AIM),
    "blocked": {**_AIM, "blockedReason": {"code": NAME, "message": NAME}},
}
_GOAL_STATE = {
    **_GOAL_CHANGE,
    "goal": Tagged("phase", _PHASES),
    **dict.fromkeys(("roundsStarted", "createdAt", "updatedAt"), COUNT),
}

# Events that are not here, such as those of teams and schedules, are not checked.
_IN_2: dict[str, Shape] = {
    "agent-preset/selected": {"agentPreset": TEXT},
    "agent/inbox/spliced": {
        "target": ("next-turn", "next-step"),
        "start": COUNT,
        "inserted": [_MESSAGE],
        "removedCount?": COUNT,
        "outcome?": ("canceled",),
    },
    "approval/asked": {"id": NAME, "toolName": NAME, "callId?": NAME, "reason?": TEXT},
    "approval/decided": {
        "id": NAME,
        "outcome": ("allowed-once", "rejected", "cancelled", "unavailable"),
    },
    "approval/policy": {"policy": ("ask", "never"), "source?": ("delegation",)},
    "assistant/attempt": {**_STEP, "stream": _STREAM},
    "assistant/message": {**_REPLY, "stream": _STREAM},
    "command/done": {
        "commandId": NAME,
        "kind": ("success", "error"),
        "text?": TEXT,
        "sourceEventSeq?": COUNT,
    },
    "command/run": {"commandId": NAME, "name": NAME, "args?": TEXT, "source": {"kind": ("user",)}},
    "compaction/end": {**_COMPACTION, "turn": ANY, "error?": TEXT},
    "compaction/prune": _SHADOW,
    "compaction/start": {**_COMPACTION, "turn": ANY},
    "compaction/summary": {
        **_COMPACTION,
        **_SHADOW,
        **_ROUTE,
        "summary": [_BLOCK],
        "rawOutput?": [_BLOCK],
        "maxTokens?": COUNT,
        "usage?": _USAGE,
        "llmStreamCall?": TRUE,
    },
    "feedback/record": {"text": NAME},
    "goal/change": Tagged(
        "operation",
        {
            **dict.fromkeys(
                ("create", "edit", "pause", "resume", "complete", "block"), _GOAL_STATE
            ),
            "clear": {**_GOAL_CHANGE, "cleared": _GOAL, "clearedAt": COUNT},
        },
    ),
    "hook/invoked": {**_HOOK, "dialect": ("claude-code", "codex"), "matcher?": TEXT},
    "hook/result": {
        **_HOOK,
        "decision": NAME,
        "durationMs": AMOUNT,
        "exitCode?": INTEGER,
        "stderrSummary?": TEXT,
    },
    "llm/retry": Tagged(
        "mode", {"normal": {**_PLANNED, "maxRetries": POSITIVE}, "always": _PLANNED}
    ),
    "llm/retry-started": _RETRY,
    "model/selection": {**_ROUTE, "reasoningEffort?": NAME},
    "permission/preset": {"preset": NAME},
    "plan/mode": {"active": FLAG},
    "request/context": {**_ROUTE, "contextWindow?": POSITIVE},
    "request/header": {
        "header": Both(_REQUEST, _DEFAULTS_ARE_SET),
        "reason": ("initial", "resume", "change", "series"),
        "startsSeries?": TRUE,
    },
    "sandbox/mode": {
        "mode": ("read-only", "workspace-write", "danger-full-access"),
        "source?": ("delegation",),
    },
    "session-log-deepseek/delivery-accepted": {
        "sessionId": ANY,
        "throughSeq": ANY,
        "sessionFormatVersion?": COUNT,
    },
    "session/end-seed": {"inherited?": TRUE},
    "session/title": {
        "title": NAME,
        "messageSeqs": [COUNT],
        "source": Tagged(
            "kind", {"fallback": {}, "user": {}, "provider": {"provider": NAME, "model?": _ROUTE}}
        ),
    },
    "session/title-llm-request": {
        "titleProvider": NAME,
        "messageSeqs": [COUNT],
        "route": _ROUTE,
        "system": TEXT,
        "messages": [_MESSAGE],
        "maxTokens": POSITIVE,
    },
    "step/end": _STEP,
    "step/start": _STEP,
    "subagent/descriptor": Tagged("version", {3: _CHILD}),
    "subagent/model-selection-policy": {"allowedModels": [_ROUTE]},
    "todo/write": {"todos": [{"content": TEXT, "status": ("pending", "in_progress", "completed")}]},
    "tool-workflow/agent-end": {
        "runId": NAME,
        "seq": POSITIVE,
        "outcome": ("completed", "failed", "cancelled"),
    },
    "tool-workflow/agent-start": {
        "runId": NAME,
        "seq": POSITIVE,
        "label": TEXT,
        "childId": NAME,
        "phase?": TEXT,
    },
    "tool-workflow/run-end": {"runId": NAME, "stopReason": ("completed", "cancelled", "error")},
    "tool-workflow/run-start": {"runId": NAME, "name": NAME},
    "tool/call": {**_STEP, "callId": NAME, "name": NAME, "arguments": TEXT},
    "tool/code-dispatch": {**_DISPATCH, "isError": FLAG, "content": [_BLOCK]},
    "tool/code-dispatch-start": _DISPATCH,
    "tool/result": {
        **_STEP,
        "message": _MESSAGE,
        "error?": {"name": NAME, "code": NAME},
        "meta?": ANY,
    },
    "turn/end": {"turn": COUNT, "reason": Tagged("kind", _ENDING, _UNLISTED)},
    "turn/start": {"turn": COUNT},
    "user/message": _MESSAGE,
}
_BEFORE_2: dict[str, Shape] = {
    **_IN_2,
    "assistant/message": _REPLY,
    "session/end-seed": {},
}

# Formats 0 and 1 keep the pieces of a stream as rows.
_DELTA = {"index": COUNT, **OPEN}
_CHUNKS = {
    **_PIECES,
    **dict.fromkeys(("usage", "finish"), OPEN),
    **{f"{kind}-delta": {**_DELTA, "text": TEXT} for kind in ("text", "reasoning")},
    "tool-call-delta": {**_DELTA, "id": TEXT, "name?": TEXT, "argumentsDelta": TEXT},
}
CHUNK = {**ENVELOPE, "data": {**_STEP, "chunk": Tagged("type", _CHUNKS), **OPEN}}
_RUN = {**_STEP, "index": COUNT, "dt": [INTEGER]}
PACKED_ROWS = {
    f"{kind}-chunks": {"type": ANY, "seq0": COUNT, "time0": INTEGER, "data": {**_RUN, **pieces}}
    for kind, pieces in (
        ("text", {"texts": [TEXT]}),
        ("reasoning", {"texts": [TEXT]}),
        ("tool-call", {"id": NAME, "name?": TEXT, "args": [TEXT]}),
    )
}

# Format 3 is checked only where its migration rewrites something.
_TAGGED = [{"type": TEXT, **OPEN}]
_ATTRIBUTED = {
    "content": _TAGGED,
    "source": Tagged("kind", {"plugin": {"plugin": TEXT, **OPEN}}, OPEN),
    **OPEN,
}
_EDGES = {"block-start": {"blockType": TEXT, **OPEN}, "block-end": {"block": _TAGGED[0], **OPEN}}
_RECORDS = IfAlike(
    [Tagged("type", {"chunk": {"chunk?": Tagged("type", _EDGES, ANY), **OPEN}}, ANY)]
)
_SYSTEM_BLOCK = Tagged("type", _BLOCK.shapes, OPEN)
_WRAPPER = {"type": ("tool-result",), "content": _TAGGED, **OPEN}
_IN_3: dict[str, Shape] = {
    "agent/inbox/spliced": IfAlike({"inserted": [_ATTRIBUTED], **OPEN}),
    "assistant/attempt": {"stream?": _RECORDS, **OPEN},
    "assistant/message": {"message": _ATTRIBUTED, "stream?": _RECORDS, **OPEN},
    "compaction/summary": {"summary": _TAGGED, "rawOutput?": _TAGGED, **OPEN},
    "session/title-llm-request": {"messages": [_ATTRIBUTED], **OPEN},
    "system/message": {
        **_STEP,
        "message": {
            **_MESSAGE,
            "role": ("system",),
            "content": [_SYSTEM_BLOCK],
            "source": {"kind": ("plugin",), "plugin": NAME, **OPEN},
        },
    },
    "tool/ptc-dispatch": {"content": _TAGGED, **OPEN},
    "tool/result": {
        "message": Tagged("role", {"user": {"content": [_WRAPPER], **OPEN}}, OPEN),
        **OPEN,
    },
    "user/message": {"id": NAME, **_ATTRIBUTED},
}
REPLACEMENT = {"op": ("replace",), "startSeq": COUNT, "endSeq": COUNT}
BY_FORMAT = (_BEFORE_2, _BEFORE_2, _IN_2, _IN_3)

# The formats that have an event, for those that not every format has.
FORMATS = {
    **dict.fromkeys(EARLY_TYPES, (0,)),
    **dict.fromkeys(("tool/code-dispatch-start", "tool/code-dispatch"), (0, 1, 2)),
    **dict.fromkeys(
        names("assistant/attempt feedback/message-put feedback/message-delete"), (2, 3)
    ),
    **dict.fromkeys(names("system/message tool/ptc-dispatch-start tool/ptc-dispatch"), (3,)),
    **dict.fromkeys(
        names("subagent/catalog deliverables/presented image/offload workspace/changes"), (3,)
    ),
    **dict.fromkeys(
        names("developer/message job/registered job/settled working-directory/change"), ()
    ),
}
