"""The sections of config.toml, and the operations that read and change them."""

import os
import re
import tomllib
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from typing import Any, ClassVar, Literal, NamedTuple, TypeVar, get_origin, get_type_hints

from msgspec import Struct, convert

from aura.schema.errors import Refused
from aura.schema.home import Home
from aura.schema.operations import Operation, Reply, Request

LIKENESS_MIN = 0.75  # One wrong letter in four.
STRAYS_LISTED_MAX = 10


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    """Each subclass that sets `section` in a module of this package is a table of config.toml.

    Every field has a default, and a description in its `Meta`. No setting holds a secret.
    """

    section: ClassVar[str]
    # For a section whose defaults are the less private choice. An unknown entry anywhere in the
    # file that resembles one of these words makes the section unreadable, so that it fails closed.
    privacy_words: ClassVar[tuple[str, ...]] = ()


S = TypeVar("S", bound=Settings)


class Stray(NamedTuple):
    """An entry of config.toml that is no setting. Its section is empty if it stands under none."""

    section: str
    key: str
    value: Any

    @property
    def place(self) -> str:
        if not self.section:
            return f"`{self.key}` under no section"
        return f"`{self.key}` under [{self.section}]" if self.key else f"[{self.section}]"

    def unknown_in(self, home: Home) -> str:
        return f"{home.config} has an unknown entry: {self.place}."

    def resembles(self, words: Iterable[str]) -> bool:
        said = re.findall(r"[^\W_]+", f"{self.section} {self.key} {self.value}".lower())
        return any(get_close_matches(word, said, cutoff=LIKENESS_MIN) for word in words)


def _unreadable(home: Home, cause: object) -> Refused:
    return Refused(
        "bad_config", f"{home.config} cannot be read: {cause}. Correct it, and save it as UTF-8."
    )


def config_text(home: Home) -> str:
    """Only a file that is absent stands for the defaults. A link to nothing does not."""
    try:
        return home.config.read_text(encoding="utf-8-sig") if os.path.lexists(home.config) else ""
    except (OSError, ValueError) as error:
        raise _unreadable(home, getattr(error, "strerror", error)) from error


def _in_lower_case(table: dict[str, Any]) -> dict[str, Any]:
    lowered: dict[str, Any] = {}
    for name, value in table.items():
        if name.lower() in lowered:
            raise ValueError(f"`{name}` is there twice, in different letter case")
        lowered[name.lower()] = _in_lower_case(value) if isinstance(value, dict) else value
    return lowered


def read_config(home: Home) -> dict[str, Any]:
    """Return the file's sections. Their names, and those of keys, may be in any letter case."""
    try:
        return _in_lower_case(tomllib.loads(config_text(home)))
    except (ValueError, RecursionError) as error:
        raise _unreadable(home, error) from error


def strays_in(config: dict[str, Any]) -> Iterator[Stray]:
    from aura.schema.catalog import settings_sections  # The catalog imports this module.

    for name, table in config.items():
        if not isinstance(table, dict):
            yield Stray("", name, table)
        elif settings := settings_sections().get(name):
            known = settings.__struct_fields__
            yield from (Stray(name, key, table[key]) for key in table if key not in known)
        else:
            yield from (Stray(name, key, value) for key, value in (table or {"": ""}).items())


def settings_from(table: Any, settings: type[S]) -> S:
    """Convert a section's table. A choice among fixed words may be in any letter case."""
    for name, hint in get_type_hints(settings).items() if table and type(table) is dict else ():
        if get_origin(hint) is Literal and isinstance(table.get(name), str):
            table[name] = table[name].strip().lower()
    return convert(table, settings, strict=False)


def load_settings(home: Home, settings: type[S]) -> S:
    config = read_config(home)
    for stray in strays_in(config) if settings.privacy_words else ():
        if stray.resembles(settings.privacy_words):
            raise Refused(
                "bad_config",
                f"{stray.unknown_in(home)} It may be meant for [{settings.section}], which takes: "
                f"{', '.join(settings.__struct_fields__)}. So {settings.section} waits until you "
                "correct or remove it.",
            )
    try:
        return settings_from(config.get(settings.section, {}), settings)
    except ValueError as error:
        raise Refused(
            "bad_config",
            f"[{settings.section}] cannot be read from {home.config}: {error}. Correct the file; "
            f"that section takes: {', '.join(settings.__struct_fields__)}.",
        ) from error


def config_problems(home: Home) -> list[str]:
    """Describe each mistake in config.toml."""
    from aura.schema.catalog import settings_sections

    try:
        strays = list(strays_in(read_config(home)))
    except Refused as refusal:
        return [refusal.message]
    problems = []
    for settings in settings_sections().values():
        try:
            load_settings(home, settings)
        except Refused as refusal:
            problems.append(refusal.message)
    told = " ".join(problems)
    return problems + [
        f"{stray.unknown_in(home)} Correct or remove it; `aura config` lists the settings."
        for stray in strays[:STRAYS_LISTED_MAX]
        if stray.unknown_in(home) not in told and f"unknown field `{stray.key}`" not in told
    ]


class Setting(Struct):
    key: str
    value: Any
    default: Any
    description: str


class Configuration(Reply):
    path: str
    settings: list[Setting]
    problems: list[str] = []  # Mistakes in the file.


class ShowConfig(Request[Configuration]):
    """List the settings, with their values and defaults."""

    operation = Operation("config", Configuration)


class SetConfig(Request[Configuration]):
    """Change one setting, such as `review.signer`. Without a value it returns to its default."""

    operation = Operation("config_set", Configuration, caller="person", effect="write")

    key: str
    value: str | None = None
