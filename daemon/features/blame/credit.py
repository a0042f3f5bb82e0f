"""Which edit each changed line comes from, and which conversations that makes worth naming."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache

from aura.daemon.features.blame.calls import CLOCK_SLACK_MS, Calls, Edit
from aura.daemon.features.blame.code import DISTINCT_CHARS, FileChange, passages_around, squeezed
from aura.daemon.features.blame.history import Line, Revision
from aura.daemon.features.sessions.queries import find
from aura.daemon.ledger.view import View
from aura.schema.events import Event

FILES_MAX = 60
NESTING_MAX = 20
SMALL_CHANGE_LINES = 6

# A line weighs its length, up to this. One that went, or that the file has elsewhere too, says
# less about who made the change.
LINE_WEIGHT_MAX = 60
REMOVED_FACTOR = 0.3
REPEATED_FACTOR = 0.1
# A conversation's edits must account for this share of a commit, or else for this much weight,
# as in a squash of many conversations' work.
SHARE_MIN = 0.15
WEIGHT_ENOUGH = 400
# Just before the commit, even lines that weigh little are unlikely to match by chance.
FRESH_MS_MAX = 2 * 3_600_000
FRESH_LINES_MIN = 3
# Running `git commit` counts as much as writing this share.
COMMITTING_SHARE = 0.3
# With no such evidence, a recent call counts if it spelled out much of the code somewhere else: in
# a file that was then renamed, through an unknown tool, or for a subagent whose log is missing.
DRAFTED_MS_MAX = 86_400_000
DRAFT_LINES_MIN = 4
DRAFT_SHARE_MIN = 0.3

# The call that a line comes from, and the line's weight.
_Made = tuple[Edit | None, float]


@dataclass
class Credit:
    """What one conversation, with its subagents, did for the code."""

    conversation: str
    lines: int = 0
    weights: Counter[Edit] = field(default_factory=Counter)
    commit_call: Event | None = None


def _weight(change: FileChange, line: str, sign: int) -> float:
    factor = REPEATED_FACTOR if line in change.rest else 1
    return min(len(line), LINE_WEIGHT_MAX) * factor * (REMOVED_FACTOR if sign < 0 else 1)


def _maker(edits: Sequence[Edit], change: FileChange, line: str, sign: int) -> Edit | None:
    whole = len(line) < DISTINCT_CHARS
    for edit in edits:
        if edit.gain(line, whole=whole) * sign > 0:
            return edit
    for edit in edits:
        if edit.replaced_part(line, change) if sign > 0 else edit.is_removal and change.is_removal:
            return edit
    return None


class Credits:
    """Answers for one view."""

    def __init__(self, view: View) -> None:
        self._view, self.calls = view, Calls(view)
        self.root_of = cache(self._root_of)

    def _root_of(self, conversation: str) -> str:
        session = find(self._view, conversation)
        for _ in range(NESTING_MAX):
            if not (parent := session and session.parent and find(self._view, session.parent)):
                break
            session = parent
        return session.id if session else conversation

    def _credit(self, found: dict[str, Credit], call: Event) -> Credit:
        root = self.root_of(call.conversation or "")
        return found.setdefault(root, Credit(root))

    def _lines_drafted(self, revision: Revision, change: FileChange) -> Iterator[_Made]:
        period = revision.authored_ms - DRAFTED_MS_MAX, revision.authored_ms + CLOCK_SLACK_MS
        new = {line for line, sign in change.lines if sign > 0 and len(line) >= DISTINCT_CHARS}
        new = {line for line in new if line not in change.rest}
        makers: dict[str, Edit] = {}
        for draft in self.calls.drafts(change.added, period) if len(new) >= DRAFT_LINES_MIN else ():
            held = [line for line in new if draft.gain(line, whole=False) > 0]
            makers |= dict.fromkeys(held if len(held) >= DRAFT_LINES_MIN else (), draft)
        for line, sign in change.lines:
            yield makers.get(line), _weight(change, line, sign)

    def _lines_made(self, revision: Revision, change: FileChange) -> Iterator[_Made]:
        until_ms = max(revision.authored_ms, revision.committed_ms) + CLOCK_SLACK_MS
        edits = [
            edit
            for path in dict.fromkeys((change.old_path, change.path))
            for edit in self.calls.edits(path, change.added or change.removed, until_ms)
        ]
        # Edits after the author's time matter only if the commit was amended or squashed.
        due_ms = revision.authored_ms + CLOCK_SLACK_MS
        edits.sort(key=lambda e: (e.call.occurred_ms > due_ms, -e.call.occurred_ms, -e.call.seq))
        for line, sign in change.lines:
            yield _maker(edits, change, line, sign), _weight(change, line, sign)

    def of_commit(
        self, revision: Revision, changes: Sequence[FileChange]
    ) -> tuple[list[Credit], int]:
        """Return the conversations, likeliest first, and the number of lines looked for."""
        changed = [each for each in changes if each.lines]
        changed = changed[:: len(changed) // FILES_MAX + 1]
        made = [pair for change in changed for pair in self._lines_made(revision, change)]
        if not (named := self._named(revision, made)):
            drafted = [pair for each in changed for pair in self._lines_drafted(revision, each)]
            named = self._named(revision, drafted, share_min=DRAFT_SHARE_MIN)
        return named, len(made)

    def _named(
        self, revision: Revision, made: Sequence[_Made], share_min: float = SHARE_MIN
    ) -> list[Credit]:
        found: dict[str, Credit] = {}
        for edit, weight in made:
            if edit:
                credit = self._credit(found, edit.call)
                credit.lines += 1
                credit.weights[edit] += round(weight * 10)
        self._add_committers(found, revision)
        total = sum(weight for _, weight in made) or 1

        def score(credit: Credit) -> float:
            return credit.weights.total() / 10 / total + COMMITTING_SHARE * bool(credit.commit_call)

        enough = min(share_min, WEIGHT_ENOUGH / total)
        since_ms = revision.authored_ms - FRESH_MS_MAX
        fresh = Counter(
            self.root_of(edit.call.conversation or "")
            for edit, _ in made
            if edit and edit.call.occurred_ms >= since_ms
        )
        lines_min = max(FRESH_LINES_MIN, share_min * len(made))
        named = [c for id, c in found.items() if score(c) >= enough or fresh[id] >= lines_min]
        return sorted(named, key=score, reverse=True)

    def names(self, conversation: str, revision: Revision, changes: Sequence[FileChange]) -> bool:
        """Tell whether a commit is credited to a conversation, or to a subagent's own calls."""
        for credit in self.of_commit(revision, changes)[0]:
            calls = [credit.commit_call, *(edit.call for edit in credit.weights)]
            if conversation in (credit.conversation, *(c.conversation for c in calls if c)):
                return True
        return False

    def _add_committers(self, found: dict[str, Credit], revision: Revision) -> None:
        for call in self.calls.committing(revision):
            self._credit(found, call).commit_call = call

    def _writer_in_commit(self, line: Line, changes: Sequence[FileChange]) -> Edit | None:
        """For a line that says little, take the commit's largest edit that added one like it."""
        own, weights = squeezed(line.lines[line.at]), Counter[Edit]()
        for change in changes:
            if line.revision and change.path == line.path:
                for edit, weight in self._lines_made(line.revision, change):
                    if edit and edit.gain(own, whole=len(own) < DISTINCT_CHARS) > 0:
                        weights[edit] += round(weight)
        return next((edit for edit, n in weights.most_common(1) if n >= LINE_WEIGHT_MAX), None)

    def of_line(
        self, path: str, line: Line, changes: Sequence[FileChange], now_ms: int
    ) -> list[Credit]:
        """Return the conversation that wrote a line, and then any other that committed it."""
        revision, text, found = line.revision, line.lines[line.at], dict[str, Credit]()
        until_ms = (revision.committed_ms if revision else now_ms) + CLOCK_SLACK_MS
        edits = [
            edit
            for each in dict.fromkeys((line.path, path))
            for edit in self.calls.edits(each, [text], until_ms)
        ]
        edits.sort(key=lambda edit: (edit.call.occurred_ms, edit.call.seq), reverse=True)
        if writer := _writer(edits, line) or self._writer_in_commit(line, changes):
            credit = self._credit(found, writer.call)
            credit.lines = credit.weights[writer] = 1
        if revision:
            self._add_committers(found, revision)
        return list(found.values())


def may_account_for(code: str, changes: Sequence[FileChange]) -> bool:
    """A quick test, which most commits fail: does this squeezed code hold enough of their lines?"""
    lines = [(line, _weight(each, line, sign)) for each in changes for line, sign in each.lines]
    held = sum(weight for line, weight in lines if line in code)
    # A small change may come from an edit that quoted only a part of each line.
    enough = min(SHARE_MIN * sum(weight for _, weight in lines), WEIGHT_ENOUGH)
    return held >= enough or len(lines) <= SMALL_CHANGE_LINES


def _writer(newest_first: Sequence[Edit], line: Line) -> Edit | None:
    """Writing a whole file repeats what earlier edits put there, so look past such calls."""
    passages, own = passages_around(line.lines, line.at), squeezed(line.lines[line.at])
    writer = None
    for edit in newest_first:
        wrote_it = any(edit.gain(each, whole=False) > 0 for each in passages)
        if wrote_it and edit.gain(own, whole=False) > 0 or edit.reworded(own):
            writer = edit
            if edit.old:
                break
        elif writer and edit.is_whole_file:
            break
    return writer
