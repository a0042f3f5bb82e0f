"""Operational state that is small, spans workspaces, and is kept as one JSON file."""

from pathlib import Path
from typing import TypeVar

from msgspec import json

from aura.schema.errors import Refused
from aura.schema.replacing import replacing

T = TypeVar("T")


def load_state(path: Path, kind: type[T]) -> T:
    try:
        return json.decode(path.read_text(encoding="utf-8-sig"), type=kind)
    except FileNotFoundError:
        return json.decode("{}", type=kind)
    except ValueError as error:
        raise Refused(
            "bad_state", f"{path} cannot be read: {error}. Correct it, or delete it to start over."
        ) from error


def save_state(path: Path, state: object) -> None:
    with replacing(path) as file:
        file.write(json.format(json.encode(state)))
