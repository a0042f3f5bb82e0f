"""A home after a year of heavy use, made by importing logs and signing memories for real."""

import random
import subprocess
import sysconfig
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

from aura.schema.capture import ImportSession, upcoming_after
from aura.schema.ledger import Record
from aura.schema.memory import Remember, WriteMemory
from aura.schema.search import Search
from aura.schema.taste import TasteAdd
from aura.schema.times import now_ms
from tests import logs

EVENTS_PER_LOG = 200
OTHER_WORKSPACES = 50
COMMITTED = "__init__.py"
YEAR_MS = 365 * 86_400_000


@cache
def text():
    """Return real code and real English: the lines, and the sentences, of Python's library."""
    library = Path(sysconfig.get_path("stdlib"))
    paths = sorted([*library.glob("*.py"), *library.glob("[a-eh-km-ru-x]*/*.py")])
    lines = [line for path in paths for line in path.read_text("utf-8", "replace").splitlines()]
    prose = [
        line.strip(" #") for line in lines if line.lstrip().startswith("# ") and len(line) > 50
    ]
    return lines, prose, [str(path.relative_to(library)) for path in paths]


def sentences(rng, count):
    start = rng.randrange(len(text()[1]) - count)
    return " ".join(text()[1][start : start + count])


def _output(rng):
    count = min(600, int(rng.lognormvariate(2.6, 1.1)) + 1)
    start = rng.randrange(len(text()[0]) - count)
    return "\n".join(text()[0][start : start + count])


def write_log(folder, workspace, count, number, events=EVENTS_PER_LOG):
    rng, log = random.Random(number), logs.Claude(logs.some_uuid("scale", number), workspace)
    log.now_ms = now_ms() - YEAR_MS + YEAR_MS * min(number, count - 1) // count - 3_600_000
    for _ in range(events // 25):  # A turn is a prompt, eight steps with seven remarks, a reply.
        log.prompt(sentences(rng, 3) + ("。请检查数据库迁移" if rng.random() < 0.1 else ""))
        for step in range(8):
            path, failed = rng.choice(text()[2]), rng.random() < 0.04
            tool = rng.choice(
                [("Bash", {"command": f"pytest {path}"}), ("Read", {"file_path": path})]
            )
            output = "Exit code 1\n" * failed + f"{_output(rng)}\nrun{number}x{step}"
            log.calls = number * 100_000 + log.calls % 100_000
            log.tool(*tool, output, error=failed, said=sentences(rng, 1) if step else None)
        log.reply(sentences(rng, 6))
    return log.save(folder / f"{log.session}.jsonl")


def _commit(aura, rng):
    """Commit a file that one conversation wrote, and that thousands of other calls have named."""
    content = "\n".join(text()[0][1000:1100]) + "\n"
    log = logs.Claude(logs.some_uuid("scale", "commit"), aura.workspace)
    log.now_ms = now_ms() - 60_000
    file = aura.workspace / COMMITTED
    log.prompt(sentences(rng, 3)).tool("Write", {"file_path": str(file), "content": content}, "Ok")
    aura.agent.call(ImportSession(path=str(log.save(aura.user_home / "commit.jsonl"))))
    file.write_text(content, encoding="utf-8")
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for arguments in (["add", "."], ["commit", "-qm", "Add a module"]):
        subprocess.run([*git, *arguments], cwd=aura.workspace, env=aura.env, check=True)


def build(aura, events):
    rng, count = random.Random(0), events // EVENTS_PER_LOG
    folder = aura.user_home / ".claude/projects/project"
    with ProcessPoolExecutor() as pool:
        paths = list(
            pool.map(partial(write_log, folder, aura.workspace, count), range(count), chunksize=50)
        )
    subprocess.run(["git", "init", "-qb", "main", aura.workspace], env=aura.env, check=True)
    for place, path in enumerate(paths):
        aura.agent.call(ImportSession(path=str(path), upcoming=upcoming_after(paths, place)))
    _commit(aura, rng)
    for number in range(events // 500):
        (hit, *_) = aura.agent.call(Search(query=f"run{rng.randrange(count)}x1")).hits
        fields = {"layer": "mid" if number % 10 == 0 else "high", "key": f"topic {number:04}"}
        fields |= {"text": sentences(rng, 2), "source": hit.id, "reason": sentences(rng, 1)}
        aura.person.call(WriteMemory(**fields))
        if number % 50 == 0:
            aura.agent.call(Remember(**{**fields, "text": sentences(rng, 2)}))
            aura.person.call(TasteAdd(attitude=sentences(rng, 1)))
    for number in range(OTHER_WORKSPACES):
        (other := aura.workspace.with_name(f"other{number}")).mkdir()
        (other / ".git").mkdir()
        for _ in range(20):
            aura.agent.call(Record(text=sentences(rng, 4), workspace=str(other)))
    aura.ok("connect", "claude-code", "--all", "--yes", terminal=True)
