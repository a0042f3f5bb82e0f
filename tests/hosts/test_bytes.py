"""How bytes become records, for every host: framing, damage, limits and following."""

import io
import json

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from aura.daemon.features.sessions.recording import seal
from aura.daemon.features.sessions.validation import validate
from aura.daemon.hosts import lines, zstd_stream
from aura.daemon.hosts.log import Log
from aura.schema.capture import CaptureSettings
from tests.logs import BUILDERS, Claude, Dsh, Reading, conversation, framed, line

every_host = pytest.mark.parametrize("builder", BUILDERS.values(), ids=BUILDERS)
SAMPLES = [bytes(conversation(build())) for build in BUILDERS.values()]
SAMPLES += [conversation(Dsh()).compressed(), framed(SAMPLES[1])]
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("type"), inner),
    max_leaves=4,
)


def flat(batches):
    return [entry for batch in batches for entry in batch]


@every_host
def test_each_host_gives_the_same_conversation(builder):
    read = Reading(conversation(builder()))

    assert read.findings == []
    assert read.texts("prompt") == ["Why does checkout fail? 结账失败"]
    assert read.of("prompt")[0].facts.typed
    assert [outcome[1:] for outcome in read.outcomes()] == [("ok", 0), ("failed", 3)]
    assert read.texts("reply") == ["The total is rounded **twice**."]
    assert (read.report.tool_calls, read.report.failed_calls) == (2, 1)
    assert len({entry.key for entry in read.all}) == len(read.all)


@every_host
@pytest.mark.parametrize(
    "change",
    [
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: b"\n" + data.replace(b"\n", b"\n \n"),
        lambda data: data.rstrip(),
    ],
    ids=["bom", "crlf", "blank-lines", "no-final-newline"],
)
def test_an_editors_changes_make_no_difference(builder, change):
    data = bytes(conversation(builder()))

    read = Reading(change(data))

    assert read.all == Reading(data).all
    assert read.report.verdict == "valid"


@given(st.sampled_from(SAMPLES), st.lists(st.integers(1, 700), min_size=1, max_size=8))
def test_the_size_of_the_pieces_makes_no_difference(data, sizes):
    log, stream, entries = Log(), io.BytesIO(data), []
    while stream.tell() < len(data):
        for size in sizes:
            entries += flat(log.feed(stream.read(size)))

    assert log.offset == len(data)
    assert entries + flat(log.finish()) == Reading(data).all


@given(data=st.sampled_from(SAMPLES), share=st.floats(0, 1))
def test_following_resumes_from_any_point_without_loss_or_repeat(tmp_path, data, share):
    path = tmp_path / "log.jsonl"
    path.write_bytes(data[: int(len(data) * share)])
    first = Log(path)
    before = flat(first.poll())
    path.write_bytes(data)

    second = Log(path)
    flat(second.feed(path.read_bytes()[: first.offset]))
    resumed = flat(second.poll())

    assert before + resumed == Reading(data, path).all
    assert flat(first.poll()) == resumed


def test_a_torn_frame_waits_and_may_be_written_anew(tmp_path):
    *whole, last = conversation(Dsh()).frames()
    path = tmp_path / "session.v4.jsonl.zstd"
    path.write_bytes(framed(*whole[:-1]) + framed(b"abandoned " * 30)[:-6])
    log = Log(path)
    entries = flat(log.poll())
    assert log.offset == len(framed(*whole[:-1]))

    path.write_bytes(framed(*whole, last))

    assert entries + flat(log.poll()) == Reading(path.read_bytes()).all


@given(st.sampled_from(SAMPLES[:4]), st.data())
def test_a_value_of_any_type_in_any_field_is_survived(sample, data):
    records = [json.loads(text) for text in sample.splitlines()]
    for _ in range(4):
        holder = data.draw(st.sampled_from(records))
        key = data.draw(st.sampled_from(list(holder)))
        while type(holder[key]) in (dict, list) and holder[key] and data.draw(st.integers(0, 4)):
            holder = holder[key]
            keys = list(holder) if type(holder) is dict else range(len(holder))
            key = data.draw(st.sampled_from(keys))
        holder[key] = data.draw(JSON)
    edited = b"".join(map(line, records))

    read = Reading(edited)

    assert validate(io.BytesIO(edited), None) == read.report
    assert len(seal(read.all, CaptureSettings()).drafts) == len(read.all)


@given(st.sampled_from(SAMPLES), st.floats(0, 1), st.binary(max_size=6), st.integers(0, 40))
def test_damage_anywhere_keeps_what_came_before_it(data, share, inserted, removed):
    at = int(len(data) * share)
    before = flat(Log().feed(data[:at]))

    read = Reading(data[:at] + inserted + data[at + removed :])

    assert read.all[: len(before)] == before


