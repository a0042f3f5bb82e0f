"""Listing and changing settings. The person's comments in config.toml are kept."""

from typing import Any

from msgspec import ValidationError, json, to_builtins

from aura.daemon.workflows.call import Call, Handlers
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
    config_text,
    load_settings,
    settings_from,
)


def described(settings: type[Settings]) -> dict[str, dict[str, Any]]:
    fields: dict[str, dict[str, Any]] = json.schema(settings)["$defs"][settings.__name__][
        "properties"
    ]
    return fields


async def show_config(call: Call, request: AnyRequest) -> Configuration:
    home, found = call.library.home, []
    for section, settings in sorted(settings_sections().items()):
        values, defaults = to_builtins(load_settings(home, settings)), to_builtins(settings())
        found += [
            Setting(f"{section}.{name}", values[name], defaults[name], field.get("description", ""))
            for name, field in described(settings).items()
        ]
    return Configuration(path=str(home.config), settings=found)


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
    import tomlkit  # Seldom needed, and the idle daemon stays smaller without it.

    home = call.library.home
    section, _, name = request.key.lower().partition(".")
    settings = settings_sections().get(section)
    if settings is None or name not in described(settings):
        raise Refused("bad_setting", f"There is no setting {request.key!r}. See `aura config`.")
    load_settings(home, settings)  # Refuses, with the place of the fault, a file we cannot parse.
    document = tomlkit.parse(config_text(home))
    table = document.setdefault(section, tomlkit.table())
    if request.value is None:
        table.pop(name, None)
    else:
        table[name] = _typed(settings, name, request.value)
    with replacing(home.config) as file:
        file.write(tomlkit.dumps(document).encode())
    return await show_config(call, request)


HANDLERS: Handlers = {ShowConfig: show_config, SetConfig: set_config}
