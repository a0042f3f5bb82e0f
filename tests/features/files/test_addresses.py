import re

import pytest

from aura.schema.errors import Refused

CODE = """import os

class Cart:
    def total(self):
        return sum(self.prices)  # before tax

    def clear(self):
        self.prices = []

def total():
    return 0
"""
ROWS = "".join(f"row {number}\n" for number in range(1, 10))


@pytest.mark.parametrize(
    "address",
    [
        {"old": "        self.prices = []"},
        {"old": "        self.prices  =\t[]"},
        {"lines": "8"},
        {"symbol": "Cart/clear", "line": 2},
        {"symbol": "Cart.clear", "old": "        self.prices = []"},
        {"cue": "prices", "near": 9},
        {"anchor": "self.prices=[ ];"},
        {"lines": "8", "expect": "        self.prices = []"},
    ],
)
def test_every_kind_of_address_reaches_the_same_line(engine, address):
    engine.put("a.py", CODE)

    edited = engine.edit("a.py", new="        self.prices.clear()", **address)

    assert engine.text("a.py") == CODE.replace("prices = []", "prices.clear()")
    assert (edited.receipts[0].first, edited.receipts[0].delta) == (8, 0)


@pytest.mark.parametrize(
    ("symbol", "line"),
    [("total", 10), ("Cart/total", 4), ("method:total", 4), ("function:clear", 7), ("cart", 3)],
)
def test_a_symbol_is_named_by_path_or_kind(engine, symbol, line):
    engine.put("a.py", CODE)

    assert engine.read("a.py", symbol=symbol, context=0).excerpts[0].first == line


def test_a_repeated_symbol_is_ambiguous_until_numbered(engine):
    engine.put("a.py", "def f(): 1\ndef f(): 2\n")

    assert engine.refusal("a.py", symbol="f", new="").code == "ambiguous"
    engine.edit("a.py", symbol="f#2", new="")

    assert engine.text("a.py") == "def f(): 1\n"


def test_an_ambiguous_address_lists_candidates_whose_handles_choose(engine):
    engine.put("a.py", CODE)

    refusal = engine.refusal("a.py", old="total", new="sum")
    candidates = dict(re.findall(r"line (\d+), handle (\S+):", refusal.message))
    engine.edit("a.py", old="total", new="sum", handle=candidates["10"])

    assert (refusal.code, list(candidates)) == ("ambiguous", ["4", "10"])
    assert engine.text("a.py") == CODE.replace("total()", "sum()")


@pytest.mark.parametrize(
    ("fields", "code", "hint"),
    [
        ({"old": "def clear(self):\n    self.prices = []"}, "no_match", "line 7"),
        ({"symbol": "claer"}, "no_match", "Cart/clear"),
        ({"cue": "price"}, "no_match", "line 5"),
        ({"cue": "prices"}, "ambiguous", "line 8"),
        ({"anchor": "nothing of the sort"}, "no_match", "Read it"),
        ({"lines": "11-12"}, "bad_lines", "11 lines"),
        ({"lines": "0"}, "bad_lines", "from 1"),
        ({"lines": "1", "line": 2}, "bad_lines", "no line 2"),
        ({"lines": "1", "expect": "import sys"}, "unexpected_text", "import os"),
        ({"lines": "1", "cue": "os"}, "bad_address", "exactly one"),
        ({}, "bad_address", "exactly one"),
        ({"lines": "1", "replace_all": True}, "bad_address", "old"),
        ({"handle": "x"}, "bad_handle", "Copy one"),
        ({"create": True}, "file_exists", "edit it"),
        (
            {"symbol": "Cart/clear", "new": "def clear(self):\n    pass"},
            "indentation_differs",
            "Indent",
        ),
        ({"symbol": "Cart/clear", "new": "def clear(self:"}, "breaks_syntax", "by lines"),
    ],
)
def test_a_failure_has_a_code_and_a_next_step(engine, fields, code, hint):
    engine.put("a.py", CODE)

    refusal = engine.refusal("a.py", **{"new": "x", **fields})

    assert (refusal.code, hint in refusal.message) == (code, True), refusal.message


def test_an_accent_matches_whether_or_not_it_is_composed(engine):
    engine.put("f", "cafe\u0301 cre\u0300me")

    engine.edit("f", old="caf\u00e9", new="tea")

    assert engine.text("f") == "tea cre\u0300me"


def test_matches_that_overlap_are_ambiguous_but_can_be_swept(engine):
    engine.put("f", "aaa")

    assert engine.refusal("f", old="aa", new="b").code == "ambiguous"
    engine.edit("f", old="aa", new="b", replace_all=True)

    assert engine.text("f") == "ba"


@pytest.mark.parametrize("new", ['"a": 5', '  "a": 5,\n'])
def test_a_key_is_replaced_without_its_comma_or_its_neighbours(engine, new):
    engine.put("a.json", '{\n  "a": 1,\n  "b": {"c": "é", "d": 3}\n}\n')

    engine.edit("a.json", {"symbol": "b.d", "new": '"d": 4'}, symbol="a", new=new)

    assert engine.text("a.json") == '{\n  "a": 5,\n  "b": {"c": "é", "d": 4}\n}\n'


