import pytest

from aura.daemon.features.sessions.folding import duration
from aura.daemon.features.sessions.replay import replay
from aura.daemon.features.sessions.summaries import summarise
from aura.daemon.features.sessions.timeline import COLUMNS, MODEL, timeline
from tests.logs import BUILDERS, Claude, conversation, text


@pytest.fixture
def folded(tmp_path):
    return lambda log: replay(log.save(tmp_path / "log.jsonl")).sessions[0][1]


@pytest.mark.parametrize("builder", BUILDERS.values(), ids=BUILDERS)
def test_a_turn_folds_to_a_row_for_each_tool_and_keeps_its_answer_open(folded, builder):
    log = conversation(builder()).prompt("Again")
    for code in (1, 2, 2, 0):
        log.bash("make", "output", code)

    first, second = folded(log)

    (row,) = second.rows.values()
    assert row.outcomes() == [("ok", 1), ("failed", 3)]
    assert row.reasons() == [("exit 2: output", 2), ("exit 1: output", 1)]
    assert [answer.body.text for answer in first.answers] == ["The total is rounded **twice**."]
    assert (len(first.steps), len(second.steps)) == (2, 4)


def test_a_remark_folds_with_its_step_but_a_long_reply_stays_open(folded):
    log = Claude().prompt("Go").bash("a", "", said="Looking.").bash("b", "", said="Found. " * 80)

    (turn,) = folded(log)

    assert [answer.body.text[:6] for answer in turn.answers] == ["Found."]


def test_a_plan_is_quoted_and_only_a_result_is_reported(folded):
    log = (
        Claude()
        .prompt("Go")
        .bash("pytest", "FAILED test_a\n1 s", 1, thought="I will fix it now. Then")
    )
    call = {"type": "tool_use", "id": "x", "name": "Edit", "input": {"file_path": "/a/cart.py"}}
    log.bash("pytest", "..\n2 passed").assistant(text("Now I deploy it."), call)

    (turn,) = folded(log)

    assert [tuple(summarise(step, ["en"])["en"]) for step in turn.steps] == [
        ("Run pytest", "Thought: “I will fix it now.” It failed: exit 1, “FAILED test_a”"),
        ("Run pytest", "It returned “2 passed”"),
        ("Edit cart.py", "Said: “Now I deploy it.” No outcome is recorded."),
    ]
    assert summarise(turn.steps[2], ["zh-CN"])["zh-CN"].title == "修改 cart.py"


def test_the_timeline_leaves_out_the_wait_for_a_prompt_and_marks_each_failure(folded):
    log = conversation(Claude())
    log.now_ms += 300_000

    turns = folded(conversation(log))
    drawn = timeline(turns)

    assert drawn.spent_ms == {MODEL: 9000, "Bash": 6000} and len(drawn.columns) == COLUMNS
    failures = [item.id for turn in turns for item in turn.failures]
    assert [column.at for column in drawn.columns if column.failures] == failures


def test_durations_read_shortly():
    shown = [duration(ms) for ms in (97, 8400, 65_000, 7_380_000, 93_600_000)]

    assert shown == ["97ms", "8.4s", "1m5s", "2h3m", "1d2h"]
