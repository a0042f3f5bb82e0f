import os
import re
import shutil
import signal

import psutil
import pytest

from aura.daemon.core.process_trees import is_alive
from aura.daemon.features.workbench.output import KEPT_BYTES_MAX
from aura.schema.errors import Refused
from aura.schema.terminals import (
    CloseTerminal,
    ListTerminals,
    OpenTerminal,
    ReadTerminals,
    RemoveQuickCommand,
    ResizeTerminal,
    SaveQuickCommand,
    SwitchTerminals,
)
from tests.driver import Driver
from tests.features.workbench.setting import Shell
from tests.waiting import eventually


def test_terminals_are_off_until_turned_on_and_say_when_npm_is_missing(fresh, monkeypatch):
    monkeypatch.setenv("PATH", str(fresh.workspace))

    with pytest.raises(Refused, match="npm is not on the daemon's PATH"):
        fresh.person.call(SwitchTerminals(enabled=True))
    with pytest.raises(Refused, match="Terminals are off"):
        fresh.person.call(OpenTerminal())


def test_a_terminal_is_the_persons_own_and_records_nothing(terminals):
    shell = Shell(terminals)
    terminals.person.call(ResizeTerminal(id=shell.id, columns=101, rows=33))
    os.umask(umask := os.umask(0))

    shell.type('echo "$(stty size) [$CLAUDECODE$PYTHONUTF8$GIT_EDITOR] $(umask) 你好zebrafish"\n')

    shell.expect(f"33 101 [] {umask:04o} 你好zebrafish")
    shell.type("echo $((6*7)); sleep 60\n").expect("42\r").type("\x03exit 3\n")
    eventually(lambda: shell.read() and shell.exit_code is not None)
    assert shell.exit_code == 3
    assert terminals.files_holding("zebrafish") == []


def test_a_flood_is_bounded_and_a_late_reader_keeps_the_screens_modes(terminals):
    shell = Shell(terminals).type("printf '\\033[?1049h'; yes 0123456789abcdef\n")
    eventually(lambda: shell.read() and shell.offset > 2 * KEPT_BYTES_MAX)

    assert terminals.status().running
    late = terminals.person.call(ReadTerminals(offsets={shell.id: 0})).chunks[shell.id]
    assert late.skipped and b"\x1b[?1049h" in late.data[:100]
    shell.type("\x03").type("echo $((6*7))done\n").expect("42done")


@pytest.mark.parametrize("ending", ["close", "off", "stop", "kill"])
def test_no_process_outlives_its_terminal(terminals, ending):
    detached = "setsid " if shutil.which("setsid") else ""
    shell = Shell(terminals)
    shell.type(f"""({detached}sh -c 'trap "" HUP TERM; echo pid=$$.; exec sleep 90' &)\n""")
    stubborn = psutil.Process(int(eventually(lambda: re.search(r"pid=(\d+)\.", shell.read()))[1]))

    if ending == "close":
        terminals.person.call(CloseTerminal(id=shell.id))
    elif ending == "off":
        terminals.person.call(SwitchTerminals(enabled=False))
    elif ending == "stop":
        terminals.stop()
    else:
        os.kill(terminals.status().pid, signal.SIGKILL)
        eventually(lambda: not is_alive(stubborn))

    assert not is_alive(stubborn)


def test_a_quick_command_gets_the_workspace_as_text_however_it_is_quoted(terminals, tmp_path):
    odd = Driver(tmp_path, tmp_path / 'it\'s a "$(echo no)" folder')
    (odd.workspace / "sub").mkdir()
    command = """printf '<%s>' ${pwd}/a "${pwd}b" '${pwd}/c' "$PWD"; exit 4"""
    odd.person.call(SaveQuickCommand(name="show", command=command, folder="${pwd}/sub"))

    shell = Shell(odd, "show")
    eventually(lambda: shell.read() and shell.exit_code == 4)

    assert "".join(f"<{odd.workspace}{end}>" for end in ("/a", "b", "/c", "/sub")) in shell.read()
    elsewhere = terminals.person.call(ListTerminals())
    assert (elsewhere.commands, elsewhere.terminals) == ([], [])
    assert odd.person.call(RemoveQuickCommand(name="show")).commands == []
    odd.disconnect()
