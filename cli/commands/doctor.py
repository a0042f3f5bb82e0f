from aura.cli.hosts.checks import checks
from aura.cli.invocation import Invocation, aura_command


@aura_command
def command(aura: Invocation) -> None:
    """Check each link between the hosts and the ledger, and give the fix for each failure."""
    done = list(checks(aura))
    width, lines = max(len(check.name) for check in done), []
    for check in done:
        lines.append(f"{'ok  ' if check.ok else 'FAIL'}  {check.name:<{width}}  {check.detail}")
        if check.fix:
            lines.append(f"{'':<{width + 8}}Fix: {check.fix}")
    ok = all(check.ok for check in done)
    aura.answer({"ok": ok, "checks": done}, "\n".join(lines), ok=ok)
