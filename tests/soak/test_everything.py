"""Every operation, tool, command and page succeeds, or the benchmark of them all would not."""

from tests.bench.scale_operations import time_everything
from tests.soak.checks import assert_sound, only_in_soak


@only_in_soak
def test_every_operation_tool_command_and_page_is_used(fresh, spawn, tally):
    spawn(fresh)

    timed = time_everything(fresh, rounds=1)

    assert_sound(fresh)
    tally["operations, tools, commands and pages used"] += sum(map(len, timed.values()))
