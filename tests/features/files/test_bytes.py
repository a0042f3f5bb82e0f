"""The promise: bytes outside an edit never change."""

import os
import random
import stat

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from aura.daemon.features.files.byte_patches import Change, inverted, narrowed, patched, spliced
from aura.daemon.features.files.edit_plans import plan_undo
from aura.daemon.features.files.line_matching import gaps
from aura.daemon.features.files.text import Document, flattened
from aura.schema.errors import Refused

# Each has characters whose second byte is ASCII, a newline or a backslash, where it can.
ALPHABETS = {
    "utf-8": "é中😀\u2028\x0c",
    "utf-16-le": "é上😀\u0a0d",
    "utf-16-be": "é上😀\u0d0a",
    "gb18030": "中文丂😀",
    "gbk": "中文丂乗",
    "shift_jis": "表ソあｱ",
    "euc_kr": "한글漢",
    "big5": "功蓋許中",
    "cp1252": "é€“ß",
}
PROSE = {
    "gbk": "这个函数读取配置文件，并返回一个字典。",
    "gb18030": "这个函数读取配置文件，并返回一个字典😀。",
    "shift_jis": "この関数は設定ファイルを読み込み、辞書を返します。",
    "cp932": "①この関数は設定ファイルを読み込み～辞書を返します。",
    "euc_kr": "이 함수는 설정 파일을 읽고 사전을 반환합니다.",
    "big5": "這個函式讀取設定檔，並傳回一個字典。",
    "cp1252": "Die Größe der Änderung wird für Müller geprüft.",
    "utf-16-le": "No byte order mark, é",
    "utf-16-be": "No byte order mark, é",
}


@st.composite
def files(draw):
    """An encoding, a byte order mark, lines with their endings, and more such lines to insert."""
    encoding = draw(st.sampled_from(sorted(ALPHABETS)))
    marked = encoding.startswith(("utf", "gb18030")) and draw(st.booleans())
    line = st.text(ALPHABETS[encoding] + "ab \t\\", min_size=1, max_size=6)
    endings = draw(st.sampled_from([["\n"], ["\r\n"], ["\r"], ["\n", "\r\n", "\r"]]))
    rows = draw(st.lists(st.tuples(line, st.sampled_from(endings)), min_size=1, max_size=8))
    if draw(st.booleans()):
        rows[-1] = (rows[-1][0], "")
    return encoding, "\ufeff" * marked, rows, draw(st.lists(line, min_size=1, max_size=3))


def encode(encoding, mark, rows):
    return (mark + "".join(text + ending for text, ending in rows)).encode(encoding)


@settings(max_examples=600)
@given(files(), st.data())
def test_any_splice_keeps_the_bytes_around_it_and_can_be_inverted(file, data):
    encoding, mark, rows, inserted = file
    raw = encode(encoding, mark, rows)
    units = [unit for text, ending in rows for unit in (*text, ending) if unit]
    cuts = data.draw(st.lists(st.integers(0, len(units)), min_size=2, max_size=2).map(sorted))
    document, new = Document("f", raw, encoding), "\n".join(inserted)

    changes = list(narrowed(document.text.chars, Change(*cuts, new)))
    patches, after = spliced(document, changes)

    head, tail = mark + "".join(units[: cuts[0]]), "".join(units[cuts[1] :])
    assert after.raw.startswith(head.encode(encoding))
    assert after.raw.endswith(tail.encode(encoding))
    assert flattened(after.raw.decode(encoding)) == flattened(head) + new + flattened(tail)
    assert document.endings() in ("mixed", "no") or after.endings() in (document.endings(), "no")
    assert patched(after.raw, inverted(patches)) == raw


@settings(max_examples=150)
@given(files(), st.sampled_from(["old", "lines", "handle", "write"]), st.integers(0, 7))
def test_each_way_of_changing_one_line_changes_only_its_bytes_on_disk(engine, file, way, pick):
    encoding, mark, rows, inserted = file
    rows = [(f"<{number}>{text}", ending) for number, (text, ending) in enumerate(rows)]
    index, new = pick % len(rows), inserted[0]
    engine.put("f", raw := encode(encoding, mark, rows))
    read = engine.read("f", lines=str(index + 1), encoding=encoding)
    addresses = {"old": rows[index][0], "lines": str(index + 1), "handle": read.excerpts[0].handle}
    rows[index] = (new, rows[index][1])

    if way == "write":
        text = flattened(encode("utf-8", "", rows).decode())
        engine.write("f", text, version=read.version, encoding=encoding)
    else:
        engine.edit("f", new=new, encoding=encoding, **{way: addresses[way]})

    assert engine.raw("f") == encode(encoding, mark, rows)
    engine.apply(plan_undo(engine.boundary, engine.journal.records(str(engine.edits), "pending")))
    assert engine.raw("f") == raw


@given(st.integers(0, 2**32), st.sampled_from([5, 400, 3000]))
@example(1, 3000)
def test_the_gaps_turn_the_old_lines_into_the_new(seed, size):
    rng = random.Random(seed)
    old = [str(rng.randrange(size)) for _ in range(size)]
    new = list(old)
    for _ in range(rng.randrange(12)):
        at = rng.randrange(size)
        new[at : at + rng.randrange(3)] = ["new"] * rng.randrange(3)

    found = gaps(old, new)

    for gap in reversed(found):
        old[gap.old_start : gap.old_end] = new[gap.new_start : gap.new_end]
    assert old == new
    assert sum(gap.old_end - gap.old_start for gap in found) < 60


