"""What Aura needs of the SQLite that Python was built with."""

import sqlite3
import sys
from contextlib import closing

from aura.schema.errors import Refused

VERSION_MIN = (3, 35)


def require_capable_sqlite() -> None:
    if sqlite3.sqlite_version_info < VERSION_MIN:
        raise _unfit(f"has SQLite {sqlite3.sqlite_version}")
    try:
        with closing(sqlite3.connect(":memory:")) as db:
            db.execute("CREATE VIRTUAL TABLE probe USING fts5(text)")
            db.execute("SELECT * FROM json_each('[]')")
    except sqlite3.OperationalError as error:
        raise _unfit(f"has an SQLite that says: {error}") from error


def _unfit(cause: str) -> Refused:
    return Refused(
        "sqlite_unfit",
        f"Aura needs SQLite {VERSION_MIN[0]}.{VERSION_MIN[1]} or later with FTS5 and JSON, but "
        f"{sys.executable} {cause}. Install Aura with another Python, such as one from "
        "`uv python install`.",
    )
