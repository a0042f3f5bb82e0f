"""`aura hook`: what a host runs when a conversation or a subagent starts, and around each turn.

Whatever goes wrong, it exits with 0 within its deadline, so the host carries on.
"""

import _thread
import json
import os
import sys
from pathlib import Path
from typing import Any, NoReturn

from aura.cli.connection import Connection
from aura.cli.hook_options import parse
from aura.schema.errors import Refused
from aura.schema.home import Home
from aura.schema.known_hosts import basics_of, host_of_log

PAYLOAD_BYTES_MAX = 64 << 20
PROMPT_HEAD_CHARS, PROMPT_TAIL_CHARS = 4000, 3999  # Within `schema.hosts.PROMPT_CHARS_MAX`.
# A start may have to wait for the daemon to come up. Each prompt must not.
START_WAIT_SECONDS = 3.5
PROMPT_WAIT_SECONDS = 1.5

_START, _PROMPT, _SUBAGENT, _STOP = "SessionStart", "UserPromptSubmit", "SubagentStart", "Stop"
_OPERATIONS = {_PROMPT: "host_prompted", _STOP: "host_stopped"}
_STOP_FIELDS = ("workspace", "host", "session", "if_connected")
_LATE = "The daemon did not answer in time."

Json = dict[str, Any]


def _shortened(prompt: object) -> str:
    """Keep the ends of a long prompt, where people say what they want of the text they pasted."""
    text = prompt if isinstance(prompt, str) else ""
    if len(text) > PROMPT_HEAD_CHARS + PROMPT_TAIL_CHARS:
        text = f"{text[:PROMPT_HEAD_CHARS]}\n{text[-PROMPT_TAIL_CHARS:]}"
    return text.encode(errors="replace").decode()


class _Hook:
    def __init__(self, arguments: list[str]) -> None:
        self._arguments = arguments
        self._done = _thread.allocate_lock()
        self._told: Path | None = None
        self.host = ""
        self.payload: Json = {}
        self.reply: Json | None = None
        self.trouble = _LATE

    @property
    def event(self) -> object:
        return self.payload.get("hook_event_name")

    def run(self) -> None:
        """Ask the daemon on another thread, and stop waiting for it at the deadline."""
        self._done.acquire()
        _thread.start_new_thread(self._work, ())
        if not self._done.acquire(timeout=PROMPT_WAIT_SECONDS) and self.event == _START:
            self._done.acquire(timeout=START_WAIT_SECONDS - PROMPT_WAIT_SECONDS)

    def _work(self) -> None:
        try:
            self.reply = self._ask()
        except Refused as refusal:
            self.trouble = refusal.message
        except Exception as error:
            self.trouble = f"The hook failed: {error}."
        finally:
            self._done.release()

    def _ask(self) -> Json:
        text = sys.stdin.buffer.read(PAYLOAD_BYTES_MAX).decode("utf-8-sig", "replace")
        self.payload = payload = dict(json.loads(text))
        options = parse(self._arguments)
        self.host = options.get("host") or host_of_log(str(payload.get("transcript_path")))
        basics = basics_of(self.host)
        agent = payload.get("agent_id") or None
        if self.event not in (_START, _PROMPT, _SUBAGENT, _STOP):
            return {}
        if agent and self.event == _START and payload.get("source") != "compact":
            return {}  # A subagent's start has an event of its own.
        # The payload's `cwd` may follow the agent's `cd`, while the log stays with the project.
        project = os.environ.get(basics.project_variable)
        folder = options.get("workspace") or project or payload.get("cwd") or "."
        request = {
            "workspace": os.path.abspath(folder),  # noqa: PTH100 - the daemon resolves it.
            "host": self.host,
            "session": payload.get("session_id"),
            "pid": os.getppid(),
            "if_connected": "host" in options,
            "log": payload.get("transcript_path"),
            "agent": agent,
            "prompt": _shortened(payload.get("prompt")),
        }
        if self.event == _SUBAGENT:
            request |= {"source": "subagent", "agent": agent or "unnamed"}
        elif self.event == _START:
            request["source"] = payload.get("source") or "startup"
        elif self.event == _STOP:
            request = {key: request[key] for key in _STOP_FIELDS}
        home = Home(options.get("home"))
        session = "".join(filter(str.isalnum, str(request["session"])))[:64]
        self._told = home.root / "told" / f"{session}.told"
        operation = _OPERATIONS.get(str(self.event), "host_started")
        body = json.dumps(request).encode()
        channel = "plugin" if basics.has_plugin else "hook"
        started_in = "." if "workspace" in options else folder
        connection = Connection.ensure(home).confined_unless_configured(started_in)
        reply = connection.post(operation, body, channel=channel)
        self._told.unlink(missing_ok=True)  # The next trouble is news again.
        return dict(json.loads(reply))

    def is_first_trouble(self) -> bool:
        """Report trouble once per conversation. The mark is an empty file, for full disks."""
        if self.payload.get("source") == "doctor":
            return True
        try:
            if self._told:
                self._told.parent.mkdir(exist_ok=True)
                self._told.touch(exist_ok=False)
                return True
        except FileExistsError:
            return False
        except OSError:
            pass
        return self.event == _START and self.payload.get("source") != "compact"

    def output(self) -> Json:
        if (reply := self.reply) is None:
            notice = f"Aura is not serving this conversation. {self.trouble} Run `aura doctor`."
            reply = {"notice": notice} if self.is_first_trouble() else {}
        if basics_of(self.host).has_plugin:
            return reply
        output: Json = {"systemMessage": reply["notice"]} if reply.get("notice") else {}
        if context := reply.get("context"):
            output["hookSpecificOutput"] = {
                "hookEventName": self.event,
                "additionalContext": context,
            }
        return output


def main(arguments: list[str]) -> NoReturn:
    try:
        hook = _Hook(arguments)
        hook.run()
        if output := hook.output():
            print(json.dumps(output), flush=True)
    finally:
        os._exit(0)  # The worker may be stuck, and there is nothing to tidy.
