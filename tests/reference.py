"""Writes docs/reference.md from the commands, operations and settings: `make docs`."""

import inspect
import json
from pathlib import Path

import click
from msgspec import inspect as types
from msgspec import structs, to_builtins

from aura.cli.dispatch import root
from aura.daemon.core.configuration import described
from aura.schema.catalog import operations, settings_sections
from aura.schema.operations import Request

PATH = Path(__file__).parents[1] / "docs/reference.md"

INTRODUCTION = """# Reference

`make docs` writes this page from the code. `aura COMMAND --help` has each command's options.
"""
ABOUT_OPERATIONS = """\
Each is `POST /api/<name>`, and a request class for the Python client. Every request may also
have `workspace` and `idempotency_key`. `?` marks an optional field. An operation with a toolset is
also the agent's tool `aura_<name>`.
"""


def commands(group=None, path=()):
    group = group or root()
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        if isinstance(command, click.Group):
            yield from commands(command, (*path, name))
        else:
            yield " ".join((*path, name)), command


def _shape(info, depth=0):
    match info:
        case types.Metadata():
            return _shape(info.type, depth)
        case types.UnionType():
            return " | ".join(_shape(t, depth) for t in info.types if t != types.NoneType())
        case types.LiteralType():
            return " | ".join(map(str, info.values))
        case types.ListType() | types.VarTupleType():
            return f"[{_shape(info.item_type, depth)}]"
        case types.StructType() if depth < 2:
            return f"{{{_fields(info.fields, depth + 1)}}}"
    return type(info).__name__.removesuffix("Type").lower().replace("struct", "object")


def _fields(fields, depth=0):
    def one(field):
        shape = _shape(field.type, depth)
        return f"{field.encode_name}{'?' * (not field.required)}" + f": {shape}" * (shape != "str")

    return ", ".join(map(one, fields))


def _operation(name, request):
    operation, shared = request.operation, Request.__struct_fields__
    who = "Person only" if operation.caller == "person" else "Agent or person"
    toolset = f"; toolset `{operation.toolset}`" if operation.toolset else ""
    fields = [field for field in types.type_info(request).fields if field.name not in shared]
    reply = ", ".join(field.encode_name for field in structs.fields(operation.reply))
    return (
        f"### {name}\n\n{' '.join(inspect.cleandoc(request.__doc__).split())}\n\n"
        f"- {who}{toolset}; `{request.__module__}.{request.__name__}`\n"
        f"- Request: `{{{_fields(fields)}}}`\n- Reply: `{{{reply}}}`\n"
    )


def text():
    lines = [INTRODUCTION, "## Commands\n", "| Command | Does |", "|---|---|"]
    for name, command in commands():
        summary = " ".join(inspect.cleandoc(command.help).partition("\n\n")[0].split())
        lines.append(f"| `aura {name}` | {summary.replace('|', '&#124;')} |")
    lines += ["\n## Settings\n", "| Key | Default | Meaning |", "|---|---|---|"]
    for section, settings in sorted(settings_sections().items()):
        defaults = to_builtins(settings())
        for name, field in described(settings).items():
            default = json.dumps(defaults[name])
            lines.append(f"| `{section}.{name}` | `{default}` | {field.get('description', '')} |")
    lines += ["\n## Operations\n", ABOUT_OPERATIONS]
    lines += [_operation(name, request) for name, request in sorted(operations().items())]
    return "\n".join(lines)


if __name__ == "__main__":
    PATH.write_text(text(), encoding="utf-8", newline="\n")
