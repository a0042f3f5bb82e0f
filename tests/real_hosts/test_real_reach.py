"""What is signed, in the requests that the real hosts send to the model."""

from aura.schema.memory import WriteMemory
from aura.schema.review import Review
from tests.real_hosts.model import Step
from tests.waiting import eventually

PINNED = "Never migrate production without a backup"
KAFKA = "Consumers of the Kafka cluster must be idempotent"
INVOICES = "Invoice totals are rounded half to even"
DELEGATE = {
    "dsh": lambda task: Step("subagent", {"description": "Work", "prompt": task}),
    "opencode": lambda task: Step(
        "task", {"description": "Work", "prompt": task, "subagent_type": "general"}
    ),
    "claude-code": lambda task: Step("Agent", {"description": "Work", "prompt": task}),
    "codex": lambda task: Step(
        "spawn_agent", {"task_name": "work", "message": task}, "collaboration"
    ),
}


def sign(host, key, text, **fields):
    return host.aura.person.call(WriteMemory(layer="high", key=key, text=text, **fields)).id


def sign_more_than_fits(host):
    sign(host, "backup", PINNED, pin=True)
    sign(host, "consumers", KAFKA)
    sign(host, "rounding", INVOICES)
    for number in range(60):
        sign(host, f"f{number}", "Lorem ipsum. " * (1 if number < 20 else 25))


def test_the_package_has_the_pin_and_a_prompt_brings_its_memory_once(host):
    sign_more_than_fits(host)

    session, (first,) = host.converse("Hello")
    _, (second,) = host.converse("Add a Kafka consumer", resume=session)
    _, (third,) = host.converse("Add another Kafka consumer", resume=session)

    assert PINNED in first and "Some keys: " in first and KAFKA not in first
    brought = f"may bear on this.\\n- **consumers**: {KAFKA}"
    assert second.count(brought) == third.count(brought) == 1 and INVOICES not in third


def test_changes_reach_a_conversation_once(host):
    sign_more_than_fits(host)
    session, _ = host.converse("Add a Kafka consumer, and round the invoice totals")
    host.aura.person.call(Review(id="consumers", action="retire"))
    host.aura.person.call(Review(id="rounding", action="edit", text="Round down"))

    _, (second,) = host.converse("Go on", resume=session)
    _, (third,) = host.converse("And on", resume=session)

    notice = "no longer holds: **consumers**"
    assert second.count(notice) == third.count(notice) == 1 and "Round down" in second


def test_a_resumed_package_says_that_it_replaces_the_earlier(host):
    session, (first,) = host.converse("Hello")
    if host.name == "dsh":
        host.close()
        host.rpc.call("session/resume", sessionId=session)

    _, (second,) = host.converse("Again", resume=session)

    assert "This replaces the package" in second and "This replaces the package" not in first


def test_a_subagent_starts_with_pinned_and_relevant_memory(host):
    sign_more_than_fits(host)
    waits = []
    if host.name == "codex":  # Only its default model has subagents.
        settings = host.config.read_text(encoding="utf-8")
        host.config.write_text(settings.replace('model = "gpt-5.5"', ""), encoding="utf-8")
        # Parent and child share the script, so both are told to wait.
        waits = [Step("wait_agent", {"timeout_ms": 10_000}, "collaboration")] * 2
    step = DELEGATE[host.name]("Round the invoice totals")

    host.converse("Have a Kafka consumer added", step, *waits)

    mark = "they hold for your work too"
    child = eventually(lambda: [each for each in host.model.requests if mark in each])[0]
    assert PINNED in child and KAFKA in child
    # Claude Code runs the hook before it has logged what the subagent is asked.
    assert INVOICES in child or host.name == "claude-code"
