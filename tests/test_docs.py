"""What the manual names exists. `test_examples.py` runs its examples."""

import re
import shlex
from pathlib import Path

import click
import pytest

from aura.cli.dispatch import root
from tests import reference

TOP = Path(__file__).parents[1]
PAGES = [TOP / "README.md", TOP / "README.zh.md", *sorted((TOP / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


def shell_lines(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [words for line in lines if (words := shlex.split(line, comments=True))]


def commands(page):
    return [arguments for program, *arguments in shell_lines(page) if program == "aura"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_and_option_that_a_page_names_exists(page):
    inline = re.findall(r"`aura ([a-z][^`]*)`", page.read_text(encoding="utf-8"))
    for words in [*commands(page), *map(str.split, inline)]:
        command, rest = root(), list(words)
        while isinstance(command, click.Group) and rest and rest[0][0].islower():
            command = command.get_command(None, re.split(r"\\?\|", rest.pop(0))[0])
            assert command, words
        known = {
            flag for option in command.params for flag in (*option.opts, *option.secondary_opts)
        }
        used = {match[1] for word in rest if (match := re.match(r"\[?(--[a-z][a-z-]*)", word))}
        assert used <= known | {"--help"}, words


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"), flags=re.S)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)

    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_is_current():
    assert reference.PATH.read_text(encoding="utf-8") == reference.text(), "Run `make docs`."
