"""`python -m tests.bench [NAME ...]` runs the benchmarks, or the named ones."""

import os
import platform
import sqlite3
import sys
import tempfile
from pathlib import Path

from aura.schema.catalog import modules_of

if __name__ == "__main__":
    modules = {module.__name__.rpartition(".")[2]: module for module in modules_of("tests.bench")}
    benchmarks = {name: module for name, module in modules.items() if hasattr(module, "run")}
    if unknown := set(sys.argv[1:]) - benchmarks.keys():
        sys.exit(f"No benchmark {', '.join(unknown)}. There are: {', '.join(benchmarks)}.")
    print(
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, "
        f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}"
    )
    # Not the system's temporary folder, which may be in memory, where a sync costs nothing.
    Path(".cache").mkdir(exist_ok=True)
    for name in sys.argv[1:] or benchmarks:
        with tempfile.TemporaryDirectory(prefix=f"bench-{name}-", dir=".cache") as folder:
            (Path(folder) / ".git").mkdir()
            print(f"\n## {name}", flush=True)
            benchmarks[name].run(Path(folder).resolve())
