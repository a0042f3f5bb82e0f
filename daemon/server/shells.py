"""Which workspace a shell that a host started belongs to, wherever it has moved since."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil

from aura.daemon.core.call import Call
from aura.daemon.core.workspace_identity import place_at, user_home
from aura.daemon.hosts.discovery import described, logs_under
from aura.daemon.server.credentials import Credentials, Grant
from aura.schema.daemon import ConfineShell, ShellConfined
from aura.schema.errors import Refused
from aura.schema.host_variables import PROJECT_VARIABLE, SESSION_VARIABLES, host_variables
from aura.schema.known_hosts import KNOWN_HOSTS

# Hosts whose process stays in the folder that it works on.
_HOST_PROGRAMS = {"cursor-agent", "gemini", *(h.program for h in KNOWN_HOSTS.values() if h.program)}


def _logged_folder(session: str, log_folders: Iterable[Path]) -> str | None:
    """Each host puts the session's id in the name of its log, or of the log's folder."""
    for path in (path for folder in log_folders for path in logs_under(folder)):
        if session in path.name or session in path.parent.name:
            with suppress(OSError):
                if (opening := described(path)) and opening.folder:
                    return str(opening.folder)
    return None


def _folder_of_host_process(request: ConfineShell) -> str | None:
    """The host is the nearest ancestor that did not itself inherit the shell's variables."""
    with suppress(psutil.Error):
        for process in psutil.Process(request.pid).parents():
            if host_variables(process.environ()) != request.variables:
                names = {Path(word).stem for word in process.cmdline()[:2]}
                return process.cwd() if names & _HOST_PROGRAMS else None
    return None


async def _starting_folder(call: Call, request: ConfineShell) -> str | None:
    if project := request.variables.get(PROJECT_VARIABLE):
        return project
    sessions = [id for name in SESSION_VARIABLES if (id := request.variables.get(name))]
    if not sessions:
        return await asyncio.to_thread(_folder_of_host_process, request)
    known, log_folders = call.library.presence.folders, call.library.connections.log_folders()
    for id in sessions:
        if folder := known.get(id) or await asyncio.to_thread(_logged_folder, id, log_folders):
            known[id] = folder
            return folder
    return None


def _presumed_folder(call: Call, request: ConfineShell) -> str | None:
    """A shell is taken to belong to the project that it is in. Outside any, it may name one."""
    is_project = call.library.links.files(call.root) or place_at(call.root).git
    if request.named and (call.root == user_home() or not is_project):
        return request.named
    return request.workspace


async def confine_shell(
    credentials: Credentials, call: Call, request: ConfineShell
) -> ShellConfined:
    if call.library.home.throwaway.exists():  # A demo is made to be tried from any folder.
        return ShellConfined(token=credentials.agent, workspace=None)
    folder = await _starting_folder(call, request) or _presumed_folder(call, request)
    try:
        root = str(Call(call.library, call.author, folder).root)
    except Refused:  # That folder was removed under the conversation, and left no workspace.
        root = str(call.root)
    is_nested = (
        str(call.root) != root and call.root.is_relative_to(root) and Path(root) != user_home()
    )
    token = credentials.token_for(Grant(root))
    return ShellConfined(token=token, workspace=root, is_nested=is_nested)
