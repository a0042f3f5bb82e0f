"""A small invented project, and a Claude Code log of work on it."""

import json
from datetime import UTC, datetime, timedelta
from typing import Any

from aura.cli.demo.project import SESSION, Demo
from aura.schema.capture import ImportSession

_PAYMENTS = """RETRIES = 3


def charge(order, gateway):
    for attempt in range(RETRIES):
        reply = gateway.charge(order.total{key})
        if reply.ok:
            return reply
    raise PaymentFailed(order.id)
"""
_FAILURE = """Exit code 1
tests/test_payments.py::test_timeout_charges_once FAILED
    assert len(gateway.charges) == 1
AssertionError: assert 2 == 1
1 failed, 17 passed in 2.41s"""

# Each step is what the agent says, the tool, its input, its output and the seconds that it took.
_Step = tuple[str, str, dict[str, str], str, int]
_TURNS: list[tuple[str, list[_Step], str]] = [
    (
        "Some customers were charged twice last night. Find out why. We keep money as integer "
        "cents, so don't introduce floats. Keep commit messages short and in the imperative.",
        [
            (
                "I'll read the payment code first.",
                "Read",
                {"file_path": "shop/payments.py"},
                _PAYMENTS.format(key=""),
                1,
            ),
            (
                "The retry has no key. I'll test a timeout.",
                "Bash",
                {"command": "pytest tests/test_payments.py"},
                _FAILURE,
                3,
            ),
            (
                "A timeout is retried as a new charge.",
                "Edit",
                {
                    "file_path": "shop/payments.py",
                    "old_string": "order.total)",
                    "new_string": "order.total, idempotency_key=order.id)",
                },
                "The file shop/payments.py has been updated.",
                1,
            ),
            ("", "Bash", {"command": "pytest"}, "64 passed in 8.02s", 9),
        ],
        "A gateway timeout was retried **without an idempotency key**, so the retry charged again. "
        "`charge()` now passes the order id as the key, and the suite passes.\n\n"
        "Refunds have the same loop and are not fixed yet.",
    ),
    (
        "Good. Orders move to PostgreSQL this sprint, because two workers now write at once. "
        "I'd rather have a plain function than a class with one method.",
        [
            (
                "I'll see what still depends on SQLite.",
                "Bash",
                {"command": "grep -rn sqlite3 shop"},
                "shop/orders.py:1:import sqlite3\nshop/reports.py:3:import sqlite3",
                1,
            )
        ],
        "Two modules use SQLite: `shop/orders.py` and `shop/reports.py`. I'll start with orders.",
    ),
]
# Earlier conversations, in which the same had to be said each time. They make a lead.
_EARLIER = [
    ("Add a discount field to orders.", "No, write a migration. Don't edit the schema by hand."),
    ("Store each refund's reason.", "Please write a migration for that instead."),
    ("Make the email address optional.", "You forgot to write the migration again."),
]


class SampleLog:
    def __init__(self, demo: Demo, session: str = SESSION, days_ago: int = 0) -> None:
        self._session = session
        self.lines: list[str] = []
        self._cwd = str(demo.project)
        self._time = datetime.now(UTC) - timedelta(days=days_ago, minutes=25)

    def add(self, role: str, content: Any, seconds: int) -> None:
        number = len(self.lines)
        self._time += timedelta(seconds=seconds)
        message = {"role": role, "content": content}
        if role == "assistant":
            message |= {
                "id": f"msg_{self._session}_{number}",
                "usage": {"input_tokens": 1800, "output_tokens": 90},
            }
        record = {
            "type": role,
            "uuid": f"{self._session}-{number}",
            "parentUuid": f"{self._session}-{number - 1}" if number else None,
            "timestamp": self._time.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
            "sessionId": self._session,
            "cwd": self._cwd,
            "message": message,
        }
        self.lines.append(json.dumps(record) + "\n")

    def step(
        self, said: str, tool: str, arguments: dict[str, str], output: str, seconds: int
    ) -> None:
        id = f"toolu_{self._session}_{len(self.lines)}"
        call = {"type": "tool_use", "id": id, "name": tool, "input": arguments}
        self.add("assistant", [*[{"type": "text", "text": said}] * bool(said), call], 4)
        result = {"type": "tool_result", "tool_use_id": id, "content": output}
        self.add("user", [{**result, "is_error": output.startswith("Exit code")}], seconds)

    def import_into(self, demo: Demo) -> None:
        path = demo.folder / f"{self._session}.jsonl"
        path.write_text("".join(self.lines), encoding="utf-8")
        demo.agent.call(ImportSession(path=str(path)))


def import_sample(demo: Demo) -> None:
    demo.commit(
        "Take payments",
        {"shop/payments.py": _PAYMENTS.format(key=""), "README.md": "# Shop\n\nAura's demo.\n"},
    )
    demo.commit(
        "Send a key with each charge",
        {"shop/payments.py": _PAYMENTS.format(key=", idempotency_key=order.id")},
    )
    for number, prompts in enumerate(_EARLIER):
        log = SampleLog(demo, f"earlier-{number}", days_ago=len(_EARLIER) - number)
        for prompt, answer in zip(
            prompts, ("I changed `schema.sql`.", "I added one."), strict=True
        ):
            log.add("user", prompt, 40)
            log.add("assistant", [{"type": "text", "text": answer}], 5)
        log.import_into(demo)
    log = SampleLog(demo)
    for prompt, steps, answer in _TURNS:
        log.add("user", prompt, 40)
        for step in steps:
            log.step(*step)
        log.add("assistant", [{"type": "text", "text": answer}], 5)
    log.import_into(demo)
