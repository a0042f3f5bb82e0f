import random
import time

import pytest

from tests.soak.checks import SEED, kill, times
from tests.soak.load import Load

# Each home starts empty, which keeps the full check after every kill cheap.
HOMES, KILLS_PER_HOME = times((1, 6), (50, 10))


@pytest.mark.parametrize("number", range(HOMES))
def test_a_kill_at_any_moment_loses_and_doubles_nothing(fresh, spawn, tally, number):
    rng = random.Random(f"{SEED} {number}")
    daemon = spawn(fresh)
    load = Load(fresh, random.Random(rng.random()))

    for _ in range(KILLS_PER_HOME):
        with load.running() as refusals:
            # Going by one script's progress, even the slowest gets its share on a busy machine.
            script = rng.choice(load.scripts)
            script.wait_for(script.answered + rng.randrange(4))
            time.sleep(rng.random() * 0.1)
            kill(daemon)
        assert {refusal.code for refusal in refusals} == {"connection_lost"}, refusals
        load.check_acknowledged()
        load.check_told()
        tally["kills under load"] += 1
        if rng.random() < 0.2:
            daemon = spawn(fresh, wait=False)
            time.sleep(rng.random() * 0.1)
            kill(daemon)
            tally["kills while starting"] += 1
        daemon = spawn(fresh)

    tally["erasures that held through a kill"] += len(load.erased)
    tally["events found exactly once after kills"] += load.finish()
    tally["pins changed between kills"] += load.counts["pins changed"]
    tally["batches reviewed whole between kills"] += len(load.batches)
    tally["packages whose record held through a kill"] += len(load.told)
    tally["leads dismissed or restored between kills"] += load.counts["lead.dismissed"]
    tally["memories synced between kills"] += load.counts["arrivals"]
    tally["requests acknowledged between kills"] += sum(each.answered for each in load.scripts)
