"""How sync stands, for the person's commands, the page and the notices. It uses no network."""

from collections.abc import Sequence
from functools import partial

from aura.daemon.core.call import Call
from aura.daemon.core.links import USER
from aura.daemon.features.sync import disputes, format, publishing, queries, topics
from aura.daemon.features.sync.state import Link, Seen, link_of
from aura.daemon.ledger.view import View
from aura.schema.ledger import Scope
from aura.schema.sync import KeptLocal, SignerView, SyncState
from aura.schema.times import iso

REFUSALS_NOTICED_MAX = 5


def signers(view: View, link: Link | None) -> list[SignerView]:
    """List the other machines: those on the remote, and those that the person decided about."""
    decided, seen = queries.decisions(view), dict(link.stored.machines) if link else {}
    found = []
    for id in dict.fromkeys([*decided, *seen]):
        ref, decision = seen.get(id, Seen()), decided.get(id)
        if id != (link and link.stored.machine):
            shown = SignerView(id=id, name=ref.name, trusted=False, problem=ref.refused)
            if decision and decision.trusted:
                shown.name, shown.trusted = decision.name, True
            else:
                shown.waiting, shown.sample, shown.declined = (
                    ref.waiting,
                    ref.sample,
                    bool(decision),
                )
            found.append(shown)
    return found


def warnings(view: View, link: Link) -> list[str]:
    """Agents can read these, so they hold nothing that another machine has written."""
    found = [link.stored.trouble] if link.stored.trouble else []
    refused = [
        s for s in signers(view, link) if s.problem not in ("", "missing") and not s.declined
    ]
    for each in sorted(refused, key=lambda each: not each.trusted)[:REFUSALS_NOTICED_MAX]:
        found.append(
            f"Sync refused what the remote holds for machine {each.id}: it is {each.problem}. "
            "Nothing of it was taken."
        )
    return found


def _kept_local(view: View, terms: topics.Terms) -> list[KeptLocal]:
    every = publishing.leaving(view, terms._replace(local={}), terms.local) if terms.local else {}
    return [
        KeptLocal(stem, name, [v for t in every if format.stem_of(t) == stem for v in every[t]])
        for stem, name in terms.local.items()
    ]


async def withheld(call: Call, ids: Sequence[str]) -> set[str]:
    """Return the memories and tastes among these that are kept local."""

    def load(view: View) -> set[str]:
        if not (view.has_table("sync_local") and queries.kept_local(view)):
            return set()
        terms = topics.terms_of(view, "", True)
        local = {*terms.local, *topics.newly_local(terms, topics.ever_touched(view))}
        named = {id: topics.topic_of(view, view.get(id)) for id in ids}
        return {id for id, topic in named.items() if topic and format.stem_of(topic) in local}

    return await call.read(load)


async def state_of(call: Call, scope: Scope, *, with_local: bool = True) -> SyncState:
    link = await link_of(call.library, call.root_of(scope))

    def load(view: View) -> SyncState:
        shown = SyncState(signers=signers(view, link), disputes=len(disputes.sizes(view)))
        if link:
            stored = link.stored
            shown.on, shown.remote, shown.url = stored.on, stored.remote, stored.url
            shown.machine, shown.name, shown.progress = stored.machine, stored.name, stored.progress
            shown.synced = iso(stored.synced_ms) if stored.synced_ms else None
            shown.warnings = warnings(view, link) if stored.on else []
            shown.unsent, shown.repaired = stored.unsent, stored.repaired
        if with_local:
            shown.local = _kept_local(view, topics.terms_of(view, shown.machine, shown.progress))
        return shown

    return await call.read(load, scope)


async def notices(call: Call) -> list[str]:
    found: list[str] = []
    for root in (call.root, USER):
        if (link := await link_of(call.library, root)) and link.stored.on:
            found += await call.library.read(root, partial(warnings, link=link), personal=True)
    return found
