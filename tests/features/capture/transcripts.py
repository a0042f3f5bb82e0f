"""A Claude Code log that a test writes as the host would, and what Aura made of it."""

import json
import uuid

from aura.schema.archive import Log
from aura.schema.hosts import ConnectHost, HostStatus
from aura.schema.times import iso, now_ms


def follow(aura, host="claude-code", everywhere=False):
    folder = aura.user_home / f".{host.removesuffix('-code')}"
    aura.person.call(ConnectHost(host=host, folder=str(folder), everywhere=everywhere))
    return folder


def entries(aura, kind, *, look=True, workspace=None):
    aura.agent.call(HostStatus(look=look))
    logged = aura.agent.call(Log(type="session.entry", limit=500, workspace=workspace)).events
    return [each for each in reversed(logged) if each.facts["kind"] == kind]


def outputs(aura, **options):
    return [each.excerpt for each in entries(aura, "tool_result", **options)]


class Transcript:
    def __init__(self, aura, cwd=None):
        self.session = str(uuid.uuid4())
        self.cwd = str(cwd or aura.workspace)
        self.path = aura.user_home / ".claude" / "projects" / "project" / f"{self.session}.jsonl"
        self._last = None

    def line(self, type, **fields):
        parent, self._last = self._last, str(uuid.uuid4())
        envelope = {"uuid": self._last, "parentUuid": parent, "sessionId": self.session}
        record = {"type": type, **envelope, "cwd": self.cwd, "timestamp": iso(now_ms()), **fields}
        return json.dumps(record, ensure_ascii=False).encode() + b"\n"

    def prompt(self, text):
        return self.line("user", message={"role": "user", "content": text})

    def context(self, text):
        attachment = {"type": "hook_additional_context", "content": [text]}
        return self.line("attachment", attachment=attachment)

    def call(self, id, arguments=None, tool="Bash"):
        block = {
            "type": "tool_use",
            "id": id,
            "name": tool,
            "input": arguments or {"command": "make"},
        }
        return self.line("assistant", message={"id": id, "role": "assistant", "content": [block]})

    def result(self, id, output):
        block = {"type": "tool_result", "tool_use_id": id, "content": output}
        block["is_error"] = output.startswith("Exit code")
        return self.line("user", message={"role": "user", "content": [block]})

    def command(self, output):
        id = uuid.uuid4().hex
        return self.call(id) + self.result(id, output)

    def write(self, data):
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("ab") as file:
            file.write(data)

    def ran(self, *outputs):
        self.write(b"".join(map(self.command, outputs)))
        return self
