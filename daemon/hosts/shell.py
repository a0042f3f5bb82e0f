"""Which files a shell script changes, and in which folder it ends, read without running it.

Only what the script spells out is known. A path that comes from a glob, another program's output
or the environment is left out, as is whatever a program writes without being told the path.
"""

import os
import re
from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tree_sitter import Language, Node

SCRIPT_CHARS_MAX = 1 << 20
STEPS_MAX = 20_000
WORD_CHARS_MAX = 4096
NESTED_SHELLS_MAX = 4

# Stands for a part of a word that cannot be known. No path holds it.
UNKNOWN = "\0"

PATCHED_PATH = re.compile(r"\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+?)(?:\\n|[\r\n]|$)")


class _Writer(NamedTuple):
    """A program that changes the files that it is given."""

    only_with: str = ""  # A pattern for the option without which it only reads.
    valued: tuple[str, ...] = ()  # Options whose value is the next word.
    never_with: tuple[str, ...] = ("--check", "--diff", "--dry-run")


_WRITERS = {
    **dict.fromkeys(("tee", "rm", "unlink", "black", "rustfmt", "git rm"), _Writer()),
    **dict.fromkeys(("gofmt", "goimports", "gofumpt", "shfmt"), _Writer("-w")),
    **dict.fromkeys(("sed", "gsed"), _Writer(r"-[nErsuz]*i.*|--in-place.*", ("-e", "-f"))),
    **dict.fromkeys(("touch", "truncate"), _Writer(valued=("-r", "-s"))),
    **dict.fromkeys(("go fmt", "ruff format", "dos2unix"), _Writer()),
    **dict.fromkeys(("eslint", "ruff check"), _Writer("--fix", ("-c", "--config"))),
    "git restore": _Writer(never_with=("--staged", "-S")),
    "perl": _Writer(r"-[\dpnlaw]*i.*", ("-e", "-pe")),
    "prettier": _Writer("--write|-w", ("--config",)),
    "clang-format": _Writer("-i"),
}
_COPIERS = ("cp", "install", "ln", "mv", "git mv")
_LAUNCHERS = ("sudo", "env", "time", "command", "exec", "nohup", "timeout", "npx", "uvx", "uv")
_SHELLS = ("sh", "bash", "zsh", "dash")
_MODE = re.compile(r"[0-7]{1,4}|[ugoa]*[-+=][-+=,ugoarwxXst]*")
_NAMED_LIKE_A_FILE = re.compile(r".*[^/]\.[A-Za-z]\w*")
_WRITING_REDIRECTIONS = (">", ">>", ">|", "&>", "&>>")


class Effects(NamedTuple):
    """Each path is absolute, or relative to the folder in which the script began."""

    changed: list[str]
    folder: str  # It holds UNKNOWN if it cannot be told.


def resolve(folder: str, path: str) -> str:
    joined = os.path.join(folder, path)  # noqa: PTH118 - Paths would keep each `..`.
    is_known = UNKNOWN not in joined and len(joined) <= WORD_CHARS_MAX
    return os.path.normpath(joined) if is_known else UNKNOWN


@cache
def _bash() -> "Language":
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())


def _text(node: "Node | None") -> str:
    return (node and node.text or b"").decode()


def _value(node: "Node", variables: dict[str, str]) -> str:
    """Return a word without its quotes, and with the script's own variables filled in."""
    match node.type:
        case "word" | "number":
            word = re.sub(r"\\(.)", r"\1", _text(node))
            if re.search(r"(?<!\\)[*?]", _text(node)):
                return UNKNOWN
            return os.path.expanduser(word) if word.startswith("~/") else word  # noqa: PTH111
        case "raw_string":
            return _text(node)[1:-1]
        case "string_content":
            return re.sub(r'\\([$`"\\])', r"\1", _text(node))
        case "simple_expansion" | "expansion":
            return variables.get(_text(node).strip("${}"), UNKNOWN)
        case "string" | "concatenation" | "command_name":
            value, end = "", node.start_byte + 1
            for part in node.named_children:  # The grammar leaves line breaks out of a string.
                value += "\n" * (part.start_byte > end) + _value(part, variables)
                end = part.end_byte
            return value if len(value) <= SCRIPT_CHARS_MAX else UNKNOWN
    return UNKNOWN


def _operands(words: list[str], valued: tuple[str, ...]) -> list[str]:
    found, rest = list[str](), iter(words)
    for word in rest:
        if word == "--":
            found += rest
        elif word in valued:
            next(rest, None)
        elif word and not word.startswith("-"):
            found.append(word)
    return found


