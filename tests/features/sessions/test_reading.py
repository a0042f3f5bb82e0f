"""Reading a session in a browser while it grows, and when it is too long for one page."""

import random

import pytest
from playwright.sync_api import expect

from aura.daemon.features.sessions import replay
from aura.daemon.features.sessions.explaining import explaining_line
from aura.daemon.features.sessions.folding import fold, refold
from aura.daemon.features.sessions.parts import ENTRIES_PER_PART
from aura.schema.capture import ImportSession
from aura.schema.events import conversation_id
from aura.schema.hosts import HostStatus
from tests.busy import delayed
from tests.features.capture.transcripts import Transcript
from tests.features.sessions.test_summary_model import model  # noqa: F401
from tests.logs import Claude

PYTEST = (
    "===== test session starts =====\nE   assert 1 == 2\nFAILED a.py::test_a - assert\n1 failed"
)
TRACEBACK = 'Traceback (most recent call last):\n  File "a.py", line 1\n    fail()\nKeyError: 3'


def find_box(page):
    return page.get_by_placeholder("Find in this session")


def grown(busy, turns):
    log = busy.conversations[0]
    for number in range(turns):
        log.write(log.prompt(f"Question {number}") + log.command(f"needle {number}"))
    busy.aura.agent.call(HostStatus(look=True))
    return log, f"session?id={conversation_id(log.session)}"


def test_find_and_next_failure_cover_every_part_of_a_long_session(aura, browse, tmp_path):
    log = Claude("long").prompt("Begin").bash("make", "needle early")
    while len(log.records) < ENTRIES_PER_PART - 40:
        log.bash("true", "")
        if len(log.records) % 200 < 2:
            log.prompt("Carry on")
    for number in range(30):  # One of these has its call in one part and its result in the next.
        log.bash("make", f"fatal: broken {number}", 1)
    log.prompt("Go on").bash("make", "needle late")
    aura.agent.call(ImportSession(path=str(log.save(tmp_path / "log.jsonl"))))
    page = browse(aura, f"session?id={conversation_id('long')}")
    expect(page.locator(".pager")).to_contain_text("1 / 2")
    count, here = page.locator(".session-tools output"), page.locator(".here")

    find_box(page).fill("needle")
    expect(count).to_have_text("1 / 2")
    find_box(page).press("Enter")
    expect(here).to_contain_text("needle late")
    expect(page.locator(".pager")).to_contain_text("2 / 2")
    expect(count).to_have_text("2 / 2")

    for number in range(30):
        page.get_by_role("button", name="Next failure").click()
        expect(here.locator(".outcome")).to_have_text(f"exit 1: fatal: broken {number}")
    expect(count).to_have_text("30 / 30")


@pytest.mark.parametrize("reader", [False, True], ids=["person", "reader"])
def test_find_keeps_its_place_through_new_entries_and_a_reload(busy, reader):
    log, route = grown(busy, 12)
    page = busy.open(route, reader=reader)
    count = page.locator(".session-tools output")
    find_box(page).fill("needle")
    expect(count).to_have_text("1 / 12")
    find_box(page).press("Enter")
    expect(count).to_have_text("2 / 12")

    log.ran("needle new")
    busy.stir(page)
    expect(count).to_have_text("2 / 13")
    find_box(page).press("Enter")
    expect(page.locator(".here")).to_contain_text("needle 2")

    page.reload()
    expect(count).to_have_text("3 / 13")
    assert page.title().startswith("(1) Conversation A · Session")


def test_new_entries_are_followed_at_the_end_and_announced_elsewhere(busy):
    log, route = grown(busy, 20)
    page = busy.open(route)
    cue = page.get_by_role("button", name="New entries")
    expect(cue).to_be_hidden()

    busy.stir(page)
    expect(cue).to_be_visible()
    assert page.evaluate("scrollY") == 0
    cue.click()
    expect(page.get_by_text("Question 19")).to_be_in_viewport()

    log.write(b"".join(log.prompt(f"Later {number}") for number in range(12)))
    busy.stir(page)
    expect(page.get_by_text("Later 11")).to_be_in_viewport()
    expect(cue).to_be_hidden()


