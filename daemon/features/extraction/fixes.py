"""Finds what a failed call asked for, and what was done before the same thing succeeded."""

from typing import NamedTuple

from aura.daemon.features.extraction import symptoms
from aura.daemon.features.extraction.failures import checks_in
from aura.daemon.features.sessions.file_changes import FileChanges, command_of
from aura.daemon.features.sessions.queries import answered_after, call_of, is_withdrawn
from aura.daemon.hosts.targets import targets_of
from aura.daemon.ledger.view import View
from aura.schema.events import Event
from aura.schema.sessions import EntryCaptured, entry_body

CALLS_AFTER_MAX = 60
# Something other than a check is tried again at once, or is given up.
RETRIES_WITHIN_CALLS = 5


class Fix(NamedTuple):
    call: Event  # The call that succeeded, and its result.
    result: Event
    changes: list[Event]  # The calls that changed files since the failure was last seen.
    files: list[str]  # What they changed.


def command(call: Event) -> str:
    return command_of(call, entry_body(call))


def path(call: Event) -> str:
    return next(iter(targets_of(entry_body(call).arguments).paths), "")


def symptoms_of(call: Event, result: Event) -> list[symptoms.Symptom]:
    if command(call):
        return symptoms.of_output(result.content())
    return symptoms.of_missing_file(path(call), result.content())


def _is_retry(failed: Event, call: Event) -> bool:
    before, now = command(failed), command(call)
    if checks := checks_in(before):
        return set(checks) <= set(checks_in(now))
    if before:
        words, again = set(before.split()), set(now.split())
        return len(words & again) * 2 > len(words) or before.split()[:2] == now.split()[:2]
    stems = {symptoms.file_name(path(each)).rsplit(".", 1)[0] for each in (failed, call)}
    return len(stems) == 1 and "" not in stems and not now


def fix_of(view: View, failure: Event, symptom: str = "") -> Fix | None:
    """Given a failed call's result, find the next run of that check that passed, and the changes.

    A run whose output still shows the failure has not passed, since a pipe hides an exit code.
    With `symptom`, the name of one thing that went wrong, only that must be gone.
    """
    if not (failed := call_of(view, failure)):
        return None
    wrong = {symptom} if symptom else {each.name for each in symptoms_of(failed, failure)}
    limit = CALLS_AFTER_MAX if checks_in(command(failed)) else RETRIES_WITHIN_CALLS
    between: list[Event] = []
    for call, answer in answered_after(view, failed, limit):
        if not (_is_retry(failed, call) and (result := view.find(answer)) and result.body):
            between.append(call)
        elif wrong & {each.name for each in symptoms_of(call, result)}:
            between.clear()
        elif isinstance(result.facts, EntryCaptured) and result.facts.outcome == "ok":
            if is_withdrawn(view, result):
                return None
            changes = FileChanges(view)
            files = [(each, changes.changed_by(each)) for each in between]
            names = dict.fromkeys(name for _, paths in files for name in sorted(paths))
            return Fix(call, result, [each for each, paths in files if paths], list(names))
    return None
