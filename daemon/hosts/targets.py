"""Which paths a tool call may have worked on, as far as its arguments tell."""

import os
import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from aura.daemon.hosts.echo import command_in
from aura.daemon.hosts.records import obj

FOLDER_ARGUMENTS = ("workdir", "cwd")
PATH_ARGUMENTS = ("file_path", "filePath", "notebook_path", "path", "pattern", "glob")
PATH_CHARS_MAX = 1024
# After this many changes of folder in one command, the earliest are forgotten.
FOLDERS_MAX = 8

_WORD = re.compile(r"""(?:\\ |[^\s;&|()<>=,"'`\[\]])+""")
_QUOTED = re.compile(r""""([^"\n]* [^"\n]*)"|'([^'\n]* [^'\n]*)'""")
_CHANGE_OF_FOLDER = re.compile(
    r"""(?:\b(?:cd|pushd)|\s-C)\s+((?:"[^"\n]*"|'[^'\n]*'|\\ |[^\s;&|)"'])+)"""
)
_HOME = re.compile(r"""^(?:~|\$HOME|\$\{HOME\})(?=[/\\]|$)|(?<=["'])\$(?:HOME|\{HOME\})["']?""")


class Targets(Struct, frozen=True, gc=False):
    """The arguments that may name paths. They are taken apart only if something is excluded."""

    folder: str = ""
    paths: tuple[str, ...] = ()
    command: str = ""

    def named(self) -> Iterator[str]:
        """Yield each possible path, absolute or relative to the conversation's folder."""
        folders = [self.folder]
        for change in _CHANGE_OF_FOLDER.findall(self.command):
            if len(folder := _join(folders[-1], re.sub("[\"']", "", change))) <= PATH_CHARS_MAX:
                yield folder
                folders = [*folders[1 - FOLDERS_MAX :], folder]
        quoted = map("".join, _QUOTED.findall(self.command))
        words = {"", *self.paths, *_WORD.findall(_HOME.sub("~", self.command)), *quoted}
        for folder in {self.folder, *folders}:
            yield from (_join(folder, word) for word in words if len(word) <= PATH_CHARS_MAX)


def _join(folder: str, word: str) -> str:
    word = _HOME.sub("~", word).replace("\\ ", " ")
    # Strings are several times quicker than paths, and a command may have thousands of words.
    is_home = word == "~" or word.startswith(("~/", "~\\"))
    return os.path.join(folder, os.path.expanduser(word) if is_home else word)  # noqa: PTH111, PTH118


def targets_of(arguments: Any) -> Targets:
    fields, command = obj(arguments), command_in(arguments)
    folders = [each for each in map(fields.get, FOLDER_ARGUMENTS) if type(each) is str]
    paths = tuple(each for each in map(fields.get, PATH_ARGUMENTS) if type(each) is str)
    return Targets(folders[0] if folders else "", paths, command if type(command) is str else "")
