"""The titles of several conversations, without the totals that a list of sessions needs."""

from collections.abc import Collection

from aura.daemon.features.sessions.queries import descriptions, first_prompt
from aura.daemon.features.sessions.session import title_of
from aura.daemon.ledger.view import View


def titles(view: View, conversations: Collection[str]) -> dict[str, str]:
    if not view.has_table("session_prompts"):
        return {}
    found = {id: title_of(descriptions(view, id), first_prompt(view, id)) for id in conversations}
    return {id: title for id, title in found.items() if title}
