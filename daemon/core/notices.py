"""What a person should know about a workspace, for `aura daemon status` and the page."""

from aura.daemon.core.call import Call
from aura.schema.errors import Refused


async def all_notices(call: Call) -> list[str]:
    found: list[str] = []
    for ask in call.library.app.all(lambda feature: feature.notices):
        try:
            found += await ask(call)
        except Refused as refusal:
            found.append(refusal.message)
    return list(dict.fromkeys(found))
