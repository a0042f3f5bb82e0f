"""Work begun in one real host, in the requests that another sends to the model."""

import shutil

import pytest

from aura.schema.reading import Handoff, ListSessions
from tests.driver import REAL_ENVIRONMENT
from tests.real_hosts.hosts import HOSTS
from tests.real_hosts.installing import program
from tests.real_hosts.model import Step
from tests.waiting import eventually

GOAL = "Add refunds to the zebra checkout"
REPLY = "The walrus test still fails."


@pytest.fixture
def next_name(host_name, host):
    """Each host hands over to the next, which is installed while there is still a network."""
    names = list(HOSTS)
    name = names[(names.index(host_name) + 1) % len(names)]
    if host is None and shutil.which("npm") and shutil.which("bwrap"):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("HOME", REAL_ENVIRONMENT["HOME"])
            program(name)
    return name


def test_the_next_host_is_told_of_the_work_and_gets_it_only_by_asking(host, next_name):
    edit, check = host.shell("echo 1 > refunds.py"), host.shell("make test")
    session, _ = host.converse(GOAL, edit, check, Step(text=REPLY))
    host.close()
    eventually(lambda: host.aura.agent.call(ListSessions()).sessions)
    eventually(lambda: REPLY in host.aura.agent.call(Handoff(conversation=session)).markdown)
    second = HOSTS[next_name](program(next_name), host.aura, host.model)
    try:
        second.connect()
        _, requests = second.converse("Continue that work", second.tool("aura_handoff"))
    finally:
        second.close()

    assert "left work unfinished" in requests[0]
    for words in (GOAL, REPLY, "] refunds.py", "`make test` failed"):
        assert words not in requests[0] and words in requests[-1]
