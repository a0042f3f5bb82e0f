"""A second conversation, which keeps todos with markers and leaves an edit uncommitted."""

from aura.cli.demo.project import Demo
from aura.cli.demo.sample import SampleLog

SESSION = "demo-refund-retries"

_REFUNDS = """def refund(order, gateway):
    return gateway.refund(order.total, idempotency_key=f"refund-{order.id}")
"""
_PLAN = """Here is the plan.

- [[todo:new:Send a key with each refund]]
- [[todo:new:Test a timeout, then a retry]]
- [[todo:new:Refund last night's double charges]] [[todo:dep:3,1,2]]"""


def fill(demo: Demo) -> None:
    path = demo.project / "shop" / "refunds.py"
    path.write_text(_REFUNDS, encoding="utf-8")
    log = SampleLog(demo, SESSION)
    log.add("user", "Now fix refunds the same way.", 600)
    log.step(_PLAN, "Write", {"file_path": str(path), "content": _REFUNDS}, "File created.", 1)
    answer = "Refunds now carry a key. [[todo:set:1,completed]] [[todo:set:2,in_progress]]"
    log.add("assistant", [{"type": "text", "text": answer}], 5)
    log.import_into(demo)
