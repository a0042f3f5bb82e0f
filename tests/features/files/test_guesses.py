"""An edit never rests on a guess about the encoding, or about which name was meant."""

import re

import pytest

from aura.schema.errors import Refused


@pytest.mark.parametrize(
    ("word", "encoding", "added"),
    [
        *((word, "gbk", "用户数量") for word in ("目录", "状态", "系统", "模式", "小写", "位")),
        ("目录", "gbk", "→"),
        ("聽覺", "big5", "使用者"),
        ("체크", "euc-kr", "사용자"),
        ("ﾒｲ", "shift_jis", "利用者"),
        ("NESCAFÉ®", "windows-1252", "crème"),
        ("Её", "windows-1251", "имя"),
    ],
)
def test_other_encodings_that_are_valid_utf8_are_refused_until_named(engine, word, encoding, added):
    raw = f"# {word}\nx = 1\n".encode(encoding)
    assert raw.decode() != raw.decode(encoding)
    engine.put("f", raw)

    refusal = engine.refusal("f", old="x = 1", new=f"x = 1  # {added}")
    with pytest.raises(Refused, match="another encoding"):
        engine.write("f", added, overwrite=True)
    engine.edit("f", old="x = 1", new="x = 2")
    engine.edit("f", old="x = 2", new=added, encoding=encoding)

    assert (refusal.code, "--encoding" in refusal.message) == ("encoding_ambiguous", True)
    assert engine.raw("f") == f"# {word}\n{added}\n".encode(encoding)


@pytest.mark.parametrize("added", ["用户数量", "déjà", "имя", "🎉", "사용자"])
@pytest.mark.parametrize(
    "words",
    ["café", "é", "Größe", "Привет", "дом", "目录", "中", "한글", "😀", "© 2026", "20 °C", "5 µs"],
)
def test_ordinary_utf8_is_edited_without_a_question(engine, words, added):
    engine.put("f", f"# {words}\nx\n")

    engine.edit("f", old="x", new=added)

    assert engine.text("f") == f"# {words}\n{added}\n"


@pytest.mark.parametrize(
    "header",
    ["# -*- coding: gbk -*-", '<?xml version="1.0" encoding="GBK"?>', "<p>\n<meta charset=gbk>"],
)
def test_an_ascii_file_that_declares_another_encoding_does_not_get_utf8(engine, header):
    engine.put("f", f"{header}\nTODO\n")

    assert "--encoding gbk" in engine.refusal("f", old="TODO", new="用户").message


@pytest.mark.parametrize(
    ("line", "address"),
    [
        ("timeout_read = 30", {"anchor": "timeout_write = 30"}),
        ("timeout_read = 30", {"anchor": "timeout_read = 31"}),
        ("timeout_read = 30", {"anchor": "TIMEOUT_READ = 30"}),
        ("timeout_read = -30", {"anchor": "timeout_read = 30"}),
        ("if count <= limit:", {"anchor": "if count >= limit:"}),
        ("读取超时时间 = 30", {"anchor": "写入超时时间 = 30"}),
        ("max_retries = 3", {"old": "retries = 3"}),
        ("retries = 30", {"old": "retries = 3"}),
        ("retries = 3.5", {"old": "retries  =  3"}),
        ("retries = 30", {"old": "retries = 3", "replace_all": True}),
        ("port = 8080", {"old": "80", "near": 1, "replace_all": False}),
        ("ratio = 1.5", {"cue": "5"}),
        ("read-timeout: 1", {"cue": "timeout"}),
        ("café = 1", {"cue": "caf"}),
    ],
)
def test_an_address_never_lands_on_another_name_or_number(engine, line, address):
    engine.put("f", f"{line}\n")

    refusal = engine.refusal("f", new="meant", **address)
    engine.edit("f", new="meant", handle=re.findall(r"handle (\S+):", refusal.message)[0])

    assert refusal.code in ("no_match", "ambiguous")
    assert engine.text("f") == "meant\n"


def test_part_of_a_name_can_be_replaced_as_one_word_or_within_given_lines(engine):
    engine.put("f", "colours = 30\n")

    engine.edit("f", old="colour", new="color")
    engine.edit("f", old="= 3", new="= 4", lines="1")

    assert engine.text("f") == "colors = 40\n"


def test_an_anchor_may_differ_in_layout(engine):
    engine.put("f", 'a\n  call(\n    "one",\n\n    two,\n  );\nb\n')

    engine.edit("f", anchor="call('one', two)", new="c")

    assert engine.text("f") == "a\nc\nb\n"


def test_an_anchor_that_fits_twice_is_ambiguous_however_far_apart(engine):
    engine.put("f", "row = 1\n" + "row = 2\n" * 2000 + "row = 1\n")

    assert engine.refusal("f", anchor="row=1", new="").code == "ambiguous"


@pytest.mark.parametrize(
    ("name", "text", "symbol"),
    [
        ("a.py", "class Cart: pass\n", "cart"),
        ("a.json", '{"log.level": 1}', "level"),
        ("a.json", '{"@types/node": 1}', "node"),
        ("a.json", '{"env": 1}', ".env"),
        ("a.md", "# Version 1.2\n", "2"),
    ],
)
def test_a_symbol_to_edit_is_named_in_full(engine, name, text, symbol):
    engine.put(name, text)

    assert engine.refusal(name, symbol=symbol, new="").code == "no_match"


@pytest.mark.parametrize("symbol", ["a/0/b.c", "a[0].b.c", "b.c"])
def test_a_key_path_takes_any_separator(engine, symbol):
    engine.put("a.json", '{"a": [{"b.c": 1}]}')

    engine.edit("a.json", symbol=symbol, new='"d": 2')

    assert engine.text("a.json") == '{"a": [{"d": 2}]}'


def test_two_line_numbers_are_not_taken_for_a_range(engine):
    engine.put("f", "a\nb\nc\n")

    assert engine.refusal("f", lines="1,3", new="").code == "bad_lines"
