"""Which grammar reads a file, and which of its nodes are symbols, as languages.toml says."""

import os
import tomllib
from functools import cache
from pathlib import Path
from typing import Any

# Their symbols are headings and keys, which have no signature to show.
DOCUMENTS = ("markdown", "json", "json5", "yaml", "toml")


@cache
def _tables() -> dict[str, dict[str, Any]]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


@cache
def languages_by_file() -> dict[str, str]:
    return {file: name for name, table in _tables().items() for file in table["files"].split()}


def language_of(path: str) -> str | None:
    name, known = path.rpartition("/")[2].lower(), languages_by_file()
    return known.get(name) or known.get(os.path.splitext(name)[1])  # noqa: PTH122


def grammar_of(language: str) -> str:
    return str(_tables()[language].get("grammar", language))


def patterns_of(language: str) -> list[tuple[str, str]]:
    """Return each kind of symbol with a query pattern that captures one as @symbol."""
    table = _tables()[language]
    found = patterns_of(table["extends"]) if "extends" in table else []
    for kind, patterns in table.items():
        for pattern in patterns if isinstance(patterns, list) else ():
            pattern = pattern if pattern.startswith("(") else f"({pattern})"
            found.append((kind, pattern if "@symbol" in pattern else f"{pattern} @symbol"))
    return found
