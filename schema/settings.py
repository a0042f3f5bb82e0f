"""The sections of config.toml, and the operations that read and change them."""

import tomllib
from typing import Any, ClassVar, Literal, TypeVar, get_origin, get_type_hints

from msgspec import Struct, convert

from aura.schema.errors import Refused
from aura.schema.home import Home
from aura.schema.operations import Operation, Reply, Request


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    """Each subclass that sets `section` in a module of this package is a table of config.toml.

    Every field has a default, and a description in its `Meta`. No setting holds a secret.
    """

    section: ClassVar[str]


S = TypeVar("S", bound=Settings)


def config_text(home: Home) -> str:
    return home.config.read_text(encoding="utf-8-sig") if home.config.exists() else ""


def settings_from(table: Any, settings: type[S]) -> S:
    """Convert a section's table. A choice among fixed words may be in any letter case."""
    for name, hint in get_type_hints(settings).items() if table and type(table) is dict else ():
        if get_origin(hint) is Literal and isinstance(table.get(name), str):
            table[name] = table[name].lower()
    return convert(table, settings, strict=False)


def load_settings(home: Home, settings: type[S]) -> S:
    try:
        return settings_from(tomllib.loads(config_text(home)).get(settings.section, {}), settings)
    except ValueError as error:
        raise Refused(
            "bad_config",
            f"[{settings.section}] cannot be read from {home.config}: {error}. Correct the file, "
            "and save it as UTF-8.",
        ) from error


class Setting(Struct):
    key: str
    value: Any
    default: Any
    description: str


class Configuration(Reply):
    path: str
    settings: list[Setting]


class ShowConfig(Request[Configuration]):
    """List the settings, with their values and defaults."""

    operation = Operation("config", Configuration)


class SetConfig(Request[Configuration]):
    """Change one setting, such as `review.signer`. Without a value it returns to its default."""

    operation = Operation("config_set", Configuration, caller="person", effect="write")

    key: str
    value: str | None = None
