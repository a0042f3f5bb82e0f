"""Only the feature that declares a table may name it in SQL."""

import ast
import re
from importlib import import_module
from pathlib import Path

DAEMON = Path(__file__).parents[2] / "daemon"

_CREATED = re.compile(r"CREATE (?:VIRTUAL )?TABLE (?:IF NOT EXISTS )?(\w+)")
_NAMED = re.compile(r"\b(?:FROM|JOIN|INTO|UPDATE|TABLE)\s+(\w+)")


def owners():
    found = {}
    for path in DAEMON.glob("features/*/feature.py"):
        feature = import_module(f"aura.daemon.features.{path.parent.name}.feature").FEATURE
        schema = "\n".join(sql for tables in feature.tables for sql in tables.schema)
        found |= dict.fromkeys(_CREATED.findall(schema), path.parent)
    return found


def tables_named(source):
    constants = (
        node.value for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Constant)
    )
    return {name for text in constants if isinstance(text, str) for name in _NAMED.findall(text)}


def test_tables_are_found_in_formatted_and_multiline_sql():
    source = 'sql = f"""SELECT {columns} FROM\n  runs JOIN plans USING (map)"""'
    assert tables_named(source) == {"runs", "plans"}


def test_no_module_names_a_table_of_another_feature():
    owner = owners()
    assert owner["session_calls"].name == "sessions"
    foreign = {
        (path.relative_to(DAEMON).as_posix(), table)
        for path in DAEMON.rglob("*.py")
        for table in tables_named(path.read_text(encoding="utf-8"))
        if table in owner and not path.is_relative_to(owner[table])
    }
    assert foreign == set(), "Add a query to the feature that owns the table, and call that."
