"""The merge: which versions of one topic stand. It depends on no clock and on no order.

A topic is a memory's key or one taste. Each version names as its parents the versions that its
signer had seen. A version stands until another names it, and two that stand and say different
things are a dispute.
"""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

PARENTS_MAX = 1000


class Version(NamedTuple):
    id: str  # Its machine's id, a hyphen and a random part.
    parents: tuple[str, ...]
    # What it says, in a form that is equal for versions that agree. None once it is forgotten.
    claim: Hashable | None


def machine_of(id: str) -> str:
    return id.partition("-")[0]


def heads(versions: Collection[Version]) -> list[Version]:
    named = {parent for version in versions for parent in version.parents}
    return sorted((each for each in versions if each.id not in named), key=lambda each: each.id)


def standing(versions: Collection[Version]) -> list[Version]:
    """Return one version for each different claim that stands. More than one is a dispute.

    A forgotten version still replaces its parents, but has nothing left to dispute with.
    """
    by_claim: dict[Hashable, Version] = {}
    for head in heads(versions):
        if head.claim is not None:
            by_claim.setdefault(head.claim, head)
    return list(by_claim.values())


def parents_after(versions: Collection[Version]) -> tuple[str, ...]:
    """Return the parents of a version that is signed in view of these: each machine's latest.

    Naming more than the heads lets a reader who does not trust every machine see what was
    replaced, although it lacks the versions in between.
    """
    seen = {id for version in versions for id in (version.id, *version.parents)}
    seen -= {
        id for each in versions for id in each.parents if machine_of(id) == machine_of(each.id)
    }
    first = [head.id for head in heads(versions)]
    return tuple(dict.fromkeys([*first, *sorted(seen)]))[:PARENTS_MAX]


def parents_first(parents: Mapping[str, Sequence[str]]) -> Iterable[str]:
    """Order versions as a history reads. Only a forger can make a cycle, which has no order."""
    try:
        return [id for id in TopologicalSorter(parents).static_order() if id in parents]
    except CycleError:
        return sorted(parents)
