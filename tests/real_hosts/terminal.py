"""Claude Code and Codex as a person uses them: on a pseudo-terminal, whose screen is read."""

import json
import os
import select
import subprocess
import threading
from contextlib import suppress

import psutil
import pyte
import tomlkit

from tests.real_hosts.model import Step
from tests.waiting import eventually

ROWS, COLUMNS = 60, 200
WAIT_SECONDS = 120


class _Screen(pyte.Screen):
    def report_device_status(self, mode, **private):
        super().report_device_status(mode)

    def select_graphic_rendition(self, *attributes, **private):
        pass


class Terminal:
    def __init__(self, command, env, cwd):
        import pty
        import termios

        self._ours, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (ROWS, COLUMNS))
        self._screen, self._drawing = _Screen(COLUMNS, ROWS), threading.Lock()
        self._screen.write_process_input = self.type  # It answers the program's questions.
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        env = {**env, "TERM": "xterm-256color"}
        self.process = subprocess.Popen(["setsid", "-c", *command], env=env, cwd=cwd, **streams)
        os.close(theirs)
        self._reader = threading.Thread(target=self._draw, daemon=True)
        self._reader.start()

    def _draw(self):
        stream = pyte.ByteStream(self._screen)
        with suppress(OSError):  # The program has closed its end.
            while self.process.poll() is None:
                if select.select([self._ours], [], [], 0.1)[0]:
                    data = os.read(self._ours, 65536)
                    with self._drawing:
                        stream.feed(data)

    @property
    def text(self):
        with self._drawing:
            rows = [self._screen.buffer[row] for row in range(ROWS)]
            return "\n".join("".join(r[c].data for c in range(COLUMNS)).rstrip() for r in rows)

    def type(self, keys):
        os.write(self._ours, keys.encode())

    def until(self, condition):
        try:
            return eventually(condition, WAIT_SECONDS)
        except AssertionError:
            raise AssertionError(f"The screen stays at:\n{self.text.strip()}") from None

    def family(self):
        """Return what the program started, less Aura's daemon, which outlives it."""
        found = []
        with suppress(psutil.Error):
            for process in psutil.Process(self.process.pid).children(recursive=True):
                with suppress(psutil.Error):
                    found += [process] * ("aura.daemon.server" not in process.cmdline())
        return found

    def close(self):
        family = self.family()
        self.process.kill()
        self.process.wait()
        for process in family:
            with suppress(psutil.Error):
                process.kill()
        self._reader.join()
        os.close(self._ours)


def _claude_code(host):
    """Answer the questions of a first start, and return the arguments."""
    path = host.aura.user_home / ".claude.json"
    answers = {
        "hasCompletedOnboarding": True,
        "theme": "dark",
        "customApiKeyResponses": {"approved": ["scripted"], "rejected": []},
        "projects": {str(host.folder): {"hasTrustDialogAccepted": True}},
    }
    path.write_text(json.dumps(json.loads(path.read_bytes()) | answers), encoding="utf-8")
    return [
        "--model",
        "claude-sonnet-4-5",
        "--permission-mode",
        "default",
        "--allowedTools",
        "Bash",
    ]


def _codex(host):
    trust = {"projects": {str(host.folder): {"trust_level": "trusted"}}}
    trust["notice"] = {"model_migrations": {"gpt-5.5": "gpt-6-sol"}}  # Its offer was declined.
    with host.config.open("a", encoding="utf-8") as file:
        file.write("\n" + tomlkit.dumps(trust))
    return ["-s", "workspace-write"]


# For each host: what prepares it, the mark before the line being typed, and a sign that it is up.
_HOSTS = {"claude-code": (_claude_code, "❯", "for shortcuts"), "codex": (_codex, "›", "gpt-5.5")}


class Interactive(Terminal):
    def __init__(self, host):
        prepare, self._mark, self._ready = _HOSTS[host.name]
        super().__init__([host.program, *prepare(host)], host.env, host.folder)
        self._model, self._turns = host.model, 0
        self._model.next_step = self._next_step
        self._script, self._requests = [], []

    def _next_step(self, request):
        """A request that the host makes for itself, as for a title, takes no step."""
        id = os.urandom(8).hex()
        is_turn = request.get("tools") and "format" not in request.get("text", {})
        if not (is_turn and self._script):
            return Step(), id
        self._requests.append(json.dumps(request, ensure_ascii=False))
        return self._script.pop(0), id

    def _typed(self):
        lines = [line for line in self.text.splitlines() if line.startswith(self._mark)]
        return [line[1:].strip() for line in lines]

    def _has_tools(self):
        """A host takes prompts before its servers are up. Aura's is up once it has a connection."""
        with suppress(psutil.Error):
            servers = [process for process in self.family() if "mcp" in process.cmdline()]
            return servers and all(server.net_connections("tcp") for server in servers)

    def enter(self, line):
        self.until(lambda: self._ready in self.text.lower())
        self.type(f"\x1b[200~{line}\x1b[201~")  # Unmarked, a fast Enter may count as pasted text.
        self.until(lambda: line in self._typed())
        self.type("\r")

    def converse(self, prompt, *script):
        """Type a prompt, wait for the end of its turn, and return the model's requests."""
        self._turns += 1
        last = f"That ends turn {self._turns}."
        self._script, self._requests = [*script, Step(text=last)], []
        self.until(self._has_tools)
        self.enter(prompt)
        self.until(lambda: last in self.text and "esc to interrupt" not in self.text)
        return self._requests

    def begin_anew(self, command):
        self.enter(command)
        if command == "/new":
            self.until(lambda: "Use current Git worktree" in self.text)
            self.type("\r")
        self.until(lambda: f"That ends turn {self._turns}." not in self.text)
