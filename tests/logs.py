"""Builders of small logs in each host's format, and a way to read them back."""

import io
import json
import uuid
from datetime import UTC, datetime

import zstandard

from aura.daemon.features.sessions.validation import report_of
from aura.daemon.hosts.log import Log
from aura.schema.sessions import EntryCaptured

START_MS = 1_790_000_000_000
PNG_BASE64 = (
    "iVBORw0KGgoAAAANSUhEUgAAAAIAAAACCAIAAAD91JpzAAAAEElEQVR4nGM4IacBRAwQCgAgFgQ5YebC7gAAAABJRU5E"
    "rkJggg=="
)


def line(record):
    return json.dumps(record, ensure_ascii=False, separators=(",", ":")).encode() + b"\n"


def text(value):
    return {"type": "text", "text": value}


def iso(ms):
    return datetime.fromtimestamp(ms / 1000, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


def some_uuid(*seed):
    return str(uuid.uuid5(uuid.NAMESPACE_OID, repr(seed)))


def framed(*parts):
    compressor = zstandard.ZstdCompressor(write_checksum=True, write_content_size=False)
    return b"".join(map(compressor.compress, parts))


class Reading:
    """All that Aura makes of a log's bytes."""

    def __init__(self, data, path=None):
        log = Log(path)
        self.all = [entry for batch in log.read(io.BytesIO(bytes(data))) for entry in batch]
        self.entries = [entry for entry in self.all if isinstance(entry.facts, EntryCaptured)]
        self.report = report_of(log)
        self.findings = [(found.line, found.code) for found in self.report.findings]

    def of(self, kind):
        return [entry for entry in self.entries if entry.facts.kind == kind]

    def texts(self, kind):
        return [entry.body.text for entry in self.of(kind)]

    def outcomes(self):
        return [(e.body.tool, e.facts.outcome, e.facts.exit_code) for e in self.of("tool_result")]

    def tokens(self):
        facts = [entry.facts for entry in self.entries]
        return sum(f.tokens_in for f in facts), sum(f.tokens_out for f in facts)


class Built:
    def __init__(self, session):
        self.session = session
        self.records = []
        self.now_ms = START_MS
        self.calls = 0

    def __bytes__(self):
        return b"".join(map(line, self.records))

    def tick(self):
        self.now_ms += 1500
        return self.now_ms

    def call_id(self):
        self.calls += 1
        return f"call_{self.calls}"

    def save(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self.compressed() if path.suffix == ".zstd" else bytes(self))
        return path


class Claude(Built):
    def __init__(self, session="claude-1", cwd="/srv/shop", **common):
        super().__init__(session)
        self.common = {"isSidechain": False, "cwd": str(cwd), "sessionId": session, **common}
        self.parent = None

    def add(self, kind, **fields):
        id = some_uuid(self.session, self.common.get("agentId"), len(self.records))
        chain = {"parentUuid": self.parent, "uuid": id, "timestamp": iso(self.tick())}
        self.records.append({**chain, **self.common, "type": kind, **fields})
        self.parent = id
        return self

    def prompt(self, content, **fields):
        return self.add("user", message={"role": "user", "content": content}, **fields)

    def assistant(self, *blocks, id=None, tokens=(100, 10)):
        usage = {"input_tokens": tokens[0], "output_tokens": tokens[1]}
        id = id or f"msg_{len(self.records)}"
        message = {"id": id, "role": "assistant", "model": "sonnet", "content": list(blocks)}
        return self.add("assistant", message={**message, "usage": usage})

    def reply(self, said):
        return self.assistant(text(said))

    def tool(self, name, arguments, output, *, error=False, details=None, said=None, thought=None):
        id = self.call_id()
        blocks = [{"type": "thinking", "thinking": thought}] if thought else []
        blocks += [text(said)] if said else []
        self.assistant(*blocks, {"type": "tool_use", "id": id, "name": name, "input": arguments})
        result = {"type": "tool_result", "tool_use_id": id, "content": output, "is_error": error}
        return self.prompt([result], toolUseResult=details or {})

    def bash(self, command, output, code=0, **more):
        details = None if code else {"stdout": output, "stderr": "", "interrupted": False}
        output = f"Exit code {code}\n{output}" if code else output
        return self.tool(
            "Bash", {"command": command}, output, error=code > 0, details=details, **more
        )


class Codex(Built):
    def __init__(self, session="codex-1", cwd="/srv/shop", **header):
        super().__init__(session)
        self.is_paginated = header.get("history_mode") == "paginated"
        self.add("session_meta", {"id": session, "cwd": str(cwd), **header})

    def add(self, kind, payload):
        ordinal = {"ordinal": len(self.records)} if self.is_paginated else {}
        record = {"timestamp": iso(self.tick()), **ordinal, "type": kind, "payload": payload}
        self.records.append(record)
        return self

    def item(self, kind, **fields):
        return self.add("response_item", {"type": kind, **fields})

    def event(self, kind, **fields):
        return self.add("event_msg", {"type": kind, **fields})

    def completed(self, kind, **fields):
        return self.event("item_completed", item={"type": kind, **fields})

    def message(self, role, said):
        return self.item("message", role=role, content=[{"type": "input_text", "text": said}])

    def prompt(self, said):
        self.event("task_started", turn_id=some_uuid(self.session, len(self.records)))
        self.message("user", said)
        if self.is_paginated:
            return self.completed("UserMessage", content=[text(said)])
        return self.event("user_message", message=said)

    def reply(self, said):
        if self.is_paginated:
            self.completed("AgentMessage", content=[{"type": "Text", "text": said}])
        else:
            self.event("agent_message", message=said)
        return self.message("assistant", said)

    def call(self, name, arguments):
        id = self.call_id()
        self.item("function_call", call_id=id, name=name, arguments=json.dumps(arguments))
        return id

    def output(self, id, output):
        return self.item("function_call_output", call_id=id, output=output)

    def bash(self, command, output, code=0):
        id = self.call("exec_command", {"cmd": command})
        if self.is_paginated:
            self.completed("CommandExecution", id=id, exit_code=code, aggregated_output=output)
        header = f"Wall time: 0.1 seconds\nProcess exited with code {code}\nOutput:\n"
        return self.output(id, header + output)


class Dsh(Built):
    """Format 4. Each `prompt` opens a turn, and `reply` ends it."""

    def __init__(self, session="dsh-1", cwd="/srv/shop", **header):
        super().__init__(session)
        self.turn = self.step = 0
        self.now_ms = header.get("createdAt", START_MS)
        fixed = {"type": "session", "version": 4, "id": session, "createdAt": self.now_ms}
        self.records.append({**fixed, "cwd": str(cwd), "isSeeded": False, "delegationDepth": 0})
        self.records[0].update(header)
        self.seq = -1

    def add(self, kind, data, **envelope):
        self.seq += 1
        self.records.append({"type": kind, "seq": self.seq, "time": self.tick(), "data": data})
        self.records[-1].update(envelope)
        return self

    def in_step(self, kind, data=None, **envelope):
        return self.add(kind, {"turn": self.turn, "step": self.step, **(data or {})}, **envelope)

    def message(self, role, content, **source):
        id = some_uuid(self.session, self.seq)
        return {"id": id, "role": role, "content": content, "source": source}

    def context(self, said, kind="runtime-context"):
        return self.add(
            "user/message", self.message("user", [text(said)], kind=kind), surfaceOp="append"
        )

    def prompt(self, said):
        self.turn, self.step = self.turn + 1, 0
        return self.add("turn/start", {"turn": self.turn}).context(said, "user")

    def respond(self, *blocks, stream=()):
        self.step += 1
        message = self.message("assistant", list(blocks), kind="model", provider="p", model="flash")
        data = {"message": message, "stream": list(stream)}
        data["usage"] = {"inputTokens": 60, "cacheReadTokens": 40, "outputTokens": 10}
        return self.in_step("step/start").in_step("assistant/message", data, surfaceOp="append")

    def start_tool(self, name, arguments, *blocks, stream=()):
        id, raw = self.call_id(), json.dumps(arguments)
        call = {"name": name, "arguments": raw}
        self.respond(*blocks, {"type": "tool-call", "id": id, **call}, stream=stream)
        self.in_step("tool/call", {"callId": id, **call})
        return id

    def end_tool(self, id, output, error=None, **data):
        message = self.message("tool", [text(output)], kind="tool", callId=id)
        data["message"] = {**message, "toolCallId": id, "isError": bool(error)}
        data |= {"error": {"name": "Error", "code": error}} if error else {}
        self.in_step("tool/result", data, sourceEventSeqs=[self.seq], surfaceOp="append")
        return self.in_step("step/end")

    def tool(self, name, arguments, output, error=None, **data):
        return self.end_tool(self.start_tool(name, arguments), output, error, **data)

    def bash(self, command, output, code=0):
        marker = f"\n[exit code: {code}]" if code else ""
        return self.tool("bash", {"command": command}, output + marker)

    def reply(self, said):
        self.respond(text(said)).in_step("step/end")
        return self.add("turn/end", {"turn": self.turn, "reason": {"kind": "completed"}})

    def frames(self):
        """Group the lines as DSH does: the header alone, then a batch at each point of a sync."""
        batch = b""
        for record in self.records:
            batch += line(record)
            if record["type"] in ("session", "step/start", "tool/call", "step/end", "turn/end"):
                yield batch
                batch = b""
        if batch:
            yield batch

    def compressed(self):
        return framed(*self.frames())


def conversation(log):
    """Give any host's builder the same short conversation, with one failed command."""
    log.prompt("Why does checkout fail? 结账失败")
    log.bash("ls src", "cart.py")
    log.bash("pytest -q", "FAILED test_total: rounding 测试失败", 3)
    return log.reply("The total is rounded **twice**.")


BUILDERS = {
    "claude-code": Claude,
    "codex": Codex,
    "codex-paginated": lambda **more: Codex(history_mode="paginated", **more),
    "dsh": Dsh,
}
