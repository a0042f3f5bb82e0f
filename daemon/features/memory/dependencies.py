"""Compares the files that a memory depends on with what they held when its claim was made.

Nothing is recorded, since the answer belongs to the caller's working tree and to this moment.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from aura.daemon.core import repository
from aura.daemon.features.memory import branches, digests, queries
from aura.daemon.features.memory.lifecycle import Memory
from aura.daemon.features.memory.tables import Stored
from aura.daemon.ledger.view import View
from aura.schema.memory import FileDigests, Flag, MemoryView

CLAIMS_CACHED_MAX = 20_000
COMMITS_TRIED_MAX = 20
DIFF_CHARS_MAX = 20_000


class Claim(NamedTuple):
    files: tuple[str, ...]
    # One for each file. Memories of earlier versions have none, and rest on the commit.
    digests: tuple[str, ...]
    commit: str | None
    made_ms: int
    # Unlike a proposal, a confirmation may be about a file that was already gone.
    is_confirmation: bool = False


# By memory, its latest confirmation and its commit. An event's body never changes.
_claims: dict[tuple[str, int | None, str | None], Claim] = {}
# Whether a path with some digest differs from a claim that has no digests.
_verdicts: dict[tuple[Path, Claim, str, str], bool] = {}


def _claims_of(view: View, ids: Sequence[str] | None) -> dict[str, Claim]:
    rows = Stored(view.db).watching(ids)
    keys = {id: (id, checked, commit) for id, _, checked, commit in rows}
    found = {id: claim for id, key in keys.items() if (claim := _claims.get(key))}
    new = [row for row in rows if row[0] not in found]
    events = view.by_seq(seq for row in new for seq in row[1:3] if seq)
    if len(_claims) > CLAIMS_CACHED_MAX:
        _claims.clear()
    for id, seq, checked, commit in new:
        text, latest = queries.text_of(events[seq]), events[checked or seq]
        held = latest.body.digests if isinstance(latest.body, FileDigests) else ()
        held = held if checked else text.digests
        claim = Claim(text.files, held, commit, latest.occurred_ms, bool(checked))
        found[id] = _claims[keys[id]] = claim
    return found


def judge_by_commit(
    top: Path, claims: Sequence[Claim], now: dict[str, str]
) -> dict[tuple[Claim, str], bool]:
    """Tell which files differ from claims that hold only a commit.

    Such a claim may be about bytes that were not committed yet, or never are. So a file that
    nothing has written since the claim is unchanged, unless this tree lacks that commit.
    """
    pairs = [(claim, path) for claim in claims for path in claim.files]
    known = {pair: _verdicts.get((top, *pair, now[pair[1]])) for pair in pairs}
    new = [pair for pair in pairs if known[pair] is None]
    then = digests.in_commits(top, list({(c.commit, path) for c, path in new if c.commit}))
    if len(_verdicts) > CLAIMS_CACHED_MAX:
        _verdicts.clear()
    for claim, path in new:
        unknown = digests.ABSENT if claim.is_confirmation else None
        differs = then.get((claim.commit or "", path), unknown) != now[path]
        if differs and (written := digests.last_written_ms(top, path)) and written <= claim.made_ms:
            differs = bool(claim.commit and repository.lacks(top, claim.commit))
        known[claim, path] = _verdicts[top, claim, path, now[path]] = differs
    return {pair: bool(differs) for pair, differs in known.items()}


def changed(
    view: View, folder: Path, ids: Sequence[str] | None = None
) -> dict[str, tuple[str, ...]]:
    """Return the changed files of each signed memory that has any, or of each among `ids`."""
    if not (claims := _claims_of(view, ids)):
        return {}
    for id in queries.of_other_branches(view, branches.names_of(folder)):
        claims.pop(id, None)
    top = repository.top_of(folder)
    now = digests.on_disk(top, {path for claim in claims.values() for path in claim.files})
    differs = judge_by_commit(top, [c for c in claims.values() if not c.digests], now)
    found = {}
    for id, claim in claims.items():
        if not claim.digests:
            found[id] = tuple(path for path in claim.files if differs[claim, path])
        elif tuple(map(now.get, claim.files)) != claim.digests:
            pairs = zip(claim.files, claim.digests, strict=True)
            found[id] = tuple(path for path, then in pairs if now[path] != then)
    return {id: files for id, files in found.items() if files}


def marked_elsewhere(view: View, folder: Path) -> list[str]:
    """Return the notes of other branches that an earlier version marked as changed.

    This working tree cannot show whether their files are back as they were, so the mark stays.
    """
    flagged = Stored(view.db).where("status = 'current' AND watches_files AND flag_seq")
    others = set(queries.of_other_branches(view, branches.names_of(folder))) if flagged else ()
    return [memory.id for memory in flagged if memory.id in others]


def marked(view: View, folder: Path) -> list[str]:
    """Return the ids of all memories that are marked "Check first"."""
    return [*changed(view, folder), *marked_elsewhere(view, folder)]


def described(view: View, folder: Path, memories: Sequence[Memory]) -> list[MemoryView]:
    """Describe memories as they stand in a working tree: with its files, and its branch's name."""
    shown, names = queries.described(view, memories), branches.names_of(folder)
    changes = changed(view, folder, [memory.id for memory in memories if memory.watches_files])
    head = (repository.head_commit(folder) if changes else None) or ""
    elsewhere = set(queries.of_other_branches(view, names)) if names[1:] else None
    kept = marked_elsewhere(view, folder) if any(each.flag for each in shown) else ()
    for memory, each in zip(memories, shown, strict=True):
        if memory.id not in kept:
            files = changes.get(memory.id)
            each.flag = Flag(files, head, memory.commit_id) if files else None
        if each.branch and elsewhere is not None and memory.id not in elsewhere:
            each.branch = names[0].name
    return shown


def snapshot(folder: Path, files: Sequence[str]) -> tuple[str, ...]:
    return tuple(digests.on_disk(repository.top_of(folder), files).values())


def _diff_of(top: Path, claim: Claim, path: str) -> str:
    if not claim.digests:
        return repository.diff(top, claim.commit, path) if claim.commit else ""
    held = claim.digests[claim.files.index(path)]
    owner = repository.top_of((top / path).parent)  # It may be a submodule.
    if not (top / path).is_relative_to(owner):
        return ""
    path = (top / path).relative_to(owner).as_posix()
    for commit in filter(
        None, (claim.commit, *repository.commits_of(owner, path, COMMITS_TRIED_MAX))
    ):
        if held in digests.in_commits(owner, [(commit, path)]).values():
            return repository.diff(owner, commit, path)
    return ""


def diff(view: View, folder: Path, id: str, files: Sequence[str]) -> str:
    """Show the changes since a claim, for those files whose earlier content is in some commit."""
    top, claim = repository.top_of(folder), _claims_of(view, [id])[id]
    text = "".join(_diff_of(top, claim, path) for path in files)
    return text if len(text) <= DIFF_CHARS_MAX else text[:DIFF_CHARS_MAX] + "\n…"
