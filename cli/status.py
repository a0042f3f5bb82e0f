"""How the daemon commands describe a running daemon."""

from msgspec import to_builtins

from aura.cli.invocation import Invocation
from aura.schema.daemon import MakeSignInLink, Status
from aura.schema.hosts import HOSTS, Hosts, HostState, HostStatus
from aura.schema.sessions import HOST_NAMES
from aura.schema.times import local_time

EXCLUDED = "This workspace is excluded from capture. `aura workspace include` takes that back."
NO_HOST = f"No host is connected here. Run `aura connect HOST`, with one of: {', '.join(HOSTS)}."


def last_capture(state: HostState) -> str:
    if state.last_capture is None:
        return "nothing captured yet"
    return f"last capture {local_time(state.last_capture)}"


def _captures(hosts: Hosts) -> list[str]:
    lines = [f"{HOST_NAMES[each.host]}: {last_capture(each)}" for each in hosts.hosts if each.scope]
    return lines or [EXCLUDED if hosts.excluded else NO_HOST]


def report_running(aura: Invocation, *, sign_in: bool, wanted_port: int | None = None) -> None:
    if not aura.workspace_given:  # An agent may ask about the daemon from any folder.
        aura.client.workspace = aura.client.own_workspace() or aura.client.workspace
    status = aura.call(Status())
    lines = [f"Aura is running on port {status.port} (process {status.pid}). Data: {status.home}"]
    if wanted_port and wanted_port != status.port:
        status.notices.append(
            f"Port {wanted_port} is not the one in use: it is taken, or the daemon was already "
            f"running. To move it, run `aura daemon restart --port {wanted_port}`."
        )
    if sign_in and aura.client.is_person():
        status.url = aura.call(MakeSignInLink()).url
        lines += [
            f"Review: {status.url}",
            "The link signs one browser in. `aura open` makes another.",
        ]
    else:
        lines += [f"Review: {status.url}", "The link is view-only. To sign, run `aura open`."]
    hosts = aura.call(HostStatus())
    lines += _captures(hosts)
    aura.answer(to_builtins(status) | to_builtins(hosts), "\n".join([*lines, *status.notices]))
