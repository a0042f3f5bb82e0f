"""Every event type, operation and setting, gathered from the modules of this package."""

import importlib
import pkgutil
from functools import cache
from types import ModuleType
from typing import TypeVar

from aura.schema.events import Facts
from aura.schema.operations import AnyRequest, Request
from aura.schema.settings import Settings

T = TypeVar("T")


def modules_of(package: str) -> list[ModuleType]:
    """Import and return the modules directly inside a package, in order of name."""
    found = pkgutil.iter_modules(importlib.import_module(package).__path__, f"{package}.")
    return [importlib.import_module(module.name) for module in found]


def _classes(base: type[T], marker: str) -> list[type[T]]:
    return [
        value
        for module in modules_of("aura.schema")
        for value in vars(module).values()
        if isinstance(value, type) and issubclass(value, base) and marker in vars(value)
    ]


@cache
def event_types() -> dict[tuple[str, int], type[Facts]]:
    return {(f.event_type, f.event_version): f for f in _classes(Facts, "event_type")}


@cache
def operations() -> dict[str, type[AnyRequest]]:
    return {request.operation.name: request for request in _classes(Request, "operation")}


@cache
def settings_sections() -> dict[str, type[Settings]]:
    return {settings.section: settings for settings in _classes(Settings, "section")}
