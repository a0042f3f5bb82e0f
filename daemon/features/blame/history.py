"""What Git knows of a commit or a line. Of a commit's message only the subject is read."""

import codecs
import re
from pathlib import Path
from typing import NamedTuple

from aura.daemon.core import git
from aura.daemon.features.blame.code import FileChange, line_holding, squeezed
from aura.schema.errors import Refused

PATCH_BYTES_MAX = 16 << 20
CONTEXT_LINES = 300
REFORMATS_PASSED_MAX = 5
COMMITS_LISTED_MAX = 500

_FORMAT = "--format=%x00%H %at %ct %s"


class Revision(NamedTuple):
    id: str
    subject: str
    authored_ms: int  # A rebase or an amendment keeps this time.
    committed_ms: int
    paths: list[str]


class Line(NamedTuple):
    """A line as it was first committed, among the other lines of its file."""

    path: str
    lines: list[str]
    at: int
    revision: Revision | None = None


def _read(top: Path, *arguments: str, cut_at: int | None = None) -> str:
    return git.text(git.read(top, *arguments, cut_at=cut_at, may_fetch=False))


def _path(name: str) -> str:
    """Git quotes a name with unusual characters, and puts a tab after one with spaces."""
    if not name.startswith('"'):
        return name.removesuffix("\t")
    unquoted = codecs.decode(name.rstrip("\t")[1:-1].encode(), "unicode_escape")
    return git.text(unquoted.encode("latin-1"))


def _log(top: Path, *arguments: str) -> list[Revision]:
    found = []
    for record in _read(top, "log", "--no-show-signature", _FORMAT, *arguments).split("\0")[1:]:
        head, *paths = record.split("\n")
        id, authored, committed, subject = head.split(" ", 3)
        times = int(authored or 0) * 1000, int(committed or 0) * 1000
        found.append(Revision(id, subject, *times, [_path(path) for path in paths if path]))
    return found


def revision(top: Path, name: str) -> Revision:
    try:
        id = _read(top, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}").strip()
        (found,) = _log(top, "-1", id, "--")
    except (Refused, ValueError) as error:
        if isinstance(error, Refused) and error.code == "git_missing":
            raise
        raise Refused(
            "not_found",
            f"{name[:80]!r} is no commit here. Give a commit's id, or a file and a line as in "
            "src/app.py:12.",
        ) from None
    return found


def committed_since(top: Path, since_ms: int) -> list[Revision]:
    """Return the first commits of every branch that were made after a time, with their paths."""
    refs = "--branches", "--remotes", "--tags", "--ignore-missing", "HEAD"
    since = f"--since=@{max(since_ms // 1000, 10**8)} +0000"
    made = [r for r in _log(top, *refs, since, "--") if since_ms <= r.authored_ms]
    ids = [each.id for each in sorted(made, key=lambda r: r.authored_ms)][:COMMITS_LISTED_MAX]
    named = "--no-walk=unsorted", "--no-merges", "--name-only", "--no-renames"
    return _log(top, *named, *ids, "--") if ids else []


def changes(top: Path, id: str, *paths: str) -> list[FileChange]:
    """A merge is compared with its first parent."""
    shape = f"-U{CONTEXT_LINES}", "-M", "--no-prefix", "--diff-merges=first-parent", "--format="
    patch = _read(top, "show", *git.PLAIN_DIFF, *shape, id, "--", *paths, cut_at=PATCH_BYTES_MAX)
    found = []
    for part in f"\n{patch}".split("\ndiff --git ")[1:]:
        header, _, hunks = part.partition("\n@@")
        names = re.findall(r"(?m)^(?:---|\+\+\+|rename from|rename to) (?!/dev/null$)(.+)", header)
        if names:
            found.append(change := FileChange(_path(names[-1]), _path(names[0])))
            lists = {"+": change.added, "-": change.removed, " ": change.kept}
            for line in hunks.split("\n")[1:]:
                lists.get(line[:1], []).append(line[1:])
    return found


def first_committed(top: Path, line: Line) -> Line:
    """Follow a line back through renames, moves and commits that only reformatted it."""
    asked, start = line, list[str]()
    for _ in range(REFORMATS_PASSED_MAX):
        try:
            where = "-L", f"{asked.at + 1},+1", *start, "--", asked.path
            told = _read(top, "blame", "--porcelain", "--no-textconv", "-w", "-M", "-C", *where)
            (id, number, *_), *rest = (each.split(" ") for each in told.split("\n"))
            fields = {words[0]: words[1:] for words in rest}
            if id.strip("0"):
                path = _path(" ".join(fields["filename"]))
                line = Line(path, _lines_in(top, id, path), int(number) - 1, revision(top, id))
            if not (previous := fields.get("previous")):
                break
            start, path = previous[:1], _path(" ".join(previous[1:]))
            lines = _lines_in(top, previous[0], path)
        except Refused:  # The file is not tracked, or the history is not all here.
            break
        own = squeezed(line.lines[line.at])
        if (at := line_holding(lines, own)) is None or line_holding(line.lines, own) is None:
            break
        asked = Line(path, lines, at)
    return line


def _lines_in(top: Path, id: str, path: str) -> list[str]:
    return _read(top, "cat-file", "blob", f"{id}:{path}").split("\n")
