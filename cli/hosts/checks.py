"""The checks of `aura doctor`. The hook and the server are run just as a host would run them."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from msgspec import Struct

from aura.cli.commands.daemon import EXCLUDED, NO_HOST, last_capture
from aura.cli.invocation import Invocation
from aura.cli.wording import counted
from aura.daemon.core.repository import top_of
from aura.daemon.hosts.known import HOSTS
from aura.daemon.hosts.setup import Setup
from aura.schema import VERSION
from aura.schema.daemon import Status
from aura.schema.errors import Refused
from aura.schema.hosts import UPDATE_COMMAND, Hosts, HostState, HostStatus
from aura.schema.ledger import SECRETS_ADVICE, FindSecrets, Verify
from aura.schema.settings import config_problems
from aura.schema.sync import SyncTroubles

RUN_WAIT_SECONDS = 20
DISK_FREE_BYTES_MIN = 100 << 20
BACKLOG_BYTES_MAX = 1 << 20
EVENTS_VERIFIED_MAX = 100_000  # About a second.
_OWN_MEMORY = (
    "its own memory is on, so it is also told notes that nobody signed. New ones come to the inbox."
)


class Check(Struct):
    name: str
    ok: bool
    detail: str
    fix: str = ""


class _Failed(Exception):
    def __init__(self, detail: str, fix: str) -> None:
        self.detail, self.fix = detail, fix


def _check(name: str, probe: Callable[[], str]) -> Check:
    try:
        return Check(name, True, probe())
    except _Failed as failure:
        return Check(name, False, failure.detail, failure.fix)
    except Refused as refusal:  # Its first sentence is the cause, and the rest the next step.
        cause, _, fix = refusal.message.partition(". ")
        return Check(name, False, cause + ".", fix)


def _daemon(aura: Invocation) -> str:
    status = aura.call(Status())
    return f"version {status.version} on port {status.port}, process {status.pid}"


def _disk(aura: Invocation) -> str:
    root = aura.home.root
    free = shutil.disk_usage(next(path for path in (root, *root.parents) if path.exists())).free
    if free < DISK_FREE_BYTES_MIN:
        raise _Failed(f"Only {free / 1e6:,.0f} MB are free.", f"Free some space for {root}.")
    return f"{free / 1e9:,.1f} GB free for {root}"


def _config(aura: Invocation) -> str:
    if problems := config_problems(aura.home):
        raise _Failed(" ".join(problems), "Correct that, then run `aura doctor` again.")
    return f"no mistake in {aura.home.config}"


def _ledger(aura: Invocation) -> str:
    verified = aura.call(Verify(known_faults=True))
    if is_short := verified.events <= EVENTS_VERIFIED_MAX:
        verified = aura.call(Verify(quick=True))
    if not verified.ok:
        raise _Failed(verified.faults[0].message, "Run `aura verify` for the whole report.")
    events = counted(verified.events, "event")
    if is_short:
        return f"the chain of {events} verifies"
    return f"no fault is known in its {events}; `aura verify` checks them all"


def _secrets(aura: Invocation) -> str:
    report = aura.call(FindSecrets())
    if report.found:
        raise _Failed(report.summary(), SECRETS_ADVICE)
    return "none found in stored events" + ("" if report.complete else " so far; still looking")


def _capture(hosts: Hosts) -> str:
    if hosts.excluded:
        return EXCLUDED
    if not any(state.scope for state in hosts.hosts):
        raise Refused("not_connected", NO_HOST)
    if hosts.paused:
        raise _Failed("Capture is paused.", "Run `aura resume`.")
    return "on"


def _again(setup: Setup) -> str:
    return f"Run `aura connect {setup.host}` again."


def _settings(setup: Setup) -> str:
    if not setup.installed_hook():
        raise _Failed(f"Aura's entries are missing from {setup.settings_folder}.", _again(setup))
    if missing := setup.missing_hooks():
        lack = f"These hooks of this version are missing: {', '.join(missing)}."
        raise _Failed(lack, f"Run `{UPDATE_COMMAND}`.")
    if obstacle := setup.obstacle():
        raise _Failed(*obstacle)
    return f"in {setup.settings_folder}"


def _run(
    aura: Invocation, setup: Setup, command: str | list[str] | None, *messages: object
) -> list[Any]:
    if not command:
        raise _Failed("It is not in the host's settings.", _again(setup))
    if isinstance(command, str) and sys.platform == "win32":
        command = [shutil.which("pwsh") or "powershell", "-NoProfile", "-Command", command]
    try:
        done = subprocess.run(
            command,
            shell=isinstance(command, str),
            input="".join(json.dumps(message) + "\n" for message in messages).encode(),
            capture_output=True,
            cwd=aura.workspace,
            timeout=RUN_WAIT_SECONDS,
        )
        if done.returncode:
            raise OSError(done.stderr.decode(errors="replace").strip().rpartition("\n")[2])
        return [json.loads(line) for line in done.stdout.splitlines()]
    except (OSError, ValueError, subprocess.TimeoutExpired) as error:
        raise _Failed(f"The installed command fails: {error}", _again(setup)) from error


def _hook(aura: Invocation, setup: Setup) -> str:
    payload = {"hook_event_name": "SessionStart", "source": "doctor", "session_id": "doctor"}
    started = time.perf_counter()
    replies = _run(aura, setup, setup.installed_hook(), {**payload, "cwd": str(aura.workspace)})
    elapsed_ms = (time.perf_counter() - started) * 1000
    reply = replies[0] if replies else {}
    context = reply.get("context") or reply.get("hookSpecificOutput", {}).get("additionalContext")
    if not context:
        said = reply.get("notice") or reply.get("systemMessage")
        raise _Failed(said or "It hands over no memory.", _again(setup))
    tools = f" and {counted(len(reply['tools']), 'tool')}" if reply.get("tools") else ""
    return f"handed over {len(context.encode()):,} bytes{tools} in {elapsed_ms:.0f} ms"


def _server(aura: Invocation, setup: Setup) -> str:
    client = {"name": "aura doctor", "version": VERSION}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    asked = [("initialize", hello), ("tools/list", {})]
    messages = [{"jsonrpc": "2.0", "id": name, "method": name, "params": p} for name, p in asked]
    replies = _run(aura, setup, setup.installed_server(), *messages)
    listed: Any = next((reply for reply in replies if reply.get("id") == "tools/list"), {})
    if not (tools := listed.get("result", {}).get("tools")):
        raise _Failed(listed.get("error", {}).get("message", "It lists no tools."), _again(setup))
    return f"lists {counted(len(tools), 'tool')}"


def _logs(aura: Invocation, state: HostState) -> str:
    here = HOSTS[state.host].setup()(aura.home)
    variable = here.basics.folder_variable
    if os.environ.get(variable) and str(here.folder) not in state.folders:
        raise _Failed(f"{variable} names {here.folder}, which is not followed.", _again(here))
    if state.problems:
        raise _Failed(" ".join(state.problems), "Correct that, then run `aura doctor` again.")
    return last_capture(state)


def _backlog(state: HostState) -> str:
    if state.backlog_bytes > BACKLOG_BYTES_MAX:
        unread = f"{state.backlog_bytes / 1e6:,.1f} MB of its logs are unread."
        raise _Failed(unread, "If that does not shrink, see `aura daemon logs`.")
    return f"{state.backlog_bytes:,} bytes unread"


def _sync(aura: Invocation) -> str:
    if troubles := aura.call(SyncTroubles()).troubles:
        cause, _, fix = troubles[0].partition(". ")
        raise _Failed(f"{cause}.", fix)
    return "no trouble"


def checks(aura: Invocation) -> Iterator[Check]:
    yield (daemon := _check("daemon", partial(_daemon, aura)))
    yield _check("disk", partial(_disk, aura))
    yield _check("config", partial(_config, aura))
    if not daemon.ok:
        return
    yield _check("ledger", partial(_ledger, aura))
    yield _check("secrets", partial(_secrets, aura))
    if (aura.home.root / "sync").exists():
        yield _check("sync", partial(_sync, aura))
    try:
        hosts = aura.call(HostStatus(look=True))
    except Refused as refusal:
        yield Check(
            "capture", False, refusal.message, "Correct that, then run `aura doctor` again."
        )
        return
    if hosts.doubt:
        yield Check("workspace", True, hosts.doubt)
    yield _check("capture", partial(_capture, hosts))
    for state in (state for state in hosts.hosts if state.scope):
        for setup in (HOSTS[state.host].setup()(aura.home, folder) for folder in state.folders):
            yield _check(f"{state.host} settings", partial(_settings, setup))
            yield _check(f"{state.host} hook", partial(_hook, aura, setup))
            context = HOSTS[state.host].context()(setup.folder)
            if step := context.how_to_stop_notes(top_of(aura.workspace)):
                yield Check(f"{state.host} memory", True, f"{_OWN_MEMORY} To stop it, {step}.")
            if not setup.basics.has_plugin:
                yield _check(f"{state.host} mcp", partial(_server, aura, setup))
        yield _check(f"{state.host} logs", partial(_logs, aura, state))
        yield _check(f"{state.host} backlog", partial(_backlog, state))
