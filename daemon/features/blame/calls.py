"""Captured edits and `git commit` calls, found through the search index."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from aura.daemon.features.blame.code import DISTINCT_CHARS, FileChange, squeezed
from aura.daemon.features.blame.history import Revision
from aura.daemon.features.index.documents import TRAIT_BITS, facet
from aura.daemon.features.index.parts import WORK
from aura.daemon.features.index.postings import Filters, Index
from aura.daemon.features.index.query import all_of, any_of, tokens_of
from aura.daemon.features.index.words import split
from aura.daemon.features.sessions.file_changes import FileChanges, command_of
from aura.daemon.features.sessions.queries import in_session, last_result
from aura.daemon.hosts.known import HOSTS
from aura.daemon.hosts.shell import PATCHED_PATH
from aura.daemon.ledger.view import View
from aura.schema.events import Event
from aura.schema.sessions import EntryBody, EntryCaptured, strings_in

CALLS_PER_SEARCH_MAX = 150
RECENT_MS = 7 * 86_400_000
LINES_SEARCHED_MAX = 12
WORDS_PER_LINE_MAX = 6
# Git's times are in whole seconds.
CLOCK_SLACK_MS = 2000
COMMIT_CALL_MS_MAX = 3_600_000
# A squash may keep only the subject of a commit, which is enough if it is long and recent.
DISTINCT_SUBJECT_CHARS = 20
REWRITTEN_WITHIN_MS = 14 * 86_400_000

_COMMITS = re.compile(r"\bgit\b[^\n;&|]*\s(?:commit|revert|merge)(?![\w-])")
# A script that writes a file in a way that the shell's grammar does not show.
_WRITES = re.compile(r"\.write\w*\(|writeFile|\bgit apply\b|\bpatch -p|(?:Set|Add)-Content")
_REMOVES = re.compile(r"\b(?:rm|unlink) ")
_OLD_TEXT = re.compile(r"(?i)old\w*|search|find")
_NEW_TEXT = re.compile(r"(?i)new\w*|content|\w*text|replace(ment)?")
_SUBSTITUTION = re.compile(
    r"""(?<![\w/.-])s([/|#])(.+?)(?<!\\)\1(.*?)(?<!\\)\1[gI\d]*(?=["';\s]|$)"""
)
_LOOKING = any_of(
    facet("tool", tool)
    for host in HOSTS.values()
    for kind, tools in host.tools.items()
    if kind in ("read", "search", "fetch")
    for tool in tools.split()
)


class Edit:
    """What one call took out of one file, and what it put in."""

    def __init__(self, call: Event, path: str, old: str, new: str) -> None:
        self.call, self.path, self.old_text, self.new_text = call, path, old, new
        self.old, self.new = squeezed(old), squeezed(new)
        is_command = bool((body := call.body_as(EntryBody)) and command_of(call, body))
        self.is_removal = not (old or new) or is_command and bool(_REMOVES.search(new))
        self.is_whole_file = not (old or is_command)

    @cached_property
    def _lines(self) -> list[list[str]]:
        return [list(map(squeezed, text.split("\n"))) for text in (self.old_text, self.new_text)]

    def gain(self, line: str, *, whole: bool) -> int:
        """Return how many more times the file has a squeezed line after this edit."""
        old, new = self._lines if whole else (self.old, self.new)
        return new.count(line) - old.count(line)

    def replaced_part(self, line: str, change: FileChange) -> bool:
        """An edit may replace a few words, without quoting the rest of their line."""
        is_part = bool(self.old and self.new) and self.new in line
        return is_part and line.replace(self.new, self.old) in change.went

    def reworded(self, line: str) -> bool:
        """Tell the same where the line's earlier text is not known."""
        is_new = len(self.new) >= DISTINCT_CHARS and self.new not in self.old
        return bool(self.old) and is_new and self.new in line


def _is_file(named: str, path: str) -> bool:
    """The call may have been made in another worktree, or on another machine."""
    return f"/{named}".replace("\\", "/").endswith(f"/{path}")


def _fields(value: Any, names: re.Pattern[str]) -> Iterator[str]:
    for name, item in value.items() if isinstance(value, dict) else ():
        if isinstance(item, str) and names.fullmatch(name):
            yield item
        for inner in item if isinstance(item, list) else ():
            yield from _fields(inner, names)


def _texts(call: Event, body: EntryBody, path: str) -> tuple[str, str]:
    """Return the text that a call replaced, and the text that it wrote."""
    command = command_of(call, body)
    old, new = ("\n".join(_fields(body.arguments, each)) for each in (_OLD_TEXT, _NEW_TEXT))
    text = command or "\n".join(strings_in(body.arguments))
    if "*** Begin Patch" in text and not old:
        # In a script the patch is a string, with its line breaks escaped.
        text = text.replace("\\n", "\n") if "*** Begin Patch\\n" in text else text
        _, *parts = PATCHED_PATH.split(text)
        name = path.rpartition("/")[2]
        own = (
            patch
            for named, patch in zip(parts[::2], parts[1::2], strict=True)
            if _is_file(named.strip(), name)
        )
        lines = "".join(own).split("\n")
        old, new = ("\n".join(e[1:] for e in lines if e.startswith((s, " "))) for s in "-+")
    elif command and re.search(r"\b(g?sed|perl) ", command.partition("\n")[0]):
        found = _SUBSTITUTION.findall(command)
        old, new = ("\n".join(each[at] for each in found) for at in (1, 2))
        old, new = (re.sub(r"\\b", "", each) for each in (old, new))
    return old, new if old or new else command


def _words(text: str) -> list[str]:
    """Return a text's longest words, which are the likeliest to be rare."""
    words = dict.fromkeys(tokens_of(split(text[:1000])))
    return sorted(words, key=len, reverse=True)[:WORDS_PER_LINE_MAX]


def _quoting(lines: Sequence[str]) -> str:
    """Return a search for the words of any of the longest lines."""
    longest = sorted(lines, key=len, reverse=True)[:LINES_SEARCHED_MAX]
    return " OR ".join(all_of(each) for each in map(_words, longest) if each)


def _outcome(view: View, call: Event) -> tuple[bool, Event]:
    """Return whether a call has not failed, and its result or else the call itself."""
    result = view.find(last_result(view, call) or "") or call
    return not (isinstance(result.facts, EntryCaptured) and result.facts.failed), result


def _running(call: Event, result: Event) -> tuple[int, int]:
    return call.occurred_ms - CLOCK_SLACK_MS, result.occurred_ms + CLOCK_SLACK_MS


class Calls:
    """The calls of one view."""

    def __init__(self, view: View) -> None:
        self._view, self._changes = view, FileChanges(view)

    def _newest(self, expression: str, period_ms: tuple[int, int]) -> list[Event]:
        """Return the last calls that match a search, oldest first."""
        filters = Filters((any_of([facet("kind", "tool_call")]),), (_LOOKING,), period_ms)
        index = Index(self._view.db, self._view.last_seq(), filters)
        rows = index.newest_on(WORK, expression, CALLS_PER_SEARCH_MAX) if expression else []
        events = self._view.by_seq(row >> TRAIT_BITS for row in rows).values()
        return sorted(events, key=lambda event: (event.occurred_ms, event.seq))

    def edits(self, path: str, lines: Sequence[str], until_ms: int) -> list[Edit]:
        """Return a file's latest edits, and older ones that have the words of some of `lines`."""
        name = path.rpartition("/")[2]
        if not (words := _words(name)):
            return []
        quoting = _quoting(lines)
        # The ledger's order is that of importing, so a busy file's last days need their own search.
        recent = self._newest(all_of(words), (until_ms - RECENT_MS, until_ms))
        quoted = f"{all_of(words)} AND ({quoting})" if quoting else all_of(words)
        calls = {each.id: each for each in (*self._newest(quoted, (0, until_ms)), *recent)}
        return [
            Edit(call, path, *_texts(call, body, path))
            for call in calls.values()
            if (body := call.body_as(EntryBody)) and name in body.content()
            if self._changed(call, body, path)
        ]

    def drafts(self, lines: Sequence[str], period_ms: tuple[int, int]) -> list[Edit]:
        """Return calls that may spell out some lines anywhere: in another file, or in a brief."""
        return [
            Edit(call, "", "\n".join(_fields(body.arguments, _OLD_TEXT)), body.content())
            for call in self._newest(_quoting(lines), period_ms)
            if (body := call.body_as(EntryBody)) and _outcome(self._view, call)[0]
            if not (isinstance(call.facts, EntryCaptured) and call.facts.echo)
        ]

    def _changed(self, call: Event, body: EntryBody, path: str) -> bool:
        if any(_is_file(named, path) for named in self._changes.changed_by(call)):
            return True
        command = command_of(call, body)
        return bool(path in command and _WRITES.search(command) and _outcome(self._view, call)[0])

    def committing(self, revision: Revision) -> list[Event]:
        """Return the calls that made a commit, or the one that it was rebased or amended from."""
        subject, found = squeezed(revision.subject), []
        times = {revision.authored_ms, revision.committed_ms}
        git = f'"git" AND {any_of(["commit", "revert", "merge"])}'
        periods = [(ms - COMMIT_CALL_MS_MAX, ms + CLOCK_SLACK_MS) for ms in times]
        calls = [call for period in periods for call in self._newest(git, period)]
        is_distinct = len(subject) >= DISTINCT_SUBJECT_CHARS
        if is_distinct and (words := _words(revision.subject)):
            since_ms = revision.authored_ms - REWRITTEN_WITHIN_MS
            until_ms = revision.committed_ms + CLOCK_SLACK_MS
            calls += self._newest(f"{git} AND {all_of(words)}", (since_ms, until_ms))
        by_subject = []
        for call in {each.id: each for each in calls}.values():
            body = call.body_as(EntryBody)
            if not (body and _COMMITS.search(command := command_of(call, body))):
                continue
            succeeded, result = _outcome(self._view, call)
            output = result.content()
            first, last = _running(call, result)
            was_running = any(first <= ms <= last for ms in times)
            is_named = bool(subject) and subject in squeezed(command + output)
            if re.search(rf"\[[^\]\n]* {revision.id[:7]}\w*\]", output) or was_running and is_named:
                found.append(call)
            elif succeeded and is_distinct and subject in squeezed(command):
                by_subject.append(call)
        return found or by_subject[-1:]


class Work(NamedTuple):
    """What a conversation and its subagents did that a commit may hold."""

    names: set[str]  # Of the files that it changed.
    code: str  # The squeezed text of the calls that did so.
    committing_ms: list[tuple[int, int]]

    def was_committing(self, revision: Revision) -> bool:
        return any(first <= revision.authored_ms <= last for first, last in self.committing_ms)


def work_of(view: View, conversation: str) -> Work:
    changes, names, code, periods = FileChanges(view), set[str](), [], []
    family, values = in_session(conversation)
    for page in view.pages(f"""{family} AND instr(e.facts, '"kind":"tool_call"')""", values):
        for call in page:
            if not (body := call.body_as(EntryBody)):
                continue
            command, paths = command_of(call, body), changes.changed_by(call)
            if _WRITES.search(command):
                paths |= set(re.findall(r"[\w.-]+", command))
            if paths:
                names |= {re.split(r"[/\\]", path)[-1] for path in paths}
                code.append(squeezed(body.content()))
            if _COMMITS.search(command):
                periods.append(_running(call, _outcome(view, call)[1]))
    return Work(names, "".join(code), periods)
