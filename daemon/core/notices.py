"""What a person should know about a workspace, for `aura daemon status` and the page."""

from aura.daemon.core.call import Call
from aura.schema.catalog import gather
from aura.schema.errors import Refused


async def all_notices(call: Call) -> list[str]:
    """Ask the `NOTICES` function of each module in this package."""
    found: list[str] = []
    for ask in gather("aura.daemon.workflows", "NOTICES"):
        try:
            found += await ask(call)
        except Refused as refusal:
            found.append(refusal.message)
    return list(dict.fromkeys(found))
