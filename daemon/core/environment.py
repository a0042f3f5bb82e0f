"""The environment of the person's programs: the daemon's, less what its starter put there."""

import os
import sys
from pathlib import Path

from aura.schema.home import usual_root
from aura.schema.host_variables import HOST_VARIABLES

# Besides a host's marks: its settings for output that no one watches, the repository of a Git
# hook, and the terminal in which the daemon was started. A shell's own files set theirs again.
_DROPPED = (
    *HOST_VARIABLES,
    *("PYTHONUTF8", "NO_COLOR", "PAGER", "GIT_PAGER", "GH_PAGER", "GIT_EDITOR"),
    *("COREPACK_ENABLE_AUTO_PIN", "NoDefaultCurrentDirectoryInExePath"),
    *("GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX"),
    *("GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH"),
    *("GIT_GLOB_PATHSPECS", "GIT_NOGLOB_PATHSPECS", "GIT_ICASE_PATHSPECS", "GIT_LITERAL_PATHSPECS"),
    *("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE", "GIT_CONFIG_PARAMETERS"),
    *("COLUMNS", "LINES", "TMUX", "TMUX_PANE", "STY", "TERM_PROGRAM", "PWD", "OLDPWD", "SHLVL"),
)


def persons_environment() -> dict[str, str]:
    env = {name: value for name, value in os.environ.items() if name not in _DROPPED}
    # Any other home was the person's own choice, and `aura` in a terminal should find it.
    if env.get("AURA_HOME") == str(Path(usual_root()).resolve()):
        del env["AURA_HOME"]
    return env


def terminal_environment(workspace: Path) -> dict[str, str]:
    env = persons_environment()
    env.update(TERM="xterm-256color", COLORTERM="truecolor", AURA_PWD=str(workspace))
    locale = env.get("LC_ALL") or env.get("LC_CTYPE") or env.get("LANG", "")
    if sys.platform != "win32" and "utf" not in locale.lower():  # xterm.js speaks only UTF-8.
        env.pop("LC_ALL", None)
        env["LC_CTYPE"] = "UTF-8" if sys.platform == "darwin" else "C.UTF-8"
    return env