@pytest.mark.parametrize(
    ("damage", "code", "is_saved"),
    [
        (lambda row: row[:40] + b"\n", "invalid_json", False),
        (lambda row: b"[1]\n", "not_an_object", False),
        (lambda row: row.replace(b"second", b"second\xff"), "invalid_utf8", True),
        (lambda row: row.replace(b"second", rb"second\ud83d"), "lone_surrogate", True),
        (lambda row: b"\0\0\0" + row, "nul_bytes", True),
        (lambda row: row.rstrip() + b'{"type":"mode"}\n', "fused_records", True),
        (lambda row: b'{"a":' * 50_000 + b"\n", "too_deep", False),
    ],
)
def test_a_bad_line_is_named_and_hides_no_other(damage, code, is_saved):
    rows = bytes(Claude().prompt("first").prompt("second").prompt("third")).splitlines(True)

    read = Reading(rows[0] + damage(rows[1]) + rows[2] + b"oops\n")

    assert (2, code) in read.findings and read.findings[-1] == (4, "invalid_json")
    kept = [text.rstrip("\ufffd") for text in read.texts("prompt")]
    assert kept == (["first", "second", "third"] if is_saved else ["first", "third"])


def test_a_15_mb_line_is_read_and_keeps_its_head_tail_size_and_hash():
    from blake3 import blake3

    output = "head " + "x" * 15_000_000 + " tail"

    (result,) = Reading(Claude().tool("Read", {}, output)).of("tool_result")

    assert result.body.text.startswith("head x") and result.body.text.endswith("x tail")
    assert len(result.body.text) < 300_000
    assert (result.body.cut.size, result.body.cut.blake3) == (
        len(output),
        blake3(output.encode()).hexdigest(),
    )


def test_a_secret_that_lies_across_the_cut_is_masked_whole():
    secret = "ghp_" + "A1b2" * 9
    output = "x" * (131_072 - 20) + f" {secret} " + "y" * 200_000

    assert "ghp_A1b2" not in Reading(Claude().tool("Read", {}, output)).texts("tool_result")[0]


def test_a_line_over_the_limit_is_skipped_and_the_next_is_read(monkeypatch):
    monkeypatch.setattr(lines, "LINE_BYTES_MAX", 1 << 20)

    read = Reading(Claude().prompt("first").prompt("x" * (2 << 20)).prompt("last"))

    assert (2, "line_too_long") in read.findings
    assert read.texts("prompt") == ["first", "last"]


@pytest.mark.parametrize("filler", [b"x", b"\n"])
def test_a_compression_bomb_is_refused_before_it_has_expanded(filler):
    compressor = zstandard.ZstdCompressor().compressobj()
    bomb = compressor.compress(bytes(Claude().prompt("hello")))
    bomb += (
        b"".join(compressor.compress(filler * (1 << 24)) for _ in range(64)) + compressor.flush()
    )
    log = Log()

    flat(log.read(io.BytesIO(bomb)))

    assert [found.code for found in log.findings.in_order()] == ["expands_too_much"]
    assert log.plain_bytes <= zstd_stream.EXPANDED_BYTES_FREE


@pytest.mark.parametrize(
    ("data", "verdict"),
    [(b"", "valid"), (b'{"name":"a"}\n' * 3000, "warnings"), (b"plain words\n", "corrupt")],
    ids=["empty", "other-json", "text"],
)
def test_a_file_that_is_no_log_has_no_host(data, verdict):
    report = Reading(data).report

    assert (report.host, report.verdict) == (None, verdict)


@pytest.mark.parametrize(
    "damage",
    [lambda data: data, lambda data: data[:-9], lambda data: data[:-500] + b"?" + data[-499:]],
    ids=["whole", "torn", "damaged"],
)
def test_a_second_process_decompresses_to_the_same_reading(tmp_path, damage):
    built, path = Dsh(), tmp_path / "log.jsonl.zstd"
    for _ in range(20):
        conversation(built)
    path.write_bytes(damage(built.compressed()))
    log, alone = Log(path), Reading(path.read_bytes(), path)

    with path.open("rb") as stream:
        assert flat(log.read_apart(stream)) == alone.all

    assert log.findings.in_order() == alone.report.findings


@every_host
def test_no_depth_of_nesting_crashes_a_reader(builder):
    log = conversation(builder())
    data, marker = bytes(log), b'"type":"text"'
    for depth in range(850, 1010, 3):
        deep = b'"deep":' + b"[" * depth + b"]" * depth
        edited = data.replace(marker, deep).replace(b'"name":', deep + b',"name":')

        read = Reading(edited)

        assert len(seal(read.all, CaptureSettings()).drafts) == len(read.all) > 0
