import uuid

import pytest

from aura.daemon.core.process_trees import is_alive
from aura.schema.errors import Refused
from aura.schema.workbench import ListServices, StopServices
from tests.features.workbench.setting import imported, now
from tests.logs import Claude, Codex, Dsh


def listed(aura):
    return aura.person.call(ListServices()).services


@pytest.mark.parametrize(
    ("builder", "variable"),
    [(Claude, "CLAUDE_CODE_SESSION_ID"), (Codex, "CODEX_THREAD_ID"), (Dsh, "DSH_SESSION_ID")],
)
def test_a_service_is_traced_to_its_call_and_stopped_with_its_tree(aura, listen, builder, variable):
    log = builder(str(uuid.uuid4())).prompt("Serve")
    now(log).bash("python shopserver &", "")
    log.bash("ls", "")
    server, port, worker = listen("shopserver", **{variable: log.session})
    imported(aura, log)

    (service,) = listed(aura)
    assert (service.pid, service.ports) == (server.pid, [port])
    assert service.call.command == "python shopserver &"

    with pytest.raises(Refused, match="Nothing was stopped"):
        aura.person.call(StopServices(services=[(server.pid, service.started_ms - 5000)]))
    assert server.poll() is None
    left = aura.person.call(StopServices(services=[(server.pid, service.started_ms)]))
    assert left.services == [] and server.poll() is not None and not is_alive(worker)


def test_what_cannot_be_traced_to_a_shell_call_is_neither_listed_nor_stopped(aura, listen):
    busy, idle = (Claude(str(uuid.uuid4())).prompt("Work") for _ in range(2))
    imported(aura, now(busy).bash("python server &", ""))
    imported(aura, now(idle.bash("python server &", "")).tool("Read", {"file_path": "a"}, ""))
    persons, _, child = listen()
    hosts_own, _, _ = listen(CLAUDE_CODE_SESSION_ID=idle.session)
    listen(CLAUDE_CODE_SESSION_ID="of-another-workspace")

    assert listed(aura) == []
    with pytest.raises(Refused, match="Nothing was stopped"):
        started_ms = int(child.parent().create_time() * 1000)
        aura.person.call(StopServices(services=[(persons.pid, started_ms)]))
    assert persons.poll() is None and hosts_own.poll() is None
