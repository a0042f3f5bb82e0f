import copy

import pytest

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
            packed = {"turn": data["turn"], "step": data["step"], "dt": [0, 0], "texts": [*"abc"]}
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
