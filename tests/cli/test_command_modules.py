import pkgutil
import subprocess
import sys
from importlib import import_module

from aura.cli import commands
from aura.cli.commands import GROUPS, TOP_LEVEL


def test_the_tables_list_every_module_and_every_top_level_command():
    modules = {module.name for module in pkgutil.iter_modules(commands.__path__)}

    assert modules == {*GROUPS.values(), *TOP_LEVEL}
    for module, names in TOP_LEVEL.items():
        assert set(import_module(f"aura.cli.commands.{module}").commands.commands) == set(names)


def test_listing_the_commands_imports_nothing_of_the_daemon():
    program = "import sys; from aura.cli.dispatch import run; run(['--help']); print(*sys.modules)"

    printed = subprocess.check_output([sys.executable, "-c", program], encoding="utf-8").split()

    assert "aura.cli.commands.session" in printed
    assert [name for name in printed if name.startswith("aura.daemon")] == []
