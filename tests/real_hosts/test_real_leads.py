"""From imported history, through a lead and a real host's proposal, to the next conversation."""

from aura.schema.review import Review
from tests.features.extraction.test_extract import inbox
from tests.features.extraction.test_leads import DRAFTS, leads, say

RULE = "Open every pull request as a zebra draft."


def test_what_was_said_three_times_need_not_be_said_again(host):
    say(host.aura, DRAFTS)
    (lead,) = leads(host.aura)
    fields = {"layer": "high", "key": "drafts", "text": RULE, "reason": "It recurs."}
    steps = host.tool("aura_extract"), host.tool("aura_remember", **fields, source=lead.id)

    _, requests = host.converse("Please open a draft PR", *steps)
    (candidate,) = inbox(host.aura)
    host.aura.person.call(Review(id=candidate.id, action="accept"))
    _, later = host.converse("Add a cart page")

    assert "has now asked for this" in requests[0] and lead.id in requests[-1]
    assert RULE in later[0] and leads(host.aura) == []