def test_back_and_reload_return_to_the_place_with_its_rows_open(busy):
    page = busy.open(grown(busy, 40)[1])
    turn = page.locator(".turn", has_text="Question 25")
    turn.locator('[data-row="0"] > summary').click()
    turn.locator(".entry > summary").click()
    output = page.get_by_text("needle 25")
    page.wait_for_timeout(400)
    top = output.bounding_box()["y"]

    def leave_and_return():
        turn.get_by_role("link", name="Propose a memory").last.evaluate("link => link.click()")
        expect(page.locator("#write-memory")).to_be_visible()
        page.go_back()

    for come_back in (leave_and_return, page.reload):
        come_back()
        expect(output).to_be_in_viewport()
        page.wait_for_timeout(300)
        assert output.bounding_box()["y"] == pytest.approx(top, abs=3)


def test_a_fork_leads_to_the_history_that_it_copied(busy):
    original = busy.conversations[0]
    for name in ("First fork", "Second fork"):
        fork = Transcript(busy.aura)
        copy = original.path.read_bytes().replace(original.session.encode(), fork.session.encode())
        fork.write(copy + fork.prompt(name))
        busy.aura.agent.call(HostStatus(look=True))
        original = fork
    page = busy.open(f"session?id={conversation_id(fork.session)}")

    for title in ("First fork", "Conversation A"):
        page.locator(".fork").get_by_role("link", name=title).click()
        expect(page.locator("h1").first).to_have_text(title)
    expect(page.locator(".fork")).to_have_count(0)


@pytest.mark.parametrize(
    ("output", "line"),
    [
        (PYTEST, "FAILED a.py::test_a - assert"),
        (TRACEBACK, "KeyError: 3"),
        (
            "[lint] $ lint\n[lint] ERROR task failed\n[lint] cmd/shop/a.go:3:1: unused\n1 issue",
            "a.go:3:1: unused",
        ),
        ("ok  \tshop/errors\n--- FAIL: TestTotal (0s)\nFAIL", "--- FAIL: TestTotal (0s)"),
        ("   Compiling a\nerror[E0425]: no `x`\nerror: could not compile", "error[E0425]: no `x`"),
        ("a.ts(3,1): error TS2304: No name.\nFound 1.", "a.ts(3,1): error TS2304: No name."),
        ("ls: x: No such file or directory\n/srv", "ls: x: No such file or directory"),
        ("Checking\n3 files differ\nmake: *** [all] Error 1", "3 files differ"),
        ("Exit code 1", ""),
    ],
)
def test_a_failures_reason_is_the_line_that_explains_it(output, line):
    assert explaining_line(output, is_command=True) == line


def test_a_tool_that_gives_no_exit_code_is_not_explained_by_a_heading():
    assert explaining_line(TRACEBACK, is_command=False) == "KeyError: 3"
    assert explaining_line("Not found.\nString: error: x", is_command=False) == "Not found."


@pytest.mark.parametrize("seed", range(10))
def test_folding_as_a_session_grows_equals_folding_it_whole_and_reuses_turns(tmp_path, seed):
    chance, log = random.Random(seed), Claude()
    for _ in range(40):
        chance.choice([log.prompt, log.reply, lambda said: log.bash(said, "out")])("words")
    results = [n for n, record in enumerate(log.records) if "toolUseResult" in record]
    log.records.append(log.records.pop(chance.choice(results)))  # It is answered much later.
    found = replay.defaultdict(list)
    replay._read(log.save(tmp_path / "log.jsonl"), found, {})
    (events,) = found.values()

    turns, reused = [], 0
    for end in range(1, len(events) + 1):
        earlier, turns = turns, refold(turns, events[:end], events[end - 1].seq - 1)
        assert turns == fold(events[:end])
        reused += sum(a is b for a, b in zip(earlier, turns, strict=False))
    assert reused > len(events)


def test_a_step_shows_that_its_summary_is_being_written(fresh, model, browse):  # noqa: F811
    page = browse(fresh, "sessions")
    page.get_by_text("Fix the totals").click()
    waiting = page.locator(".step .summarising")

    with delayed(page, "summarise_step"):
        page.locator("[data-row=steps] > summary").click()
        expect(waiting.first).to_have_text("Summarising…")

    expect(page.locator(".step").first).to_contain_text("The mock model wrote this.")
    expect(page.locator(".step").first.locator(".summarising")).to_have_count(0)
