"""Finds the tests, builds and linters that failed and were not seen to pass afterwards.

Other failures, such as a search that found nothing or a mistyped path, are part of looking around.
"""

import re
from collections.abc import Iterable

from aura.schema.events import Event
from aura.schema.sessions import EntryCaptured, entry_body, strings_in

# Once work has gone on for this long, a failure is no longer where the work stands.
STANDING_MS_MAX = 86_400_000 * 3

_LAUNCHER = r"(?:\w+=\S*|npx|bunx|uvx?|run|poetry|bundle|exec|time|\S*python[\d.]*|-m|timeout \d+)"
_CHECK = re.compile(
    rf"""(?:^|[;&|(\n])\s*(?:{_LAUNCHER.replace(" ", "[ ]")}\s+){{0,6}}(?:[\w.~/-]*/)?(
        pytest|unittest|tox|nox|mypy|pyright|ruff|flake8|tsc|eslint|jest|vitest|mocha|rspec|phpunit
        |ctest|make(?:[ ][a-z]+)?|(?:cargo|go|dotnet|swift|mix|deno|bazel|mvnw?|gradlew?|just
        |(?:npm|pnpm|yarn|bun|mise|task|hatch|pdm|rake|turbo)(?:[ ]run)?)
        [ ](?:test|build|check|lint|typecheck|clippy|vet|verify)
    )(?![\w./-])""",
    re.VERBOSE,
)


def _command(call: Event) -> str:
    arguments = entry_body(call).arguments
    if not isinstance(arguments, dict):
        return ""
    return "\n".join(strings_in(arguments.get("command") or arguments.get("cmd")))[:2000]


def checks_in(command: str) -> list[str]:
    """Return the tests, builds and linters that a command runs, in order."""
    return [check.replace(" run", "") for check in _CHECK.findall(command)]


def unresolved(entries: Iterable[Event]) -> list[Event]:
    """Take calls and results in ledger order, and return each check's last run if it failed."""
    commands: dict[tuple[str | None, str | None], str] = {}
    last: dict[str, tuple[int, Event | None]] = {}
    latest_ms = 0
    for event in entries:
        latest_ms = max(latest_ms, event.occurred_ms)
        entry = event.facts
        assert isinstance(entry, EntryCaptured)
        if entry.kind == "tool_call":
            commands[event.conversation, entry.call] = _command(event)
        elif entry.outcome == "ok" or (entry.failed and entry.exit_code and event.body):
            command = commands.get((event.conversation, entry.call), "")
            checks = checks_in(command)
            for check in checks[-1:] if entry.failed else checks:
                if check not in last or last[check][0] <= event.occurred_ms:
                    last[check] = (event.occurred_ms, event if entry.failed else None)
    return [
        failure for ms, failure in last.values() if failure and latest_ms - ms < STANDING_MS_MAX
    ]
