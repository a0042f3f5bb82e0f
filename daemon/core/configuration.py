"""Listing and changing settings. The person's comments in config.toml are kept."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from msgspec import ValidationError, json, to_builtins

from aura.daemon.core.call import Call, Handlers
from aura.schema.catalog import settings_sections
from aura.schema.errors import Refused
from aura.schema.operations import AnyRequest
from aura.schema.replacing import replacing
from aura.schema.settings import (
    Configuration,
    SetConfig,
    Setting,
    Settings,
    ShowConfig,
    config_problems,
    config_text,
    load_settings,
    read_config,
    settings_from,
)


def described(settings: type[Settings]) -> dict[str, dict[str, Any]]:
    return dict(json.schema(settings)["$defs"][settings.__name__]["properties"])


async def show_config(call: Call, request: AnyRequest) -> Configuration:
    """List the settings. A section that cannot be read is left out and reported as a problem."""
    home, found = call.library.home, []
    read_config(home)  # Refuses, with the place of the fault, a file that cannot be parsed.
    for section, settings in sorted(settings_sections().items()):
        with suppress(Refused):
            values, defaults = to_builtins(load_settings(home, settings)), to_builtins(settings())
            found += [
                Setting(f"{section}.{key}", values[key], defaults[key], each.get("description", ""))
                for key, each in described(settings).items()
            ]
    return Configuration(path=str(home.config), settings=found, problems=config_problems(home))


def _as_spelt(name: str, written: Iterable[str]) -> str:
    return next((each for each in written if each.lower() == name), name)


def _typed(settings: type[Settings], name: str, text: str) -> Any:
    value: Any = text
    if described(settings)[name].get("type") == "array":
        value = [item.strip() for item in text.split(",") if item.strip()]
    try:
        return to_builtins(settings_from({name: value}, settings))[name]
    except ValidationError as error:
        raise Refused(
            "bad_setting",
            f"{settings.section}.{name} cannot be {text!r}. "
            + described(settings)[name].get("description", "See `aura config`."),
        ) from error


async def set_config(call: Call, request: SetConfig) -> Configuration:
    import tomlkit  # Importing it only here keeps the idle daemon smaller.

    home = call.library.home
    section, _, name = request.key.lower().partition(".")
    settings = settings_sections().get(section)
    if settings is None or name not in described(settings):
        raise Refused("bad_setting", f"There is no setting {request.key!r}. See `aura config`.")
    if not isinstance(read_config(home).get(section, {}), dict):
        raise Refused("bad_config", f"In {home.config}, `{section}` is not a section. Remove it.")
    document = tomlkit.parse(config_text(home))
    table = document.setdefault(_as_spelt(section, document), tomlkit.table())
    if request.value is None:
        table.pop(_as_spelt(name, table), None)
    else:
        table[_as_spelt(name, table)] = _typed(settings, name, request.value)
    with replacing(home.config) as file:
        file.write(tomlkit.dumps(document).encode())
    return await show_config(call, request)


async def notices(call: Call) -> list[str]:
    return config_problems(call.library.home)


HANDLERS: Handlers = {ShowConfig: show_config, SetConfig: set_config}
