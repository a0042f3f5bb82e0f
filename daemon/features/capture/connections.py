"""Connecting, pausing and excluding, and saying how capture stands."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from copy import deepcopy

from aura.daemon.core.call import Call, Handlers
from aura.daemon.core.links import absolute
from aura.daemon.features.capture import start_offsets
from aura.daemon.features.capture.following import follower_of
from aura.daemon.features.capture.tables import last_captures
from aura.daemon.features.capture.workspaces import doubt
from aura.schema.connections import EVERYWHERE, Connected, Connections, Gap
from aura.schema.errors import Refused
from aura.schema.hosts import (
    HOSTS,
    ConnectHost,
    DisconnectHost,
    Exclude,
    Hosts,
    HostState,
    HostStatus,
    Pause,
)
from aura.schema.sessions import HOST_NAMES, Host
from aura.schema.times import iso, now_ms

SILENCE_MS_MAX = 60_000
PROBLEMS_LISTED_MAX = 3
PAUSED = "Capture is paused. `aura resume` starts it again."


def _problems(call: Call, host: Host) -> list[str]:
    follower, name = follower_of(call.library), HOST_NAMES[host]
    problems = [
        f"The {name} log {path} is not being captured: {trouble.message}"
        for path, trouble in follower.troubles.items()
        if trouble.host == host and trouble.root in (None, call.root)
    ]
    prompted_ms = follower.unlogged.get((host, call.root))
    if prompted_ms and now_ms() - prompted_ms > SILENCE_MS_MAX and not problems:
        problems.append(
            f"{name} was prompted here, but its log shows nothing since. Check that it saves its "
            f"sessions, and run `aura connect {host}` in the environment that it runs in."
        )
    return problems[:PROBLEMS_LISTED_MAX]


async def host_states(call: Call) -> Hosts:
    follower = follower_of(call.library)
    captured, states = await call.read(last_captures), []
    connections = call.library.connections
    for host in HOSTS:
        serving = [each for each in connections.serving(call.root) if each.host == host]
        everywhere = any(EVERYWHERE in each.scopes for each in serving)
        states.append(
            HostState(
                host,
                "everywhere" if everywhere else "workspace" if serving else None,
                [each.folder for each in serving],
                iso(captured[host]) if host in captured else None,
                follower.backlog_bytes(host, call.root),
                _problems(call, host) if serving else [],
            )
        )
    excluded = connections.exclusion(call.root) is not None
    return Hosts(hosts=states, paused=connections.paused, excluded=excluded, doubt=doubt(call))


async def status(call: Call, request: HostStatus) -> Hosts:
    if request.look:
        await follower_of(call.library).sweep()
    return await host_states(call)


@asynccontextmanager
async def _changing(call: Call) -> AsyncIterator[Connections]:
    """Yield the connections to change, once all that is due under the old ones is captured."""
    follower = follower_of(call.library)
    async with follower.changing:
        await follower.sweep()
        connections = follower.draft = deepcopy(call.library.connections)
        try:
            yield connections
        finally:
            follower.draft = None
        await follower.adopt(connections)
    call.library.announce(call.root)


async def connect(call: Call, request: ConnectHost) -> Hosts:
    absolute(request.folder)
    scope = EVERYWHERE if request.everywhere else str(call.root)
    relocator = call.library.relocator
    (relocator.keep if request.everywhere else relocator.keep_as_project)(call.root)
    async with _changing(call) as connections:
        if not request.everywhere and (gap := connections.exclusion(call.root)):
            raise _excluded(gap)
        if not connections.connected:
            connections.settled_ms = now_ms()
        if not (connected := connections.find(request.host, request.folder)):
            connections.connected.append(connected := Connected(request.host, request.folder, []))
        if not {scope, EVERYWHERE} & {*connected.scopes}:
            await asyncio.to_thread(start_offsets.survey, call.library.home, connected, scope)
            connected.scopes.append(scope)
    return await host_states(call)


def _excluded(gap: Gap) -> Refused:
    return Refused(
        "excluded", f"{gap.scope} is excluded. Run `aura workspace include` there first."
    )


async def disconnect(call: Call, request: DisconnectHost) -> Hosts:
    async with _changing(call) as connections:
        if connected := connections.find(request.host, request.folder):
            connected.scopes = connected.scopes_without(None if request.everywhere else call.root)
            if not connected.scopes:
                connections.connected.remove(connected)
    return await host_states(call)


async def _set_gap(call: Call, scope: str, is_open: bool) -> Hosts:
    async with _changing(call) as connections:
        gap = connections.open_gap(scope)
        if is_open and not gap:
            connections.gaps.append(Gap(scope, now_ms()))
        elif gap and not is_open:
            for connected in connections.connected:
                await asyncio.to_thread(start_offsets.survey, call.library.home, connected, scope)
            gap.end_ms = now_ms()
    return await host_states(call)


async def pause(call: Call, request: Pause) -> Hosts:
    return await _set_gap(call, EVERYWHERE, request.paused)


async def exclude(call: Call, request: Exclude) -> Hosts:
    gap = call.library.connections.exclusion(call.root)
    if gap and gap.scope != str(call.root) and not request.excluded:
        raise _excluded(gap)
    call.library.relocator.keep(call.root)
    return await _set_gap(call, str(call.root), request.excluded)


async def notices(call: Call) -> list[str]:
    connections = call.library.connections
    hosts = dict.fromkeys(each.host for each in connections.serving(call.root))
    if hosts and connections.paused:
        return [PAUSED]
    return [problem for host in hosts for problem in _problems(call, host)]


HANDLERS: Handlers = {
    HostStatus: status,
    ConnectHost: connect,
    DisconnectHost: disconnect,
    Pause: pause,
    Exclude: exclude,
}
