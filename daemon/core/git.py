"""Running Git, and reading a repository through its own machine formats."""

import os
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO
from urllib.parse import quote, unquote_to_bytes

import psutil

from aura.daemon.core.environment import persons_environment
from aura.daemon.core.process_trees import end_all, with_descendants
from aura.schema.errors import Refused
from aura.schema.git import (
    CHANGES_LISTED_MAX,
    Branches,
    Change,
    Commit,
    CommitDetails,
    Commits,
    GitDiff,
    Patch,
)

READ_SECONDS_MAX = 30
READ_BYTES_MAX = 64 << 20
DIFF_BYTES_MAX = 512 << 10

PLAIN_DIFF = ("--no-ext-diff", "--no-textconv", "--no-color", "--no-relative")
_COMMIT = ("-z", "--no-show-signature", "--encoding=UTF-8", "--decorate=short")
_COMMIT_FIELDS = ("%H", "%P", "%D", "%an", "%at")


def start(
    top: Path, *arguments: str, may_fetch: bool = True, **options: object
) -> "subprocess.Popen[bytes]":
    """Start Git without a terminal, so that it fails where it would ask a question."""
    command = ["git", "-c", "core.quotePath=false", "-c", "color.ui=false", *arguments]
    env = {**persons_environment(), "GIT_TERMINAL_PROMPT": "0", "GIT_EDITOR": ":"}
    env |= {} if may_fetch else {"GIT_NO_LAZY_FETCH": "1"}
    try:
        process: subprocess.Popen[bytes] = subprocess.Popen(  # type: ignore[call-overload]
            command, cwd=top, env=env, stdout=subprocess.PIPE, start_new_session=True, **options
        )
    except FileNotFoundError:
        message = "Git is not on the daemon's PATH. Install it, and run `aura daemon restart`."
        raise Refused("git_missing", message) from None
    return process


def _feed(pipe: IO[bytes], data: bytes) -> None:
    with suppress(OSError), pipe:  # Git may end before it has read everything.
        pipe.write(data)


def read(
    top: Path,
    *arguments: str,
    given: bytes = b"",
    cut_at: int | None = None,
    seconds: int = READ_SECONDS_MAX,
    may_fetch: bool = True,
) -> bytes:
    """Return Git's output. It takes no lock, which an agent's own Git might run into.

    With `cut_at`, a longer output is cut one byte past that. `may_fetch` lets a partial clone
    download what it lacks.
    """
    limit = cut_at or READ_BYTES_MAX
    arguments = ("--no-optional-locks", "--literal-pathspecs", *arguments)
    stdin = subprocess.PIPE if given else subprocess.DEVNULL
    with (
        tempfile.TemporaryFile() as errors,
        start(top, *arguments, may_fetch=may_fetch, stdin=stdin, stderr=errors) as process,
    ):
        assert process.stdout
        (deadline := threading.Timer(seconds, _end, [process])).start()
        if pipe := process.stdin:
            process.stdin = None  # The thread closes it.
            threading.Thread(target=_feed, args=(pipe, given), daemon=True).start()
        output = process.stdout.read(limit + 1)
        if is_long := len(output) > limit:
            _end(process)
        code = process.wait()
        deadline.cancel()
        errors.seek(0)
        cause = text(errors.read(2000)).strip()
    succeeded = code == 0 or (code == 1 and "--no-index" in arguments)
    if cut_at if is_long else succeeded:
        return output
    if is_long or code < 0 or not cause:
        cause = f"it passed {seconds} s or {limit:,} bytes. Use Git itself for this."
    raise Refused("git_failed", f"Git could not read {top}: {cause}")


def _end(process: "subprocess.Popen[bytes]") -> None:
    """End Git, and the filter or the hook for which it may be waiting."""
    with suppress(psutil.Error):
        end_all(partial(with_descendants, [psutil.Process(process.pid)]))


def text(data: bytes) -> str:
    return data.decode(errors="replace")


def change(letter: str, path: bytes, old_path: bytes = b"") -> Change:
    key = f"{quote(path)} {quote(old_path)}" if letter == "R" else quote(path)
    return Change(key, text(path), letter, text(old_path))


