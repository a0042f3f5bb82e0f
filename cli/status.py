"""How the daemon commands describe a running daemon."""

from aura.cli.invocation import Invocation
from aura.schema.daemon import MakeSignInLink, Status


def report_running(aura: Invocation, *, sign_in: bool, wanted_port: int | None = None) -> None:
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
    aura.answer(status, "\n".join([*lines, *status.notices]))
