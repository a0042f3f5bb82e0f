import copy

import pytest

from aura.daemon.hosts.dsh.migration import FAULTS_MAX
from aura.daemon.hosts.findings import FINDINGS_MAX
from tests.logs import START_MS, Dsh, Reading, conversation, framed, line, text


def edited(kind, change):
    """Return the usual conversation with its last event of a type changed, and that line."""
    log = conversation(Dsh())
    index = max(i for i, record in enumerate(log.records) if record["type"] == kind)
    change(log.records[index])
    return Reading(log.compressed()), index + 1


def compacted(shadowed=None):
    log = conversation(Dsh())
    seqs = [record["seq"] for record in log.records if "surfaceOp" in record]
    own = {"compactionId": "c", "turn": None}
    span = {"shadowedRange": {"start": seqs[0], "end": seqs[-1]}, "shadowedSeqs": shadowed or seqs}
    log.add("compaction/start", own)
    log.add("compaction/summary", {**own, **span, "summary": [text("In short")]})
    checkpoint = log.message(
        "user", [text("In short")], kind="compact-checkpoint", compactionId="c"
    )
    replace = {"op": "replace", "startSeq": seqs[0], "endSeq": seqs[-1]}
    log.add("user/message", checkpoint, surfaceOp=replace, sourceEventSeqs=[[0, seqs[-1]]])
    return log.add("compaction/end", own)


def as_format(log, version):
    """Spell a log as an older DSH did, with the chunk events that shift every `seq` before 2."""
    old = Dsh()
    old.records[0] = {**log.records[0], "version": version}
    if version < 2:
        del old.records[0]["isSeeded"]
    for record in copy.deepcopy(log.records[1:]):
        kind, data = record["type"], record["data"]
        if kind == "assistant/message" and version < 2:
            packed = {"turn": data["turn"], "step": data["step"], "index": 0}
            packed |= {"dt": [0, 0], "texts": [*"abc"]}
            record["sourceEventSeqs"] = [old.seq + 1, old.seq + 2, old.seq + 3]
            old.records.append(
                {"type": "text-chunks", "seq0": old.seq + 1, "time0": 1, "data": packed}
            )
            old.seq += 3
            del data["stream"]
        if kind == "tool/result":
            message = data["message"]
            inner = {name: message.pop(name) for name in ("toolCallId", "content", "isError")}
            message.update(role="user", content=[{"type": "tool-result", **inner}])
            record["sourceEventSeqs"] = [old.seq]
        old.seq += 1
        old.records.append({**record, "seq": old.seq})
    return old


@pytest.mark.parametrize(
    ("kind", "change", "code"),
    [
        ("session", lambda r: r.update(extra=1), "bad_header"),
        ("turn/start", lambda r: r["data"].update(turn=2), "bad_turn"),
        ("step/start", lambda r: r["data"].update(step=9), "bad_step"),
        ("step/end", lambda r: r.update(seq=99), "bad_seq"),
        ("step/end", lambda r: r.update(note="x"), "bad_event"),
        ("step/end", lambda r: r.update(surfaceOp="append"), "bad_surface"),
        ("tool/call", lambda r: r["data"].update(arguments="{}"), "bad_call"),
        ("tool/call", lambda r: r["data"].update(turn=5), "outside_step"),
        ("tool/result", lambda r: r["data"].update(error={}), "bad_message"),
        ("tool/result", lambda r: r.update(sourceEventSeqs=[1, 1]), "bad_source_seqs"),
        ("user/message", lambda r: r["data"].update(role="assistant"), "bad_message"),
        ("user/message", lambda r: r.update(type="vendor/own"), "unknown_event"),
    ],
)
def test_what_dsh_refuses_is_found_on_its_line(kind, change, code):
    read, number = edited(kind, change)

    assert read.findings[0] == (number, code)
    assert (read.report.verdict, read.report.host_loads) == ("corrupt", False)


@pytest.mark.parametrize(
    ("kind", "data", "code"),
    [
        ("request/context", {}, "outside_turn"),
        ("llm/retry-started", {"retryId": "r", "retry": 1}, "bad_retry"),
        ("command/done", {"commandId": "c"}, "bad_command"),
        ("session/title", {"messageSeqs": [0], "source": {"kind": "model"}}, "bad_title"),
        (
            "session/title-llm-request",
            {"messageSeqs": [1], "messages": [{"role": "user"}]},
            "bad_title",
        ),
        ("session/end-seed", {"inherited": True}, "bad_seed"),
        ("compaction/end", {"compactionId": "c", "turn": None}, "bad_compaction"),
        ("subagent/catalog", {"version": 9}, "bad_catalog"),
    ],
)
def test_an_event_without_its_counterpart_is_refused(kind, data, code):
    log = conversation(Dsh()).add(kind, data)

    assert Reading(log).findings == [(len(log.records), code)]


