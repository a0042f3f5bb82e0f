"""Formats leads, and what became of the memories that came from them."""

from aura.cli.wording import counted, indented
from aura.schema.extraction import Extracted, Lead
from aura.schema.memory import Effect

_ON_LEADS = """Write one up: aura remember --sign --layer high --key KEY --text TEXT --source LEAD
Hand one to your agent: tell it "Propose a memory from lead LEAD", or run `aura reflect` for all
Dismiss one for good: aura extract --dismiss LEAD"""


def _lead(lead: Lead) -> str:
    lines = [lead.command and f"$ {lead.command}", lead.text, lead.fix]
    lines += [f"also: {each}" for each in lead.wordings[: 2 * (lead.kind != "failure")]]
    heading = f"{lead.id}  ({lead.kind} in {counted(lead.count, 'conversation')})"
    return "\n".join([heading, *map(indented, filter(None, lines))])


def effect_line(effect: Effect) -> str:
    advice = "Reword it." if effect.pinned else "Reword it, or pin it."
    before = f"{effect.key}: in {counted(effect.before, 'conversation')} before it was signed"
    if not effect.told:
        return f"{before}. No conversation has been told it yet."
    return (
        f"{before}, and in {effect.after} of the {effect.told} that were told it."
        + f" It keeps recurring. {advice}" * effect.keeps_recurring
    )


def recurring(found: Extracted) -> list[str]:
    """Return the blocks that tell of leads, and of the memories that came from them."""
    effects = [
        "\n".join(["Did it help?", *(indented(effect_line(each)) for each in found.effects)])
    ]
    leads = ["\n".join(map(_lead, found.leads)), _ON_LEADS]
    return leads * bool(found.leads) + effects * bool(found.effects)
