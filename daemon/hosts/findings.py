"""What is wrong with a log, line by line."""

from aura.schema.capture import Finding, Severity, Verdict

FINDINGS_MAX = 10_000  # Of each severity, in one file.


class Unreadable(Exception):
    """Damage or a limit keeps the rest of the log from being read."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message


class Findings:
    def __init__(self) -> None:
        self._found: dict[Severity, list[Finding]] = {"error": [], "warning": [], "note": []}

    def add(self, line: int, severity: Severity, code: str, message: str) -> None:
        found = self._found[severity]
        if len(found) < FINDINGS_MAX:
            found.append(Finding(line, severity, code, message))

    def stop_if_overwhelmed(self) -> None:
        if len(self._found["error"]) >= FINDINGS_MAX:
            raise Unreadable(
                "too_many_errors",
                f"Reading stopped after {FINDINGS_MAX:,} errors. Check that this is a session log.",
            )

    def stopped(self, line: int, reason: Unreadable) -> None:
        self._found["error"].append(Finding(line, "error", reason.code, reason.message))

    def in_order(self) -> list[Finding]:
        everything = (finding for found in self._found.values() for finding in found)
        return sorted(everything, key=lambda finding: finding.line)

    def verdict(self) -> Verdict:
        if self._found["error"]:
            return "corrupt"
        return "warnings" if self._found["warning"] else "valid"
