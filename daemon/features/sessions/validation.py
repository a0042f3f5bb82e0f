"""Check a session log, or an export of a ledger, without a daemon."""

from itertools import chain
from pathlib import Path
from typing import BinaryIO

from msgspec import Struct

from aura.daemon.hosts.log import Log
from aura.daemon.hosts.zstd_stream import MAGIC
from aura.schema.capture import Finding, Verdict
from aura.schema.errors import Refused

EXPORT_HEADING_BYTES_MAX = 4096
APART_BYTES_MIN = 8 << 20  # Below this, a second process costs more than it saves.


class Report(Struct):
    path: str
    host: str | None
    verdict: Verdict
    host_loads: bool | None = None
    tool_calls: int = 0
    failed_calls: int = 0
    findings: list[Finding] = []
    unknown_records: dict[str, int] = {}


def validate(stream: BinaryIO, path: Path | None) -> Report:
    start = stream.readline(EXPORT_HEADING_BYTES_MAX)
    if b"aura" in start and (report := _validate_export(start, stream, path)):
        return report
    log = Log(path, keeps_entries=False)
    is_long = path and start.startswith(MAGIC) and path.stat().st_size > APART_BYTES_MIN
    for _ in log.read_apart(stream) if is_long else chain(log.feed(start), log.read(stream)):
        pass
    return report_of(log)


def _validate_export(heading: bytes, stream: BinaryIO, path: Path | None) -> Report | None:
    from aura.daemon.ledger.transfer import ExportCheck, is_export  # Slow, and seldom needed.

    if not is_export(heading):
        return None
    try:
        check = ExportCheck(chain([heading], stream))
        for _ in check.rows():
            pass
        found = [Finding(line, "error", fault.code, fault.message) for line, fault in check.faults]
    except Refused as refusal:
        found = [Finding(1, "error", refusal.code, refusal.message)]
    return Report(str(path or "-"), "aura", "corrupt" if found else "valid", findings=found)


def report_of(log: Log) -> Report:
    report = Report(str(log.path or "-"), None, log.findings.verdict())
    report.findings = log.findings.in_order()
    if reader := log.reader:
        report.host, report.unknown_records = reader.host, dict(reader.unknown)
        report.tool_calls, report.failed_calls = reader.tool_calls, reader.failed_calls
        report.host_loads = reader.host_loads
    return report