@pytest.mark.parametrize("encoding", PROSE)
def test_the_encoding_is_detected_from_one_comment_in_much_code(engine, encoding):
    text = f"# {PROSE[encoding]}\r\nlimit = 1\r\n" + "def load(path):\r\n    pass\r\n" * 50
    engine.put("f.py", text.encode(encoding))

    edited = engine.edit("f.py", old="limit = 1", new=f"limit = 2\n# {PROSE[encoding]}")

    expected = text.replace("limit = 1", f"limit = 2\r\n# {PROSE[encoding]}")
    assert engine.raw("f.py") == expected.encode(encoding)
    assert edited.encoding == encoding


@pytest.mark.parametrize("raw", ["x = 'Привет, мир'".encode("cp1251"), "x = '中文'".encode("big5")])
def test_a_doubtful_encoding_is_refused_until_it_is_given(engine, raw):
    engine.put("f", raw)

    assert engine.refusal("f", old="x", new="y").code == "encoding_ambiguous"

    engine.edit("f", old="x", new="y", encoding="Windows-1251")
    assert engine.raw("f") == b"y" + raw[1:]


@pytest.mark.parametrize(
    ("raw", "fields", "code"),
    [
        (f"x {PROSE['gbk']}".encode("gbk"), {"new": "😀"}, "encoding_unrepresentable"),
        (b"x", {"new": "¥", "encoding": "shift_jis"}, "encoding_unrepresentable"),
        (b"x\xe9", {"new": "y", "encoding": "utf-8"}, "encoding_mismatch"),
        (b"\xef\xbb\xbfx", {"new": "y", "encoding": "gbk"}, "encoding_mismatch"),
        (b"x", {"new": "y", "encoding": "base64"}, "encoding_unsupported"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDRx\0\0", {"new": "y"}, "not_text"),
        (b"x", {"new": "a\0"}, "not_text"),
        (b"a\rx\nb", {"new": ""}, "line_endings_merge"),
    ],
)
def test_what_would_not_read_back_is_refused(engine, raw, fields, code):
    engine.put("f", raw)

    assert engine.refusal("f", old="x", **fields).code == code


def test_one_symbol_is_enough_to_tell_windows_1252(engine):
    engine.put("f", b"# \xa9 2020\nx")

    assert engine.edit("f", old="x", new="é").encoding == "cp1252"


def test_a_character_with_two_encodings_keeps_the_one_it_had(engine):
    unusual = b"\xfa\x5b"
    assert unusual.decode("cp932").encode("cp932") != unusual
    engine.put("f", unusual + b" one " + unusual + b"\n")

    engine.write("f", "∵ two ∵\n", overwrite=True, encoding="cp932")

    assert engine.raw("f") == unusual + b" two " + unusual + b"\n"


def test_lines_that_a_replacement_repeats_keep_their_own_endings(engine):
    engine.put("f", "a\r\nb\nc\r\nd\n")

    engine.edit("f", old="a\nb\nc\nd", new="a\nnew\nb\nC\nd")

    assert engine.text("f") == "a\r\nnew\nb\nC\r\nd\n"


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"lines": "2", "new": "x\n"}, "a\r\nx"),
        ({"lines": "2", "new": ""}, "a"),
        ({"lines": "2", "new": "x\n", "position": "after"}, "a\r\nb\r\nx"),
        ({"lines": "2", "new": "x", "position": "before"}, "a\r\nx\r\nb"),
        ({"lines": "1", "new": "x", "position": "after"}, "a\r\nx\r\nb"),
        ({"lines": "1", "new": "x\ny", "eol": "lf"}, "x\ny\nb"),
        ({"old": "b", "new": "x\ny\rz", "eol": "preserve"}, "a\r\nx\ny\rz"),
    ],
)
def test_a_file_without_a_final_newline_stays_so(engine, fields, expected):
    engine.put("f", "a\r\nb")

    engine.edit("f", **fields)

    assert engine.text("f") == expected


@pytest.mark.skipif(os.name == "nt", reason="Windows has no modes, and links need privileges")
def test_the_mode_stays_and_a_link_is_written_through(engine):
    engine.put("run.sh", "echo a\n")
    (engine.top / "run.sh").chmod(0o751)
    (engine.top / "link").symlink_to("run.sh")

    engine.edit("link", old="a\n", new="b\n")

    assert (engine.top / "link").is_symlink()
    assert engine.text("run.sh") == "echo b\n"
    assert stat.S_IMODE((engine.top / "run.sh").stat().st_mode) == 0o751


def test_a_hard_link_and_a_read_only_file_are_refused(engine):
    engine.put("a", "x")
    engine.put("b", "x")
    os.link(engine.top / "a", engine.top / "other")
    (engine.top / "b").chmod(0o444)

    assert engine.refusal("a", old="x", new="y").code == "hard_link"
    assert engine.refusal("b", old="x", new="y").code == "read_only"


def test_a_new_file_is_written_as_given_in_the_encoding_named(engine):
    engine.write("a/b/new.txt", "é\r\nb", encoding="utf-16")

    assert engine.raw("a/b/new.txt") == "\ufeffé\r\nb".encode("utf-16-le")
    with pytest.raises(Refused, match="already exists"):
        engine.write("a/b/new.txt", "", create=True)
