"""Runs Git without a terminal, within limits of time and output size."""

import subprocess
import tempfile
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO

import psutil

from aura.daemon.core.environment import persons_environment
from aura.daemon.core.process_trees import end_trees
from aura.schema.errors import Refused

READ_SECONDS_MAX = 30
READ_BYTES_MAX = 64 << 20
DIFF_BYTES_MAX = 512 << 10

PLAIN_DIFF = ("--no-ext-diff", "--no-textconv", "--no-color", "--no-relative")


def start(
    top: Path,
    *arguments: str,
    may_fetch: bool = True,
    more_env: Mapping[str, str] | None = None,
    **options: object,
) -> "subprocess.Popen[bytes]":
    """Start Git without a terminal, so that it fails where it would ask a question."""
    command = ["git", "-c", "core.quotePath=false", "-c", "color.ui=false", *arguments]
    env = {**persons_environment(), "GIT_TERMINAL_PROMPT": "0", "GIT_EDITOR": ":"}
    env |= {} if may_fetch else {"GIT_NO_LAZY_FETCH": "1"}
    env |= more_env or {}
    options.setdefault("stdout", subprocess.PIPE)
    try:
        process: subprocess.Popen[bytes] = subprocess.Popen(  # type: ignore[call-overload]
            command, cwd=top, env=env, start_new_session=True, **options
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
        (deadline := threading.Timer(seconds, end, [process])).start()
        if pipe := process.stdin:
            process.stdin = None  # The thread closes it.
            threading.Thread(target=_feed, args=(pipe, given), daemon=True).start()
        output = process.stdout.read(limit + 1)
        if is_long := len(output) > limit:
            end(process)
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


def end(process: "subprocess.Popen[bytes]") -> None:
    """End Git, and the filter or the hook for which it may be waiting."""
    with suppress(psutil.Error):
        end_trees(psutil.Process(process.pid))


def text(data: bytes) -> str:
    return data.decode(errors="replace")
