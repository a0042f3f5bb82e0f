"""Signed memory and taste, and an inbox with something of each kind to sign."""

from typing import Any

from aura.cli.demo.project import SESSION, Demo
from aura.schema.ledger import Record
from aura.schema.memory import Layer, Remember
from aura.schema.package import Package
from aura.schema.review import Review
from aura.schema.taste import CardCreate, TasteAdd, TastePropose

SIGNER = "demo"


def _propose(demo: Demo, layer: Layer, key: str, text: str, **more: Any) -> str:
    return demo.agent.call(Remember(layer=layer, key=key, text=text, **more)).id


def _sign(demo: Demo, id: str, reason: str = "") -> None:
    demo.person.call(Review(id=id, action="accept", signer=SIGNER, reason=reason))


def _signed(demo: Demo) -> None:
    note = demo.agent.call(Record(text="Load test: one worker handles 900 orders a minute.")).id
    storage = "Orders are stored in SQLite, because one worker writes at a time."
    _sign(
        demo,
        _propose(demo, "high", "storage", storage, source=note, reason="It is enough."),
        "Revisit if we add workers.",
    )
    money = "Amounts are integer cents. Never use floats for money."
    _sign(
        demo,
        _propose(
            demo,
            "high",
            "money",
            money,
            source="We keep money as integer cents",
            reason="Stated as a rule.",
        ),
    )
    progress = _propose(
        demo,
        "mid",
        "double-charge",
        "Charges now carry an idempotency key, and the suite passes.",
        source="64 passed in 8.02s",
        reason="The work is half done.",
        next_step="Give refunds the same key.",
    )
    _sign(demo, progress)
    retries = "A failed charge is tried three times before the order fails."
    files = ["shop/payments.py"]
    _sign(
        demo,
        _propose(
            demo,
            "high",
            "retries",
            retries,
            source="RETRIES = 3",
            reason="Support asks.",
            files=files,
        ),
    )
    code = (demo.project / files[0]).read_text(encoding="utf-8")
    demo.commit("Retry five times", {files[0]: code.replace("RETRIES = 3", "RETRIES = 5")})


def _waiting(demo: Demo) -> None:
    _propose(
        demo,
        "high",
        "payment-keys",
        "Every call to the payment gateway passes the order id as its idempotency key.",
        source="AssertionError: assert 2 == 1",
        reason="Without it, a timeout charged the customer twice.",
    )
    _propose(
        demo,
        "high",
        "storage",
        "Orders are stored in PostgreSQL, because two workers write at once.",
        source="Orders move to PostgreSQL this sprint",
        reason="The earlier decision no longer holds.",
    )


def _taste(demo: Demo) -> None:
    stated = (
        "Keep commit messages short and in the imperative.",
        "Say what failed before how you fixed it.",
    )
    tastes = [demo.person.call(TasteAdd(attitude=each, signer=SIGNER)).id for each in stated]
    _sign(
        demo,
        demo.person.call(
            CardCreate(title="Plain writing", attitude="Short and direct.", tastes=tastes)
        ).id,
    )
    demo.agent.call(
        TastePropose(
            attitude="Prefer a plain function to a class with one method.",
            source="I'd rather have a plain function than a class with one method",
            reason="Said while planning the move.",
            scope="user",
        )
    )


def fill(demo: Demo) -> None:
    _signed(demo)
    _waiting(demo)
    _taste(demo)
    demo.agent.call(Package(session=SESSION))
