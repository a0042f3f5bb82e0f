from contextlib import closing
from pathlib import Path

import pytest

from aura.daemon.features.extraction.fixes import command, fix_of
from aura.daemon.features.extraction.symptoms import of_output
from aura.daemon.ledger.storage import connect_reader
from aura.daemon.ledger.view import View
from tests.features.extraction.test_extract import bring
from tests.logs import Claude

BROKEN = "app.py:3:1: F401 `os` imported but unused"


def edit(log, name):
    return log.tool("Edit", {"file_path": name, "old_string": "a", "new_string": "b"}, "Done.")


def test_the_fix_is_what_changed_between_the_last_failure_and_the_pass(aura):
    log = Claude().prompt("Tidy up.").bash("ruff check .", BROKEN, 1)
    edit(log, "/srv/shop/wrong.py").bash("ruff check . | tail", BROKEN)
    edit(log, "/srv/shop/app.py").bash("ls", "app.py").bash("ruff check app.py", "All passed")
    bring(aura, log.bash("pytest", "FAILED test_a.py::test_cart", 1))

    with closing(connect_reader(Path(aura.ok("verify", "--quick")["path"]))) as db:
        view = View(db, personal=False)
        lint, test = view.select("""instr(e.facts, '"outcome":"failed"')""")
        fix = fix_of(view, lint)

        assert (command(fix.call), fix.files) == ("ruff check app.py", ["/srv/shop/app.py"])
        assert fix_of(view, test) is None


@pytest.mark.parametrize(
    ("output", "names"),
    [
        (BROKEN, ["rule F401"]),
        ("a.py:9: error: Missing return statement  [return]\nFound 1 error", ["rule return"]),
        ("src/a.ts(4,1): error TS2345: Argument of type", ["rule TS2345"]),
        ("  4:7  error  'x' is never used  no-unused-vars", ["rule no-unused-vars"]),
        ("error[E0382]: borrow of moved value", ["rule E0382"]),
        ("/bin/sh: 1: python: not found", ["sh python not found"]),
        ("Exit code 1\n2 failed, 17 passed in 2.41s\nmake: *** [test] Error 1", []),
    ],
)
def test_a_failure_is_named_by_its_rule_or_its_telling_line(output, names):
    assert [each.name for each in of_output(output)] == names
