"""With this folder on PYTHONPATH, large replicas stop after one step while `~/hold` exists."""

import time
from pathlib import Path

from aura.daemon.ledger.replica import Replica

_step = Replica.step


def step(replica):
    if replica.is_large() and replica.position() and (Path.home() / "hold").exists():
        time.sleep(0.005)
        return True
    return _step(replica)


Replica.step = step