def paths_in(key: str) -> list[bytes]:
    paths = [unquote_to_bytes(part) for part in key.split()]
    for path in paths or [b""]:
        place = Path(os.fsdecode(path))
        if not path or b"\0" in path or place.anchor or ".." in place.parts:
            raise Refused("bad_path", f"{key[:200]!r} is not the key of a change. Reload the list.")
    return paths


def line_counts(fields: Iterator[bytes]) -> dict[str, tuple[int, int]]:
    """Read `--numstat -z`, by quoted path. Binary files are left out."""
    counts = {}
    for field in filter(None, fields):
        added, removed, path = field.split(b"\t", 2)
        if not path:
            _, path = next(fields), next(fields)
        with suppress(ValueError):
            counts[quote(path)] = int(added), int(removed)
    return counts


def set_counts(changes: list[Change], counts: dict[str, tuple[int, int]]) -> None:
    for each in changes:
        each.added, each.removed = counts.get(each.key.partition(" ")[0], (None, None))


def _time_ms(seconds: str) -> int:
    """Git accepts any date, and prints nothing for one that it cannot read."""
    return int(seconds) * 1000 if seconds.isdecimal() and len(seconds) < 12 else 0


def _commits(top: Path, message: str, *arguments: str) -> list[Commit]:
    format = "%x00".join((*_COMMIT_FIELDS, message))
    fields = map(text, read(top, "log", *_COMMIT, f"--format={format}", *arguments).split(b"\0"))
    return [
        Commit(id, parents.split(), refs.split(", ") if refs else [], who, _time_ms(when), said)
        for id, parents, refs, who, when, said in zip(*[fields] * 6, strict=False)
    ]


def log(top: Path, limit: int) -> Commits:
    every = ("--ignore-missing", "--branches", "--remotes", "--tags", "HEAD", "--")
    commits = _commits(top, "%s", "--date-order", f"--max-count={limit + 1}", *every)
    return Commits(commits=commits[:limit], has_more=len(commits) > limit)


def _against_parent(commit: str, *options: str) -> tuple[str, ...]:
    shown = ("--format=", "--no-show-signature", "--root", "-M", "-m", "--first-parent")
    return ("show", *shown, *PLAIN_DIFF, *options, f"{commit}^{{commit}}", "--")


def show(top: Path, commit: str) -> CommitDetails:
    (found,) = _commits(top, "%B", "-1", f"{commit}^{{commit}}", "--")
    fields = iter(read(top, *_against_parent(commit, "-z", "--name-status")).split(b"\0"))
    changes = []
    for status in filter(None, fields):
        old_path = next(fields) if status[:1] in b"RC" else b""
        changes.append(change(chr(status[0]), next(fields), old_path))
    counted = read(top, *_against_parent(commit, "-z", "--numstat"))
    set_counts(listed := changes[:CHANGES_LISTED_MAX], line_counts(iter(counted.split(b"\0"))))
    return CommitDetails(commit=found, changes=listed, total=len(changes))


def diff(top: Path, request: GitDiff) -> Patch:
    paths = list(map(os.fsdecode, paths_in(request.key)))
    if request.commit:
        arguments = _against_parent(request.commit, "--patch")
    elif request.area == "untracked":
        if (top / paths[0]).is_dir():  # A repository inside this one, or a link to a folder.
            return Patch(text="", is_cut=False)
        arguments, paths = ("diff", *PLAIN_DIFF, "--no-index", "--", "/dev/null"), [f"./{paths[0]}"]
    else:
        against = {"staged": ["--cached"], "conflicted": ["--ours"]}.get(request.area, [])
        arguments = ("diff", *PLAIN_DIFF, "-M", *against, "--")
    output = read(top, *arguments, *paths, cut_at=DIFF_BYTES_MAX)
    return Patch(text=text(output[:DIFF_BYTES_MAX]), is_cut=len(output) > DIFF_BYTES_MAX)


def branches(top: Path) -> Branches:
    options = ("--sort=-committerdate", "--format=%(refname)", "refs/heads", "refs/remotes")
    refs = [
        ref.split("/", 2) for ref in text(read(top, "for-each-ref", *options)).split("\n") if ref
    ]
    local = [name for _, kind, name in refs if kind == "heads"]
    taken = {*local, "HEAD"}
    remote = [n for _, kind, n in refs if kind == "remotes" and n.partition("/")[2] not in taken]
    return Branches(local=local, remote=remote)
