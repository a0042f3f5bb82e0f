"""A real repository, a followed log and a ready terminal, for the workbench's tests."""

import os
import subprocess
import time

from aura.schema.capture import ImportSession
from aura.schema.git import GitOutput, GitRun
from aura.schema.hosts import ConnectHost, HostStatus
from aura.schema.terminals import OpenTerminal, ReadTerminals, TypeInTerminal
from tests.waiting import eventually


def git(folder, *arguments):
    done = subprocess.run(["git", *map(str, arguments)], cwd=folder, capture_output=True)
    assert done.returncode == 0, done
    return done.stdout.decode(errors="replace").strip()


def repository(folder):
    folder.mkdir(exist_ok=True)
    git(folder, "init", "-b", "main")
    git(folder, "config", "user.name", "Ada")
    git(folder, "config", "user.email", "ada@example.invalid")
    return folder


def commit(folder, message, **files):
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    git(folder, "add", "--all")
    git(folder, "commit", "--allow-empty", "-m", message)
    return git(folder, "rev-parse", "HEAD")


def run_git(aura, action, **fields):
    """Return the exit code and the output of a command that the workbench runs."""
    aura.person.call(GitRun(action=action, **fields))
    return outcome_of_git(aura)


def outcome_of_git(aura):
    output, offset = b"", 0
    while True:
        chunk = aura.person.call(GitOutput(offset=offset)).chunk
        output, offset = output + chunk.data, chunk.end
        if chunk.exit_code is not None:
            return chunk.exit_code, output.decode(errors="replace")


def imported(aura, log):
    path = log.save(aura.workspace.parent / "logs" / f"{log.session}.jsonl")
    return aura.agent.call(ImportSession(path=str(path))).events


def now(log):
    """Make a builder's further records carry the present time."""
    log.tick = lambda: int(time.time() * 1000)
    return log


class Followed:
    """A host's log in a connected folder. `flush` returns once it is captured."""

    _PLACES = {
        "claude-code": "projects/shop/{}.jsonl",
        "codex": "sessions/2026/01/01/rollout-{}.jsonl",
        "dsh": "sessions/shop/{}/session.v4.jsonl",
    }

    def __init__(self, aura, host, log):
        folder = aura.workspace.parent / f".{host}"
        self._aura, self.log = aura, log
        self._path = folder / self._PLACES[host].format(log.session)
        self._path.parent.mkdir(parents=True)
        aura.person.call(ConnectHost(host=host, folder=str(folder)))
        now(log)
        self._written = 0

    def flush(self):
        data = bytes(self.log)
        with self._path.open("ab") as file:
            file.write(data[self._written :])
        self._written = len(data)
        self._aura.agent.call(HostStatus(look=True))


class Shell:
    def __init__(self, aura, command=None):
        self._person = aura.person
        self.id = aura.person.call(OpenTerminal(command=command)).terminals[-1].id
        self.seen, self.offset, self.exit_code = b"", 0, None

    def type(self, text):
        self._person.call(TypeInTerminal(id=self.id, data=text.encode()))
        return self

    def read(self, wait=False):
        chunks = self._person.call(ReadTerminals(offsets={self.id: self.offset}, wait=wait)).chunks
        if chunk := chunks.get(self.id):
            self.seen, self.offset = self.seen[-65536:] + chunk.data, chunk.end
            self.exit_code = chunk.exit_code
        return self.seen.decode(errors="replace")

    def expect(self, text):
        eventually(lambda: text in self.read())
        return self


def clean_environment(**more):
    return {"PATH": os.environ["PATH"], **more}


def opened(page, tab="Files"):
    page.get_by_role("button", name="Workbench", exact=True).click()
    page.get_by_role("tab", name=tab).click()
    return page.locator("#workbench")


def press(panel, name):
    panel.get_by_role("button", name=name, exact=True).click()