def test_a_bare_value_does_not_take_the_place_of_a_key(engine):
    engine.put("a.yaml", "server:\n  port: 80  # public\n")

    assert engine.refusal("a.yaml", symbol="server/port", new="81").code == "breaks_syntax"
    engine.edit("a.yaml", symbol="server/port", new="port: 81")

    assert engine.text("a.yaml") == "server:\n  port: 81  # public\n"


def test_hunks_address_the_file_as_it_was_and_must_not_overlap(engine):
    engine.put("f", ROWS)

    assert (
        engine.refusal("f", {"lines": "2", "new": ""}, lines="1-2", new="").code
        == "overlapping_edits"
    )
    edited = engine.edit("f", {"lines": "1", "new": "a\nb"}, lines="5", new="five")

    assert engine.text("f") == ROWS.replace("row 1", "a\nb").replace("row 5", "five")
    assert [(r.line, r.first, r.last, r.delta) for r in edited.receipts] == [
        (1, 1, 2, 1),
        (5, 6, 6, 0),
    ]
    assert edited.unverified


def addresses_of_row_five(engine):
    engine.put("f", ROWS)
    read = engine.read("f", lines="5")
    return {
        "handle": {"handle": read.excerpts[0].handle},
        "version": {"lines": "5", "version": read.version},
        "lines": {"lines": "5"},
        "cue": {"cue": "5"},
    }


@pytest.mark.parametrize("way", ["handle", "version", "lines", "cue"])
def test_a_region_changed_since_it_was_read_is_refused(engine, way):
    address = addresses_of_row_five(engine)[way]
    engine.put("f", ROWS.replace("row 5", "row 5 theirs"))
    engine.edit("f", old="row 1", new="one")
    engine.read("f", lines="9")

    assert engine.refusal("f", new="ours", **address).code == "stale_region"


@pytest.mark.parametrize("way", ["handle", "version", "lines", "cue"])
def test_a_change_elsewhere_is_no_obstacle(engine, way):
    address = addresses_of_row_five(engine)[way]
    theirs = ROWS.replace("row 4", "four").replace("row 6\n", "")
    engine.put("f", theirs)

    assert not engine.edit("f", new="ours", **address).unverified
    assert engine.text("f") == theirs.replace("row 5", "ours")


@pytest.mark.parametrize("way", ["handle", "version", "cue"])
def test_a_region_that_moved_is_followed(engine, way):
    address = addresses_of_row_five(engine)[way]
    engine.put("f", "new\n" + ROWS)

    engine.edit("f", new="ours", **address)

    assert engine.text("f") == "new\n" + ROWS.replace("row 5", "ours")


def test_bare_line_numbers_that_moved_could_mean_either_place(engine):
    addresses_of_row_five(engine)
    engine.put("f", "new\n" + ROWS)

    refusal = engine.refusal("f", lines="5", new="ours")

    assert refusal.code == "ambiguous"
    assert re.findall(r"\n  line (\d)", refusal.message) == ["6", "5"]


def test_line_numbers_follow_ones_own_edits(engine):
    engine.put("f", ROWS)
    engine.read("f")
    engine.edit("f", lines="1", new="a\nb")

    assert not engine.edit("f", lines="6", new="five").unverified
    assert "row 5" not in engine.text("f")


def test_a_handle_outlasts_the_daemons_memory_if_its_lines_stayed_put(engine):
    addresses = addresses_of_row_five(engine)
    engine.read_history.clear()
    engine.put("f", "new\n" + ROWS)
    assert engine.refusal("f", new="x", **addresses["handle"]).code == "stale_region"
    assert engine.refusal("f", new="x", **addresses["version"]).code == "unknown_version"

    engine.put("f", ROWS + "new\n")
    engine.edit("f", new="ours", **addresses["handle"])

    assert engine.text("f") == ROWS.replace("row 5", "ours") + "new\n"


def test_a_symbol_whose_body_changed_is_refused(engine):
    engine.put("a.py", CODE)
    engine.read("a.py", symbol="total")
    engine.put("a.py", CODE.replace("return 0", "return 1"))

    assert engine.refusal("a.py", symbol="total", new="def total(): pass").code == "stale_region"


def test_a_sweep_is_refused_when_the_number_of_matches_changed(engine):
    engine.put("f", ROWS)
    engine.read("f")
    engine.put("f", ROWS + "row 10\n")

    assert engine.refusal("f", old="row", new="line", replace_all=True).code == "stale_region"


def test_overwriting_needs_the_whole_current_text_to_have_been_read(engine):
    engine.put("f", ROWS)
    version = engine.read("f", lines="1-3").version
    with pytest.raises(Refused, match="not been read in full"):
        engine.write("f", "x")
    engine.read("f", lines="4-")
    engine.write("f", "x")

    with pytest.raises(Refused, match="changed after version"):
        engine.write("f", "y", version=version)
    assert engine.text("f") == "x"
