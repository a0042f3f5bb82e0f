"""Any order of edits, syncs and lost connections among five machines converges."""

import random
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aura.daemon.features.sync import rules
from aura.daemon.features.sync.rules import Version
from aura.schema.errors import Refused
from aura.schema.memory import Why
from tests.features.sync.team import git

MACHINES = "abcde"
machines = st.sampled_from(MACHINES)
steps = st.one_of(
    st.tuples(st.just("sign"), machines, st.sampled_from(["x", "y", "z", "retired"])),
    st.tuples(st.just("push"), machines, st.none()),
    # A connection may be lost after any part of the refs was read.
    st.tuples(st.just("fetch"), machines, st.sets(machines)),
)


@settings(max_examples=300)
@given(st.lists(steps, max_size=40), st.sets(machines, min_size=1), st.randoms())
def test_a_version_stands_exactly_until_someone_who_saw_it_signs_another(steps, trusted, rng):
    held, remote = {m: {} for m in MACHINES}, dict.fromkeys(MACHINES, {})
    past = {}  # By version, everything that came before it. The rule never sees this.
    ends = [(step, m, MACHINES) for step in ("push", "fetch") for m in MACHINES]
    for step, machine, argument in (*steps, *ends):
        known = held[machine]
        if step == "sign":
            id = f"{machine}-{rng.random()}{len(past)}"
            past[id] = {each for seen in known for each in (seen, *past[seen])}
            known[id] = Version(id, rules.parents_after(known.values()), argument)
        elif step == "push":
            remote[machine] = {id: v for id, v in known.items() if id[0] == machine}
        else:
            for other in argument:
                known |= remote[other]

    assert all(known.keys() == past.keys() for known in held.values())
    for counted in (MACHINES, trusted):
        unseen = {id for id in past if id[0] in counted}
        unseen -= {each for id in unseen for each in past[id]}
        views = [[v for v in known.values() if v.id[0] in counted] for known in held.values()]
        assert all({head.id for head in rules.heads(view)} == unseen for view in views)
        (standing,) = {tuple(rules.standing(view)) for view in views}
        assert sorted(v.claim for v in standing) == sorted({held["a"][id].claim for id in unseen})
    every = list(held["a"].values())
    settling = Version("a-last", rules.parents_after(every), "x")
    assert rules.standing([*every, settling]) == [settling]


def test_a_forgotten_version_brings_back_no_earlier_one():
    assert rules.standing([Version("a-1", (), "old"), Version("a-2", ("a-1",), None)]) == []


@pytest.mark.parametrize("seed", [1])
def test_five_real_machines_converge_and_lose_no_signed_version(team, seed):
    rng, members = random.Random(seed), [team.join(name) for name in MACHINES]
    team.introduce(*members)
    keys, signed = ("one", "two", "three"), set()

    def sync(member, trouble):
        away = team.remote.rename(team.folder / "away") if trouble == "offline" else None
        if trouble == "refused":
            git(team.remote, "config", "receive.hideRefs", "refs/aura")
        try:
            member.sync()
        except Refused as refusal:
            assert trouble, refusal.message
        if away:
            away.rename(team.remote)
        git(team.remote, "config", "receive.hideRefs", "refs/none")

    for number in range(120):
        member, key, roll = rng.choice(members), rng.choice(keys), rng.random()
        if roll < 0.3:
            member.sign(key, text := f"Wording {number}.")
            signed.add(text)
        elif roll < 0.45:
            with suppress(Refused):
                member.review(key, rng.choice(["retire", "pin", "unpin"]))
        elif roll < 0.55 and (sides := member.inbox()):
            member.review(rng.choice(sides).id, "accept")
        else:
            sync(member, rng.choice([None, None, None, "offline", "refused"]))
    for member in (*members, *members):
        member.sync()

    def standing(member):
        pins = {m["key"]: m["pinned"] for m in member.ok("state")["memories"]}
        return member.memory(), pins, sorted((item.title, item.text) for item in member.inbox())

    assert [standing(member) for member in members] == [standing(members[0])] * 5
    for member in members:
        histories = [h for key in keys for h in member.agent.call(Why(key=key)).histories]
        assert {version.memory.text for h in histories for version in h.versions} == signed
        assert member.sync().sent == 0 and member.ok("verify")["ok"]
