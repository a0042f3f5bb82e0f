"""Whose signatures count here. What any other machine signed stays outside the ledger."""

from aura.daemon.core.call import Call
from aura.daemon.core.inbox import InboxSection
from aura.daemon.features.sync import format, status, topics, withholding
from aura.daemon.features.sync.disputes import SCOPES
from aura.daemon.features.sync.rounds import Round
from aura.daemon.features.sync.state import link_of
from aura.daemon.ledger.batch import Batch
from aura.schema.errors import Refused
from aura.schema.ledger import Scope
from aura.schema.review import Awaiting, Review, Reviewed
from aura.schema.sync import Named, SignerView, Trust, TrustChanged, Trusted, signer_named
from aura.schema.times import iso


async def _signers(call: Call, scope: Scope) -> list[SignerView]:
    link = await link_of(call.library, call.root_of(scope))
    return await call.read(lambda view: status.signers(view, link), scope) if link else []


async def trust(call: Call, request: Trust) -> Trusted:
    signer = signer_named(await _signers(call, request.scope), request.id)
    link = await link_of(call.library, call.root_of(request.scope))
    assert link
    if request.trusted and not signer.name:
        raise Refused(
            "bad_signer",
            f"Nothing that machine {signer.id} published was sound, so it cannot be trusted. "
            "Ask its owner to run `aura sync`.",
        )
    name = format.one_line(request.name) or signer.name

    def decide(batch: Batch) -> None:
        # The name is the machine's own claim, which no agent may read until it is trusted.
        batch.append(TrustChanged(signer.id, request.trusted), Named(name * request.trusted))
        others = {*topics.terms_of(batch.view, link.stored.machine, True).trusted} - {signer.id}
        withholding.withhold(batch, others | {signer.id} if request.trusted else others)
        batch.execute("DELETE FROM sync_read WHERE machine = ?", [signer.id])
        its = "SELECT topic FROM sync_records WHERE machine = ? AND topic IS NOT NULL"
        batch.execute(f"INSERT OR IGNORE INTO sync_due {its}", [signer.id])

    async with link.at_once():
        work = Round(call.library, link)
        if (request.trusted, name) != (signer.trusted, signer.name) or not signer.trusted:
            await work.write(decide, call.author)
        await work.catch_up()
        if request.trusted and link.stored.on:
            await work.run()
        elif signer.trusted and (seen := link.stored.machines.get(signer.id)):
            seen.tip, seen.name = "", signer.name  # The next sync describes what it has signed.
            for other in link.stored.machines.values():  # They may have been refused on its word.
                other.tip = "" if other.refused == "rolled back" else other.tip
        await work.finish()
        if ids := await call.read(withholding.with_repeats, request.scope):
            await work.write(lambda batch: withholding.set_withheld(batch, ids), call.author)
    trouble = work.refusal.message if work.refusal else ""
    return Trusted(
        id=signer.id, name=name, trusted=request.trusted, received=work.received, trouble=trouble
    )


async def _unknown(call: Call) -> list[tuple[Scope, SignerView]]:
    found = [(scope, each) for scope in SCOPES for each in await _signers(call, scope)]
    return [(scope, each) for scope, each in found if each.waiting and not each.declined]


async def _count(call: Call) -> dict[str, int]:
    return {"signer": len(found)} if (found := await _unknown(call)) else {}


async def _load(call: Call, limit: int) -> list[Awaiting]:
    items = []
    for scope, each in (await _unknown(call))[:limit]:
        link = await link_of(call.library, call.root_of(scope))
        lines = [f"{one.key}: {one.text}" if one.key else one.text for one in each.sample]
        withheld = "An unknown key signed memory. Only the person is shown it."
        items.append(
            Awaiting(
                kind="signer",
                id=each.id,
                version="",
                title=each.name if call.is_person else "",
                text="\n".join(lines) if call.is_person else withheld,
                actions=("reject",),
                time=iso((link and link.stored.synced_ms) or 0),
                proposer="person",
                scope=scope,
                details={"fingerprint": each.id, "waiting": str(each.waiting)},
                route=f"sync?scope={scope}",
            )
        )
    return items


async def _review(call: Call, request: Review) -> Reviewed | None:
    for scope, each in await _unknown(call):
        if request.id.strip().lower() == each.id:
            if request.action != "reject":
                raise Refused(
                    "bad_transition",
                    f"Compare the fingerprint with its owner, then run `aura trust {each.id}`.",
                )
            await trust(call, Trust(id=each.id, trusted=False, scope=scope))
            return Reviewed(status="rejected", id=each.id)
    return None


INBOX_SECTION = InboxSection(60, _count, _load, _review)
