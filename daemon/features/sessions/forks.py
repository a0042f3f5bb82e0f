"""Recognise a fork whose log does not name its original, by the prompts that it copied."""

from msgspec import json
from msgspec.structs import replace

from aura.daemon.features.sessions.recording import Sealed
from aura.daemon.ledger.view import View
from aura.schema.sessions import EntryCaptured, SessionBody, SessionDescribed


def with_original(view: View, sealed: Sealed) -> Sealed:
    """Mark a log's new conversation as a fork, if another conversation holds its prompts."""
    drafts = sealed.drafts.items()
    for origin, entry in drafts:
        facts, body = entry.facts, entry.body
        if not (isinstance(facts, SessionDescribed) and isinstance(body, SessionBody)):
            continue
        if not body.session or facts.parent or facts.forked_from or view.origins([origin]):
            continue
        prompts = [key for key, e in drafts if isinstance(e.facts, EntryCaptured) and e.facts.typed]
        # A fork of a fork copied from both, and the latest prompt is its own original's.
        for latest in view.by_seq(sorted(view.origins(prompts).values())[-1:]).values():
            if latest.conversation != entry.conversation:
                entry.facts = replace(facts, forked_from=latest.conversation)
                entry.facts_json = json.encode(entry.facts).decode()
    return sealed