def _changed_by(program: str, words: list[str]) -> Iterator[str]:
    if program in _COPIERS:
        sources = _operands(words, ("-t", "-m"))
        targets = words[words.index("-t") + 1 :][:1] if "-t" in words else sources[-1:]
        sources = sources if "-t" in words else sources[:-1]
        is_folder = "-t" in words or len(sources) > 1
        yield from () if is_folder else targets
        yield from sources if program.endswith("mv") else ()
        for target, source in product(targets, sources):
            if is_folder or not _NAMED_LIKE_A_FILE.fullmatch(target):
                yield f"{target}/{source.rpartition('/')[2]}"
    elif program == "chmod":
        operands = _operands(words, ())
        yield from operands[any(map(_MODE.fullmatch, operands[:1])) :]
    elif program == "git checkout":  # Before `--`, a word may as well name a branch.
        if "--" in words:
            yield from words[words.index("--") + 1 :]
        else:
            yield from filter(_NAMED_LIKE_A_FILE.fullmatch, _operands(words, ("-b", "-B")))
    elif program == "dd":
        yield from (word[3:] for word in words if word.startswith("of="))
    elif program in ("curl", "sort") and "-o" in words:
        yield from words[words.index("-o") + 1 :][:1]
    elif (writer := _WRITERS.get(program)) and not set(words) & set(writer.never_with):
        has_script = program.endswith("sed") and not set(words) & set(writer.valued)
        if not writer.only_with or any(re.fullmatch(writer.only_with, word) for word in words):
            yield from _operands(words, writer.valued)[has_script:]


class _Shell:
    def __init__(self, depth: int) -> None:
        self.depth = depth
        self.changed: list[str] = []
        # The folder is the variable PWD, and the stack of `pushd` is in DIRSTACK.
        self.variables = {"PWD": ".", "HOME": os.path.expanduser("~")}  # noqa: PTH111

    def note(self, path: str, folder: str = ".") -> None:
        is_folder = not path.rpartition("/")[2].strip(".")
        if not (is_folder or path.startswith("/dev/")):
            self.changed.append(resolve(resolve(self.variables["PWD"], folder), path))

    def visit(self, node: "Node") -> "list[Node | dict[str, str]]":
        """Return what comes next: nodes to visit, and values for variables to take."""
        variables, children = self.variables, node.named_children
        match node.type:
            case "function_definition":
                return []
            case "subshell" | "command_substitution" | "process_substitution":
                return [*children, dict(variables)]
            case "variable_assignment" if value := node.child_by_field_name("value"):
                return [value, {_text(children[0]): _value(value, variables)}]
            case "for_statement":
                values = [_value(each, variables) for each in node.children_by_field_name("value")]
                rounds = ({_text(children[0]): value} for value in values or [UNKNOWN])
                return [step for each in rounds for step in (each, children[-1])]
            case "redirected_statement" if children[0].type == "compound_statement":
                return [*children[1:], children[0]]
            case "file_redirect" if target := node.child_by_field_name("destination"):
                if any(each.type in _WRITING_REDIRECTIONS for each in node.children):
                    self.note(_value(target, variables))
            case "command":
                self.run(node)
                return [each for each in children if each.type != "variable_assignment"]
        return [*children]

    def run(self, node: "Node") -> None:
        parts = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
        words = [_value(each, self.variables) for each in parts] or [""]
        if words[0] in _LAUNCHERS:
            skipped = re.compile(rf"-.*|\w+=.*|\d+\w?|run|{'|'.join(_LAUNCHERS)}")
            start = next((at for at, word in enumerate(words) if not skipped.fullmatch(word)), 0)
            words = words[start:]
        program, words, folder = words[0].rpartition("/")[2], words[1:], "."
        if program == "git" and words[:1] == ["-C"] and words[1:]:
            folder, words = words[1], words[2:]
        if program in ("git", "go", "ruff") and words:
            program, words = f"{program} {words[0]}", words[1:]
        if program in ("cd", "pushd", "popd"):
            self.move(program, words)
        elif program in _SHELLS and words[1:] and re.fullmatch(r"-\w*c", words[0]):
            for path in effects_of(words[1], self.depth + 1).changed:
                self.note(path)
        elif program == "apply_patch":
            statement = node.parent
            while statement and statement.type == "list":
                statement = statement.parent
            for path in PATCHED_PATH.findall(_text(statement)):
                self.note(path.strip())
        else:
            for path in _changed_by(program, words):
                self.note(path, folder)

    def move(self, program: str, words: list[str]) -> None:
        variables, here = self.variables, self.variables["PWD"]
        if program == "popd":
            variables["DIRSTACK"], _, to = variables.get("DIRSTACK", "").rpartition("\n")
        elif words == ["-"]:
            to = variables.get("OLDPWD", "")
        else:
            to = resolve(here, [*_operands(words, ()), variables["HOME"]][0])
        if program == "pushd":
            variables["DIRSTACK"] = f"{variables.get('DIRSTACK', '')}\n{here}"
        variables |= {"OLDPWD": here, "PWD": to or UNKNOWN}


def effects_of(script: str, depth: int = 0) -> Effects:
    """Every branch of the script is taken to run, and every command to succeed."""
    from tree_sitter import Parser

    if depth > NESTED_SHELLS_MAX or len(script) > SCRIPT_CHARS_MAX:
        return Effects([], UNKNOWN)
    shell = _Shell(depth)
    tree = Parser(_bash()).parse(script.encode(errors="replace"))
    pending: list[Node | dict[str, str]] = [tree.root_node]
    for _ in range(STEPS_MAX):
        if not pending:
            break
        if isinstance(step := pending.pop(), dict):
            shell.variables |= step
            continue
        if (after := step.next_sibling) and after.type == "&":  # It has a shell of its own.
            pending.append(dict(shell.variables))
        pending += reversed(shell.visit(step))
    changed = [path for path in dict.fromkeys(shell.changed) if path != UNKNOWN]
    return Effects(changed, UNKNOWN if pending else shell.variables["PWD"])
