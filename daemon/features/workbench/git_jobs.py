"""Git commands that change something. Names and messages reach Git as data, never as shell."""

import os
import subprocess
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from aura.daemon.core import git
from aura.daemon.core.process_trees import end_all, with_descendants
from aura.daemon.features.workbench import git_history
from aura.daemon.features.workbench.output import Output
from aura.schema.errors import Refused
from aura.schema.git import GitRun

# A process that a Git hook left in the background may hold the pipe open after Git has ended.
DRAIN_SECONDS = 1

_FROM_INPUT = ("--pathspec-from-file=-", "--pathspec-file-nul")


class Command(NamedTuple):
    arguments: tuple[str, ...]
    input: bytes = b""

    def __str__(self) -> str:
        words = ["git", *(each for each in self.arguments if each not in _FROM_INPUT)]
        if _FROM_INPUT[0] in self.arguments:
            first, *others = git.text(self.input).removeprefix(":(literal)").split("\0")[:-1]
            words += ["--", first, *(["…"] if others else [])]
        return " ".join(words)


def _push(top: Path) -> Command:
    branch = git.text(git.read(top, "branch", "--show-current")).strip()
    upstream = ("for-each-ref", "--format=%(upstream)", f"refs/heads/{branch}")
    if not branch or git.read(top, *upstream).strip():
        return Command(("push", "--progress"))
    remotes = git.text(git.read(top, "remote")).split()
    preferred = git.text(git.read(top, "config", "--default=origin", "remote.pushDefault")).strip()
    if preferred not in remotes and len(remotes) != 1:
        raise Refused(
            "no_remote",
            f"There is no remote {preferred!r} to push {branch} to. Add it with `git remote add`, "
            "or push once with `git push -u REMOTE`.",
        )
    remote = preferred if preferred in remotes else remotes[0]
    return Command(("push", "--progress", "--set-upstream", "--", remote, "HEAD"))


def _switch(top: Path, request: GitRun) -> Command:
    name, known = request.branch.strip(), git_history.branches(top)
    if request.action == "create":
        if not name or "\0" in name:
            raise Refused("empty_text", "The new branch needs a name. Type one.")
        return Command(("switch", f"--create={name}"))
    if name not in (*known.local, *known.remote):
        raise Refused("not_found", f"There is no branch {name!r}. Choose one from the list.")
    return Command(("switch", *([] if name in known.local else ["--track"]), "--", name))


def command_for(top: Path, request: GitRun) -> Command:
    paths = b"".join(
        b":(literal)%s\0" % path for key in request.keys for path in git_history.paths_in(key)
    )
    match request.action:
        case "stage":
            return Command(("add", "--all", *(_FROM_INPUT if paths else ())), paths)
        case "unstage":
            # Without a path, `reset` would also abandon a merge that is under way.
            return Command(("reset", "--quiet", *_FROM_INPUT), paths or b":/\0")
        case "commit":
            if not request.message.strip():
                raise Refused("empty_text", "A commit needs a message. Write one.")
            return Command(("commit", "--cleanup=whitespace", "--file=-"), request.message.encode())
        case "push":
            return _push(top)
        case "pull":
            return Command(("pull", "--progress", "--no-edit"))
        case _:
            return _switch(top, request)


class Job:
    def __init__(self, command: Command, output: Output) -> None:
        self.command = command
        self.output = output
        self._process: psutil.Process | None = None

    def start(self, top: Path, umask: int) -> None:
        with tempfile.TemporaryFile() as given:
            given.write(self.command.input)
            given.seek(0)
            arguments = self.command.arguments
            process = git.start(top, *arguments, stdin=given, stderr=subprocess.STDOUT, umask=umask)
        with suppress(psutil.Error):
            self._process = psutil.Process(process.pid)
        threading.Thread(target=self._follow, args=[process], name="git", daemon=True).start()

    def _follow(self, process: "subprocess.Popen[bytes]") -> None:
        def drain() -> None:
            assert process.stdout
            with process.stdout as pipe:
                self.output.pump(lambda: os.read(pipe.fileno(), 65536))

        (reader := threading.Thread(target=drain, name="git", daemon=True)).start()
        code = process.wait()
        reader.join(DRAIN_SECONDS)
        self.output.finish(code)

    def end(self) -> None:
        if (process := self._process) and self.output.exit_code is None:
            end_all(lambda: with_descendants([process]))
