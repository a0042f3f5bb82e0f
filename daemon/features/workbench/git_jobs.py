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
from aura.daemon.core.process_trees import end_trees
from aura.daemon.features.workbench import git_history, git_status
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


def _said(top: Path, *arguments: str) -> str:
    return git.text(git.read(top, *arguments)).strip()


def _setting(top: Path, *names: str) -> str:
    """Return the first of these settings that has a value."""
    return next(filter(None, (_said(top, "config", "--default=", name) for name in names)), "")


def _branch(top: Path) -> str:
    if branch := _said(top, "branch", "--show-current"):
        return branch
    raise Refused("no_branch", "You are on no branch. Switch to one, or create one here.")


def _push(top: Path) -> Command:
    """A branch that follows one of another name, such as origin/main, goes out under its own."""
    branch = _branch(top)
    ends = _said(top, "for-each-ref", "--format=%(upstream) %(push)", f"refs/heads/{branch}")
    if len(ends.split()) == 2:
        return Command(("push", "--progress"))
    remotes = _said(top, "remote").split()
    followed = _setting(top, f"branch.{branch}.remote")
    followed = followed if followed in remotes else ""
    chosen = _setting(top, f"branch.{branch}.pushRemote", "remote.pushDefault")
    preferred = chosen or followed or "origin"
    if preferred not in remotes and len(remotes) != 1:
        raise Refused(
            "no_remote",
            f"There is no remote {preferred!r} to push {branch} to. Add it with `git remote add`, "
            "or push once with `git push -u REMOTE`.",
        )
    remote = preferred if preferred in remotes else remotes[0]
    follow = ("--set-upstream",) if followed in ("", remote) else ()
    return Command(("push", "--progress", *follow, "--", remote, "HEAD"))


def _pull(top: Path, join_by: str | None) -> Command:
    """Unless the person or their settings say how to join two histories, none are joined."""
    branch = _branch(top)
    if not _setting(top, f"branch.{branch}.merge"):
        raise Refused("no_upstream", f"{branch} follows no remote branch yet. Push it first.")
    if join_by:
        how = ["--rebase"] if join_by == "rebase" else ["--no-rebase", "--ff"]
    else:
        is_set = _setting(top, f"branch.{branch}.rebase", "pull.rebase", "pull.ff")
        how = [] if is_set else ["--ff-only"]
    return Command(("pull", "--progress", "--no-edit", *how))


def _finish(top: Path, action: str) -> Command:
    if not (unfinished := git_status.unfinished(top)):
        raise Refused("not_found", "No merge or rebase is under way any more. Nothing was done.")
    if action == "continue" and git.read(top, "ls-files", "--unmerged"):
        raise Refused("conflicted", "Some files are in conflict. Resolve and stage each first.")
    return Command((unfinished, f"--{action}"))


def _require_as_seen(top: Path, request: GitRun) -> None:
    seen = request.on_branch
    if seen is not None and seen != _said(top, "branch", "--show-current"):
        raise Refused("git_moved", "The branch was switched meanwhile. Look, and try again.")
    if request.staged_version is None:
        return
    if request.staged_version != git_status.staged_version(top):
        raise Refused("git_moved", "What is staged changed meanwhile. Look, and try again.")
    if not (request.staged_version or git_status.unfinished(top)):
        raise Refused("nothing_staged", "Nothing is staged. Stage a file first.")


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
    _require_as_seen(top, request)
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
            return _pull(top, request.join_by)
        case "continue" | "abort":
            return _finish(top, request.action)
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
        if self._process and self.output.exit_code is None:
            end_trees(self._process)
