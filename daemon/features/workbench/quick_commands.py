"""Quick commands. They live in Aura's home, so that a cloned repository cannot plant one."""

import re
import sys
from pathlib import Path

from aura.schema.errors import Refused
from aura.schema.home import Home
from aura.schema.stored import load_state, save_state
from aura.schema.terminals import QUICK_COMMANDS_MAX, QuickCommand

PWD = "${pwd}"

_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|\$\{pwd\}""", re.DOTALL)


def _path(home: Home) -> Path:
    return home.root / "quick-commands.json"


def _all(home: Home) -> list[QuickCommand]:
    return load_state(_path(home), list[QuickCommand]) if _path(home).exists() else []


def commands_for(home: Home, root: Path) -> list[QuickCommand]:
    """Return the commands. A workspace's own replaces a global one of the same name."""
    saved = _all(home)
    named = {each.name: each for scope in (None, str(root)) for each in saved if each.root == scope}
    return sorted(named.values(), key=lambda each: each.name.casefold())


def is_taken(home: Home, root: Path, new: QuickCommand, old: QuickCommand | None) -> bool:
    """Tell whether saving `new` in place of `old` would overwrite or hide another command."""
    if old and (old.name, old.root) == (new.name, new.root):
        return False
    others = (each for each in _all(home) if each != old and each.root in (None, str(root)))
    return any(each.name == new.name for each in others)


def replace_command(home: Home, old: QuickCommand | None, new: QuickCommand | None) -> None:
    taken = {(each.name, each.root) for each in (old, new) if each}
    saved = [each for each in _all(home) if (each.name, each.root) not in taken]
    if new and sum(each.root == new.root for each in saved) >= QUICK_COMMANDS_MAX:
        raise Refused("too_many", f"There are {QUICK_COMMANDS_MAX} quick commands. Remove one.")
    save_state(_path(home), [*saved, *filter(None, [new])])


def shell_text(command: str) -> str:
    """Turn `${pwd}` into a quoted variable, so that no folder's name is ever read as shell."""
    if sys.platform == "win32":
        return command.replace(PWD, "${env:AURA_PWD}")

    def expanded(part: re.Match[str]) -> str:
        inside = {"'": "'\"$AURA_PWD\"'", '"': '$AURA_PWD""'}
        return part[0].replace(PWD, inside.get(part[0][0], '"$AURA_PWD"'))

    return _QUOTED.sub(expanded, command)


def folder_of(command: QuickCommand, workspace: Path) -> Path:
    given = command.folder.replace(PWD, str(workspace))
    folder = Path.home() / given[2:] if given[:2] in ("~", "~/") else workspace / given
    if not folder.is_dir():
        raise Refused("not_found", f"{folder} is not a folder. Correct the quick command.")
    return folder
