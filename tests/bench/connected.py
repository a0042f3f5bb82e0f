"""An Aura with Claude Code connected, some signed memory, and many old logs."""

import random
from contextlib import contextmanager

from aura.daemon.hosts.claude_code.setup import ClaudeCodeSetup
from aura.schema.ledger import Record
from aura.schema.memory import Remember
from aura.schema.review import Review
from tests.bench.measuring import prose
from tests.driver import Driver
from tests.features.capture.transcripts import Transcript

MEMORIES = 30


@contextmanager
def connected(folder, old_logs=0):
    """Yield the driver, and the host's set-up, from which the installed commands can be read."""
    aura, rng = Driver(folder), random.Random(3)
    (aura.workspace / ".git").mkdir()
    for number in range(old_logs):
        log = Transcript(aura)
        log.path = log.path.parent.with_name(f"project-{number % 100}") / log.path.name
        log.ran(prose(rng, 200))
    try:
        host = {"CLAUDE_CONFIG_DIR": str(aura.user_home / ".claude")}
        aura.ok("connect", "claude-code", "--yes", terminal=True, env=host)
        source = aura.agent.call(Record(text=prose(rng, 200))).id
        for _ in range(MEMORIES):
            fields = {"key": prose(rng, 30).replace(" ", "-"), "text": prose(rng, 200)}
            proposal = aura.agent.call(Remember(layer="high", source=source, reason="x", **fields))
            aura.person.call(Review(id=proposal.id, action="accept"))
        yield aura, ClaudeCodeSetup(aura.home, host["CLAUDE_CONFIG_DIR"])
    finally:
        aura.stop()
