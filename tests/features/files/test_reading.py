import re
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aura.daemon.features.files import diffs
from aura.daemon.features.files.languages import DOCUMENTS, languages_by_file
from aura.daemon.features.files.reading import read_files
from aura.daemon.features.files.symbol_parser import parse
from aura.daemon.features.files.text import Span, Text
from aura.schema import extras
from aura.schema.errors import Refused
from aura.schema.files import ReadFiles, Symbol

SAMPLES = tomllib.loads(Path(__file__).with_name("samples.toml").read_text(encoding="utf-8"))
MODULE = "".join(
    f"class C{n}:\n    def run(self):\n        a = {n}\n        b = 2\n        return a + b\n\n"
    for n in range(300)
)


def test_every_language_has_a_sample_and_code_has_65_extensions():
    known = languages_by_file()

    assert set(known.values()) == set(SAMPLES)
    assert sum(file[0] == "." and name not in DOCUMENTS for file, name in known.items()) >= 65


@pytest.mark.parametrize("language", SAMPLES)
def test_each_grammar_gives_the_symbols_of_its_sample(language):
    text = Text("f", "", SAMPLES[language]["text"])

    parsed = parse(text.chars.encode(), language)

    symbols = [
        Symbol("/".join(names), kind, *text.lines_of(Span(start, end)))
        for start, end, kind, names in parsed["entries"]
    ]
    assert parsed["is_sound"]
    assert list(map(Symbol.label, symbols)) == SAMPLES[language]["map"]


def test_a_probe_describes_a_file_without_its_content(engine):
    engine.put("A.PY", "\ufeffdef f():\r\n    pass\nx".encode("utf-16-be"))

    probe = engine.read("A.PY", mode="probe")

    assert probe.described().endswith(
        "42 bytes, utf-16-be with BOM, mixed endings, no final newline, python, 1 symbols"
    )
    assert (probe.lines, probe.excerpts) == (3, [])


def test_a_small_file_is_given_whole_and_a_large_one_as_its_map(engine):
    engine.put("small.py", "a\r\nb\r\n")
    engine.put("large.py", MODULE)

    small, large = engine.read("small.py"), engine.read("large.py")

    assert (small.mode, small.excerpts[0].text, small.truncated) == ("full", "a\nb\n", False)
    assert (large.mode, large.total, large.truncated) == ("map", 600, True)
    assert sum(symbol.kind == "class" for symbol in large.symbols) == 300


def test_loose_json_is_still_mapped_and_the_map_says_that_it_did_not_parse(engine):
    engine.put("a.json", '{"a": {"b": NaN,}, "c": 1}')

    reading = engine.read("a.json", mode="map")

    assert [symbol.name for symbol in reading.symbols] == ["a", "a/b", "c"]
    assert "may be missing" in reading.note


def test_a_digest_shows_how_each_symbol_opens(engine):
    engine.put("a.py", MODULE[: MODULE.index("class C2")])

    digest = engine.read("a.py", mode="digest")

    assert [(each.first, each.last) for each in digest.excerpts] == [(1, 4), (7, 10)]


def test_around_a_symbol_gives_it_a_handle_of_its_own(engine):
    engine.put("a.py", MODULE)

    around = engine.read("a.py", symbol="C10/run", context=2)

    assert [(each.first, each.last) for each in around.excerpts] == [(60, 61), (62, 65), (66, 67)]


def test_search_ignores_case_unless_the_phrase_has_capitals(engine):
    engine.put("f", "Alpha\nx\nalpha alpha\nx\n")

    assert [each.first for each in engine.read("f", phrase="alpha").excerpts] == [1, 3]
    assert engine.read("f", phrase="Alpha").total == 1
    assert (
        engine.read("f", phrase="Alpha", mode="around", context=1).excerpts[0].text == "Alpha\nx\n"
    )


@pytest.mark.parametrize(
    "fields",
    [
        {"mode": "full"},
        {"mode": "map"},
        {"mode": "digest"},
        {"lines": "2-"},
        {"phrase": "a"},
        {"phrase": "a", "context": 50},
        {"symbol": "C5", "context": 500},
        {"phrase": "needle"},
        {"phrase": "needle", "mode": "around"},
        {"lines": "1801"},
    ],
)
def test_every_mode_keeps_to_its_budget(engine, fields):
    engine.put("a.py", MODULE + "#" * 9000 + " needle " + "#" * 9000)

    reading = engine.read("a.py", budget=600, **fields)

    assert reading.symbols or reading.excerpts
    assert len(reading.described()) - len(reading.note or "") < 600 + 50
    assert fields.get("phrase", "") in reading.described()


def test_following_the_notes_pages_through_a_whole_file(engine):
    engine.put("f", MODULE)
    pages, lines = [], "1-"
    while lines:
        reading = engine.read("f", lines=lines, budget=5000)
        pages.append(reading.excerpts[0].text)
        lines = reading.truncated and re.search(r"lines (\S+)\.", reading.note)[1]

    assert len(pages) > 3
    assert "".join(pages) == MODULE


def test_changed_gives_the_difference_since_a_version(engine):
    engine.put("f", "a\nb\nc\n")
    version = engine.read("f", mode="probe").version
    assert engine.read("f", since=version).diff is None
    engine.put("f", "a\nB\nc\nd\n")

    diff = engine.read("f", since=version).diff

    assert diff == "--- f\n+++ f\n@@ -2,1 +2,1 @@\n-b\n+B\n@@ -3,0 +4,1 @@\n+d"


@given(*[st.lists(st.text("ab", max_size=3), max_size=8)] * 2)
def test_a_diff_applies_to_the_old_lines_to_give_the_new(old, new):
    one, other = (Text("f", "", "".join(f"{line}\n" for line in each)) for each in (old, new))

    diff = diffs.unified(one, other, diffs.changes_between(one, other), 10_000)

    for hunk in reversed(diff.split("\n@@ -")[1:]):
        header, *lines = hunk.split("\n")
        first, count = map(int, header.split()[0].split(","))
        start = first - bool(count)
        assert old[start : start + count] == [line[1:] for line in lines if line[0] == "-"]
        old[start : start + count] = [line[1:] for line in lines if line[0] == "+"]
    assert old == new


def test_among_several_files_one_fails_alone(engine):
    engine.put("a", "")

    files = read_files(engine.boundary, engine.read_history, ReadFiles(paths=["b", ".", "a"])).files

    assert [each.error and each.error.code for each in files] == ["not_found", "not_a_file", None]


def test_a_file_that_crashes_its_grammar_can_still_be_read(engine):
    engine.put("deep.yaml", "".join(" " * depth + "a:\n" for depth in range(600)))

    assert engine.read("deep.yaml").excerpts[0].text.startswith("a:\n a:\n")


def test_without_the_extra_only_structure_is_refused(engine, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    engine.put("a.py", "def never_parsed_before(): pass\n")

    with pytest.raises(Refused, match=r"pip install \"\.\[all\]\""):
        engine.read("a.py", mode="map")
    assert engine.read("a.py", mode="probe").lines == 1


def test_a_mode_refuses_an_address_that_it_would_ignore(engine):
    engine.put("f", "a")

    with pytest.raises(Refused, match="takes no address"):
        engine.read("f", mode="map", lines="1")