def test_an_ignorable_unknown_event_is_valid_and_kept():
    read = Reading(conversation(Dsh()).add("plugin:a/b", {"n": 1}, ignorable=True))

    assert (read.report.verdict, read.report.host_loads) == ("valid", True)
    assert read.texts("other") == ['{"n":1}']


def test_a_compaction_must_name_the_span_it_replaces_and_repeats_nothing():
    read = Reading(compacted())

    assert (read.findings, read.texts("compaction"), read.texts("context")) == (
        [],
        ["In short"],
        [],
    )
    assert [code for _, code in Reading(compacted([1])).findings] == ["bad_compaction"]


def test_dsh_forgives_damage_only_where_a_crash_leaves_it():
    log = conversation(Dsh())
    *early, last = log.frames()
    bad = b"{oops\n"

    def loads(data):
        return Reading(data).report.host_loads

    assert loads(log.compressed()[:-5]) and loads(bytes(log)[:-5]) and loads(bytes(log) + bad)
    assert not loads(b"".join([*early, bad, last]))
    assert not loads(log.compressed() + framed(bad))
    assert not loads(log.compressed() + b"junk")
    assert not loads(log.compressed()[:-1] + b"?")
    assert not loads(framed(bytes(log)))


@pytest.mark.parametrize("version", [0, 1, 2, 3])
def test_a_migrated_log_gives_the_same_entries_under_the_same_keys(version):
    log = Dsh().add("plan/mode", {"active": True})
    conversation(log).records.insert(3, log.records.pop(4))  # Old logs prompt inside the step.
    log.records[3]["seq"], log.records[4]["seq"] = 2, 3

    read = Reading(as_format(log, version).compressed())

    assert (read.findings, read.report.host_loads) == ([], True)
    assert read.all == Reading(log).all


def old_log(version, kind="session", change=lambda record: None):
    """Return a sound old log with its last row of a type changed, and that row's line."""
    log = Dsh()
    conversation(log).records.insert(2, log.records.pop(3))
    old = as_format(log, version)
    index = max(i for i, record in enumerate(old.records) if record["type"] == kind)
    change(old.records[index])
    return old, index + 1


def setting(path, value):
    def change(record):
        *parents, name = (int(key) if key.isdigit() else key for key in path.split("."))
        for key in parents:
            record = record[key]
        record[name] = value

    return change


@pytest.mark.parametrize(
    ("versions", "kind", "path", "value", "code", "said"),
    [
        (
            "012",
            "assistant/message",
            "data.usage.inputTokens",
            -1,
            "bad_field",
            "inputTokens` must",
        ),
        (
            "012",
            "user/message",
            "data.content.0",
            {"type": "text"},
            "bad_field",
            "[0].text` is mis",
        ),
        ("012", "turn/end", "data.reason", {"kind": "error"}, "bad_field", "reason.error` is miss"),
        ("012", "step/end", "data.note", 1, "not_migratable", "`data.note` is not a field"),
        ("012", "user/message", "data.source.kind", "own", "not_migratable", 'be "user" or'),
        ("01", "text-chunks", "data.texts.1", None, "bad_field", "texts[1]` must be a string"),
        ("01", "assistant/message", "sourceEventSeqs.0", 1, "bad_source_seqs", "reply's chunks"),
        ("12", "turn/start", "data.trigger", {"kind": "message"}, "not_migratable", "trigger"),
        ("123", "user/message", "type", "steering/message", "not_migratable", "has no event"),
        ("3", "user/message", "data.content.0.type", 7, "bad_field", "type` must be a string"),
        ("3", "user/message", "data.source.kind", "plugin", "bad_field", "plugin` is missing"),
    ],
)
def test_a_field_that_stops_a_migration_is_named(versions, kind, path, value, code, said):
    for version in map(int, versions):
        log, number = old_log(version, kind, setting(path, value))

        read = Reading(log.compressed())

        assert (read.findings, read.report.host_loads) == ([(number, code)], False)
        assert said in read.report.findings[0].message
        assert read.outcomes() == [("bash", "ok", 0), ("bash", "failed", 3)]


