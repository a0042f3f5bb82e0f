"""What the workbench relies on in each real host."""

from aura.daemon.features.workbench.services import SESSION_VARIABLES
from aura.schema.archive import Show
from tests.real_hosts.test_real_hosts import events, results


def test_an_agents_shell_carries_its_session_id_and_its_turn_has_one_end(host):
    printed = " ".join(f"${name}" for name in SESSION_VARIABLES)

    session, _ = host.converse("Who are you?", host.shell(f"echo is {printed}"))

    assert f"is {session}" in host.aura.agent.call(Show(id=results(host.aura)[0].id)).text
    assert sum("ends_turn" in each.facts for each in events(host.aura, "session.entry")) == 1
