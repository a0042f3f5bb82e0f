import sys
from collections import Counter
from pathlib import Path

import click

from aura.cli.invocation import Invocation, aura_command
from aura.cli.wording import counted
from aura.daemon.sessions.discovery import logs_in
from aura.daemon.sessions.validation import Report, validate
from aura.schema.capture import Finding
from aura.schema.errors import Refused

FINDINGS_SHOWN_MAX = 50
STDIN = Path("-")


def _check(path: Path) -> Report:
    if path == STDIN:
        return validate(sys.stdin.buffer, None)
    try:
        with path.open("rb") as stream:
            return validate(stream, path)
    except OSError as error:
        message = f"The file cannot be read: {error.strerror}. Check its path and permissions."
        return Report(
            str(path), None, "corrupt", findings=[Finding(0, "error", "unreadable", message)]
        )


def _described(report: Report, limit: int | None) -> str:
    facts = []
    if report.host:
        facts = [report.host, counted(report.tool_calls, "tool call")]
        facts.append(f"{report.failed_calls:,} failed")
    if report.host == "aura":
        facts = ["an export of a ledger"]
    if report.host_loads is not None:
        facts.append("DSH opens it" if report.host_loads else "DSH refuses it")
    if unknown := sum(report.unknown_records.values()):
        facts.append(f"{counted(unknown, 'record')} of unknown type")
    lines = [f"{report.path}: {report.verdict}" + (f" ({', '.join(facts)})" if facts else "")]
    shown = report.findings[:limit]
    lines += [f"  line {f.line}: {f.severity} {f.code}: {f.message}" for f in shown]
    if more := len(report.findings) - len(shown):
        lines.append(f"  and {more:,} more; add --all to see them")
    return "\n".join(lines)


@aura_command
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path, readable=False))
@click.option("--all", "show_all", is_flag=True, help="List every finding of each file.")
def command(aura: Invocation, paths: tuple[Path, ...], show_all: bool) -> None:
    """Check logs, folders of logs, or an export of a ledger. `-` reads standard input.

    It needs no daemon and changes nothing. The exit status is 1 if a file is corrupt.
    """
    if not paths and sys.stdin.isatty():
        raise click.UsageError("Name a log or a folder, or pipe a log in.")
    for path in paths:
        if path != STDIN and not path.exists():
            raise Refused("no_such_file", f"{path} does not exist. Check the path.")
    reports = []
    for path in logs_in(paths or [STDIN]):
        reports.append(_check(path))
        if not aura.as_json:
            aura.answer(None, _described(reports[-1], None if show_all else FINDINGS_SHOWN_MAX))
    verdicts = Counter(report.verdict for report in reports)
    total = (
        f"{counted(len(reports), 'file')}: {verdicts['valid']:,} valid, "
        f"{verdicts['warnings']:,} with warnings, {verdicts['corrupt']:,} corrupt"
    )
    aura.answer({"files": reports}, total if len(reports) > 1 else "", ok=not verdicts["corrupt"])