@pytest.mark.parametrize(
    ("versions", "kind", "path", "value"),
    [
        ("0", "turn/start", "data.trigger", {"kind": "message"}),
        ("0", "turn/end", "data.reason", {"kind": "disposed"}),
        ("0", "turn/end", "data.reason", {"kind": "error", "step": 3, "message": "No key"}),
        ("0123", "turn/end", "data.reason", {"kind": "own", "more": 1}),
        ("0123", "tool/result", "data.meta", [{"any": None}]),
        ("01", "assistant/message", "sourceEventSeqs", []),
        ("3", "step/end", "data.note", 1),
    ],
)
def test_what_a_migration_accepts_is_valid(versions, kind, path, value):
    for version in map(int, versions):
        read = Reading(old_log(version, kind, setting(path, value))[0].compressed())

        assert (read.findings, read.report.host_loads) == ([], True)


@pytest.mark.parametrize(("version", "loads"), [(0, False), (1, False), (2, True), (3, True)])
def test_formats_2_and_3_drop_a_last_row_with_a_bad_envelope(version, loads):
    log, number = old_log(version, "turn/end", setting("note", 1))

    read = Reading(log.compressed())

    assert (read.findings, read.report.host_loads) == ([(number, "bad_event")], loads)


@pytest.mark.parametrize("version", [0, 1, 2, 3])
def test_a_migration_closes_a_turn_that_a_queued_prompt_interrupted(version):
    log, _ = old_log(version)
    queued = [log.message("user", [text("Go on")], kind="user")]
    splice = {"target": "next-turn", "start": 0, "inserted": queued}
    log.records[-1].update(type="agent/inbox/spliced", data=splice)
    log.add("turn/start", {"turn": 2})

    assert Reading(log).findings == []
    splice["target"] = "next-step"
    assert Reading(log).findings == [(len(log.records), "bad_turn")]


def test_a_fault_in_every_row_of_an_old_log_does_not_end_the_reading():
    log, _ = old_log(2)
    for _ in range(FINDINGS_MAX):
        log.add("plan/mode", {"active": "yes"})
    log.records.append({**log.records[1], "seq": log.seq + 1, "data": {"turn": 2}})
    log.seq += 1

    read = Reading(log.context("Still read", "user"))

    assert (read.texts("prompt")[-1], len(read.findings)) == ("Still read", FAULTS_MAX)


def test_dsh_opens_a_reply_without_its_stream():
    read, number = edited("assistant/message", lambda record: record["data"].pop("stream"))

    assert (read.findings, read.report.host_loads) == ([(number, "missing_stream")], True)


def test_an_old_log_that_left_a_call_unanswered_is_only_warned_about():
    log = Dsh().prompt("Go")
    log.start_tool("bash", {})
    log.in_step("step/end")

    assert Reading(log).report.verdict == "corrupt"
    report = Reading(as_format(log, 3)).report
    assert (report.verdict, report.host_loads) == ("warnings", False)


def test_a_fork_of_a_fork_skips_all_that_it_copied():
    log = Dsh(isSeeded=True, parentSession="p")
    for said in ("The grandparent's", "The parent's"):
        log.prompt(said).bash("ls", "a").reply("ok").add("session/end-seed", {"inherited": True})
    log.records[0]["createdAt"] = log.now_ms

    read = Reading(log.prompt("Its own"))

    assert (read.findings, read.texts("prompt"), read.report.tool_calls) == ([], ["Its own"], 0)


@pytest.mark.parametrize(
    ("tool", "output", "error", "outcome"),
    [
        ("bash", "[exit code: 1]\nwas only printed", None, ("ok", 0)),
        ("bash", "x\n[killed by signal: SIGKILL]", None, ("failed", None)),
        ("bash", "x\n[Command finished with exit code 2]", None, ("failed", 2)),
        ("read", "a file that ends\n[exit code: 1]", None, ("ok", None)),
        ("read", "Error", "FS_NOT_FOUND", ("failed", None)),
        ("bash", "interrupted", "TOOL_OUTCOME_UNKNOWN", ("unknown", None)),
    ],
)
def test_a_result_has_its_true_outcome(tool, output, error, outcome):
    assert Reading(Dsh().prompt("Go").tool(tool, {}, output, error)).outcomes() == [
        (tool, *outcome)
    ]


def test_a_background_job_settles_its_call():
    log = Dsh().prompt("Go").tool("bash", {}, "started background job j")
    job = {"toolCall": {"callId": "call_1"}, "status": "completed", "detail": "exit code: 5"}

    read = Reading(log.add("job/settled", job))

    assert read.outcomes() == [("bash", "running", None), ("bash", "failed", 5)]


def test_sessions_that_share_an_id_share_no_key():
    one, two = (Reading(conversation(Dsh(createdAt=START_MS + n))).all for n in (0, 1))

    assert {entry.key for entry in one}.isdisjoint(entry.key for entry in two)


def test_a_header_alone_is_a_valid_log():
    assert Reading(framed(line(Dsh().records[0]))).report.host_loads
