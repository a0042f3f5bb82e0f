"""Digests of what files and folders hold, on the disk or in a commit. Line endings do not count."""

import os
import stat
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from blake3 import blake3

from aura.daemon.core import repository

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

ABSENT = "absent"
CHUNK_BYTES = 1 << 20
FILES_CACHED_MAX = 1 << 16
# A file system's clock may tick this slowly, so a newer file could change and keep its times.
SETTLED_AFTER_NS = 2_000_000_000

# What tools leave in any folder, whether or not a .gitignore names it.
_LITTER = "__pycache__/\n.*_cache/\nnode_modules/\n.venv/\n.DS_Store\nThumbs.db\n.*.sw?\n*~"

# Each .gitignore that applies, outermost first: the way from its folder to here, and its text.
_Rules = tuple[tuple[str, str], ...]


def _of_bytes(chunks: Iterable[bytes]) -> str:
    hasher, held, is_binary = blake3(), b"", None
    for chunk in chunks:
        is_binary = b"\0" in chunk if is_binary is None else is_binary
        if not is_binary:
            chunk, held = held + chunk, b"\r" * chunk.endswith(b"\r")
            chunk = chunk.removesuffix(held).replace(b"\r\n", b"\n")
        hasher.update(chunk)
    return hasher.update(held).hexdigest(length=8)


def _of_listing(entries: Mapping[str, str]) -> str:
    """An empty folder is absent, as it is to Git."""
    lines = [f"{name}\0{digest}" for name, digest in sorted(entries.items()) if digest != ABSENT]
    return _of_bytes([os.fsencode("\0".join(lines))]) if lines else ABSENT


@lru_cache(maxsize=FILES_CACHED_MAX)
def _of_file(path: str, stamp: int) -> str:
    with Path(path).open("rb") as file:
        return _of_bytes(iter(partial(file.read, CHUNK_BYTES), b""))


def _stamp(status: os.stat_result) -> int:
    """Return a number that differs whenever the file may have changed."""
    now = time.time_ns()
    if 0 <= now - max(status.st_mtime_ns, status.st_ctime_ns) < SETTLED_AFTER_NS:
        return now
    return hash((status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino))


@lru_cache(maxsize=256)
def _parsed(rules: str) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    def is_valid(line: str) -> bool:
        try:
            GitIgnoreSpec.from_lines([line])
        except ValueError:
            return False  # Git passes over such a line too.
        return True

    return GitIgnoreSpec.from_lines(filter(is_valid, rules.splitlines()))


@lru_cache(maxsize=FILES_CACHED_MAX)
def _is_ignored(rules: _Rules, name: str) -> bool:
    verdicts = (_parsed(text).check_file(way + name).include for way, text in reversed(rules))
    return next((verdict for verdict in verdicts if verdict is not None), False)


def _with_rules_of(file: Path, rules: _Rules) -> _Rules:
    try:
        return (*rules, ("", file.read_text(encoding="utf-8-sig", errors="replace")))
    except OSError:
        return rules


def _within(rules: _Rules, name: str) -> _Rules:
    return tuple((f"{way}{name}/", text) for way, text in rules)


def _rules_above(top: Path, path: str) -> _Rules:
    """Return the rules that reach a folder. One that is itself ignored was named on purpose."""
    rules, folder = _with_rules_of(top / ".git/info/exclude", (("", _LITTER),)), top
    for name in path.split("/"):
        rules = _with_rules_of(folder / ".gitignore", rules)
        rules = (("", _LITTER),) if _is_ignored(rules, f"{name}/") else _within(rules, name)
        folder /= name
    return rules


def _walk(folder: str, rules: _Rules, way: str = "") -> Iterator[tuple[str, str]]:
    """Yield the name from the first folder, and the path, of each file that is not ignored."""
    try:
        entries = {entry.name: entry for entry in os.scandir(folder) if entry.name != ".git"}
    except OSError:
        return
    if ".gitignore" in entries:
        rules = _with_rules_of(Path(folder, ".gitignore"), rules)
    for name, entry in entries.items():
        if not entry.is_dir(follow_symlinks=False):
            if not _is_ignored(rules, name):
                yield way + name, entry.path
        elif not _is_ignored(rules, f"{name}/"):
            yield from _walk(entry.path, _within(rules, name), f"{way}{name}/")


def _of_entry(path: str) -> str | None:
    """Return None for a folder. A link stands for its target's name, and a device is not read."""
    try:
        status = os.lstat(path)
        if stat.S_ISREG(status.st_mode):
            return _of_file(path, _stamp(status))
        if stat.S_ISLNK(status.st_mode):
            return _of_bytes([os.fsencode(Path(path).readlink())])
    except OSError:
        return ABSENT
    return None if stat.S_ISDIR(status.st_mode) else ABSENT


def _files_in(top: Path, path: str) -> Iterator[tuple[str, str]]:
    return _walk(str(top / path), _rules_above(top, path))


def on_disk(top: Path, paths: Iterable[str]) -> dict[str, str]:
    """Return each path's digest. A file is read again only when its size or times change."""
    base = f"{top}{os.sep}"
    return {
        path: _of_entry(base + path)
        or _of_listing({name: _of_entry(file) or ABSENT for name, file in _files_in(top, path)})
        for path in paths
    }


def last_written_ms(top: Path, path: str) -> int | None:
    """Return when a file, or anything in a folder, was last written. None if it is gone."""
    files = [Path(file) for _, file in _files_in(top, path)]
    try:
        found = [each.lstat() for each in {top / path, *files, *(file.parent for file in files)}]
    except OSError:
        return None
    return max(max(status.st_mtime_ns, status.st_ctime_ns) for status in found) // 1_000_000


def in_commits(top: Path, wanted: Sequence[tuple[str, str]]) -> dict[tuple[str, str], str]:
    """Return the digest of each (commit, path), leaving out those that Git cannot give."""
    found = {}
    for (commit, path), files in repository.committed(top, wanted, _of_bytes).items():
        if "" in files:
            found[commit, path] = files[""]
            continue
        rules = _rules_above(top, path)
        kept = {name: digest for name, digest in files.items() if not _is_ignored(rules, name)}
        found[commit, path] = _of_listing(kept)
    return found
