"""Logs that the real hosts and other projects wrote."""

import csv

import pytest

from aura.daemon.features.sessions.markdown import as_markdown
from aura.daemon.features.sessions.replay import replay
from aura.daemon.features.sessions.transcript import replay_html
from aura.daemon.hosts.discovery import logs_in
from tests.driver import shared
from tests.logs import Reading


def read(path):
    return Reading(path.read_bytes(), path)


def listed(relative):
    path = shared(f"logs/{relative}")
    with path.open(encoding="utf-8") as table:
        return [
            (path.parent / next(iter(r.values())), r) for r in csv.DictReader(table, delimiter="\t")
        ]


def test_host_loads_agrees_with_dshs_own_loader():
    expected = {
        path: row["dsh_loads_it"] == "yes" for path, row in listed("dsh/edited/VERDICTS.tsv")
    }
    expected |= {p: row["dsh_0.2.1_reader"] == "ok" for p, row in listed("dsh/recorded/INDEX.tsv")}

    assert {path: read(path).report.host_loads for path in expected} == expected


def test_no_real_log_is_corrupt_and_no_two_entries_share_a_key():
    folders = ("dsh/recorded", "dsh/public", "codex/recorded", "claude-code/recorded")
    paths = logs_in(shared(f"logs/{folder}") for folder in folders)
    for host in ("codex", "claude-code"):
        paths += [p for p, row in listed(f"{host}/public/INDEX.tsv") if "real" in row["kind"]]

    for path in paths:
        reading = read(path)
        assert reading.report.verdict != "corrupt", path
        assert len({entry.key for entry in reading.all}) == len(reading.all), path


@pytest.mark.parametrize(
    ("name", "findings", "entries"),
    [
        ("claude-lone-surrogate.jsonl", [(3, "lone_surrogate")], 3),
        ("claude-huge-line.jsonl", [], 4),
        ("claude-absent-content.jsonl", [], 4),
        ("claude-uuid-cycle.jsonl", [(4, "conflicting_duplicate")], 4),
        ("claude-missing-parent.jsonl", [(3, "missing_parent")], 4),
        ("claude-torn-tail.jsonl", [(3, "incomplete_tail")], 2),
        ("codex-non-object-lines.jsonl", [(n, "not_an_object") for n in (2, 3, 4)], 1),
        ("codex-unicode-separators.jsonl", [], 1),
        ("codex-list-output.jsonl", [], 2),
        ("codex-call-without-output.jsonl", [(2, "call_without_result")], 3),
        ("codex-items-only.jsonl", [], 4),
        ("codex-compressed.jsonl.zst", [], 1),
    ],
)
def test_each_oddity_has_its_outcome(name, findings, entries):
    reading = read(shared(f"logs/oddities/{name}"))

    assert (reading.findings, len(reading.entries)) == (findings, entries)


def test_codex_generations_agree_on_the_same_scripted_work():
    (old,) = shared("logs/codex/recorded/legacy-0.130.0").glob("*d7e0*")
    (new,) = shared("logs/codex/recorded/sessions").rglob("*129e*")

    for kind in ("prompt", "reply", "reasoning"):
        assert read(old).texts(kind) == read(new).texts(kind)
    assert [o[:2] for o in read(old).outcomes()] == [o[:2] for o in read(new).outcomes()]


def test_every_sample_log_can_be_replayed():
    folders = ("claude-code", "codex", "oddities", "dsh/recorded")
    paths = logs_in(shared(f"logs/{folder}") for folder in folders)

    for path in (path for path in paths if path.name not in ("hooks.jsonl", "mcp.jsonl")):
        played = replay(path)
        session, report = played.sessions[0][0], read(path).report
        assert b"".join(replay_html(played)).count(b'class="turn"') == sum(
            len(turns) for _, turns in played.sessions
        )
        assert as_markdown(played).startswith("# ")
        if len(played.sessions) == 1:
            assert (session.calls, session.failures) == (report.tool_calls, report.failed_calls), (
                path
            )
