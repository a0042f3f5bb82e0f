"""A Claude Code session of a given size, made up or joined from the real logs."""

import json
import random

from tests.bench.measuring import prose
from tests.bench.session_peers import real_logs
from tests.logs import Claude, line, some_uuid


def _call(log, rng):
    lines = [prose(rng, 70) for _ in range(max(1, min(400, int(rng.lognormvariate(2.8, 1)))))]
    path, said, choice = f"/srv/shop/m{log.calls % 50}.py", prose(rng, 160), rng.random()
    if choice < 0.5:
        log.bash(
            f"pytest -k {prose(rng, 14)}", "\n".join(lines), int(rng.random() < 0.03), said=said
        )
    elif choice < 0.85:
        numbered = "\n".join(f"{number:6}→{text}" for number, text in enumerate(lines, 1))
        details = {"type": "text", "file": {"filePath": path, "content": "\n".join(lines)}}
        log.tool("Read", {"file_path": path}, numbered, details=details, said=said)
    else:
        edit = {"file_path": path, "old_string": prose(rng, 140), "new_string": prose(rng, 160)}
        log.tool("Edit", edit, f"The file {path} has been updated.", said=said)


def long_session(folder, megabytes=20):
    """Write a log that repeats a prompt, ten calls and a reply, named as Claude Code would."""
    rng, log, size = random.Random(7), Claude(some_uuid("long")), 0
    while size < megabytes * 1e6:
        written = len(log.records)
        log.prompt(f"Please fix {prose(rng, 150)}")
        for _ in range(10):
            _call(log, rng)
        log.reply(prose(rng, 500))
        size += sum(len(line(record)) for record in log.records[written:])
    return log.save(folder / f"{log.session}.jsonl")


def real_session(session, cwd, megabytes):
    """Return the largest real logs as one conversation, since none has more than 5 MB alone."""
    log, seen, size = Claude(session, cwd), set(), 0
    for path in sorted(real_logs(), key=lambda path: -path.stat().st_size):
        for record in map(json.loads, path.read_bytes().splitlines()):
            if size >= megabytes * 1e6:
                return log
            if "uuid" in record:
                if record["uuid"] in seen:  # A resumed conversation repeats the earlier one.
                    continue
                record |= {"sessionId": session, "cwd": str(cwd)}
                record["parentUuid"] = record.get("parentUuid") or log.parent
                seen.add(record["uuid"])
                log.parent = record["uuid"]
            log.records.append(record)
            size += len(line(record))
    return log
