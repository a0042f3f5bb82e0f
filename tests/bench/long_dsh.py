"""DSH logs of a given size: one made up of many short events, and a recorded turn repeated."""

import io
import json
import random

import zstandard

from tests.bench.measuring import prose
from tests.logs import Dsh, framed

# A session has these once, in its first turn.
_SETTING_UP = ("permission/", "sandbox/", "approval/policy", "system/", "request/", "session/title")


def _turn(log, rng, text):
    def words(size):
        start = rng.randrange(len(text) - size)
        return text[start : start + size]

    log.prompt(words(150))
    for _ in range(11):
        thought = {"type": "reasoning", "text": words(120)}
        chunks = [{"type": "block-start"}, {"type": "block-end", "block": thought}] * 2
        stream = [{"type": "chunk", "time": log.now_ms, "chunk": chunk} for chunk in chunks]
        id = log.start_tool("bash", {"command": words(40)}, thought, stream=stream)
        log.end_tool(id, words(300) + "\n[exit code: 1]" * (rng.random() < 0.2))
    log.reply(words(300))


def _write(path, megabytes, log, add_turn):
    size = 0
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        while size < megabytes * 1e6:
            add_turn()
            frames, log.records = list(log.frames()), []
            size += sum(map(len, frames))
            file.write(framed(*frames))
    return path


def made_up(path, megabytes):
    rng, log = random.Random(7), Dsh("long")
    text = prose(rng, 1_000_000)
    return _write(path, megabytes, log, lambda: _turn(log, rng, text))


def repeated(path, megabytes, recorded):
    """Repeat the first turn of a log that DSH wrote, under the header of a made-up one."""
    with zstandard.open(recorded) as file:
        _, *events = map(json.loads, io.BufferedReader(file))
    del events[[event["type"] for event in events].index("turn/end") + 1 :]
    log, places = Dsh("long"), {"turn": 0, "seq": 0}

    def add_turn():
        turn = places["turn"] = places["turn"] + 1
        kept = [e for e in events if turn == 1 or not e["type"].startswith(_SETTING_UP)]
        seqs = {event["seq"]: places["seq"] + place for place, event in enumerate(kept)}
        places["seq"] += len(kept)
        for event in json.loads(json.dumps(kept).replace('"call_', f'"call_{turn}_')):
            event |= {"seq": seqs[event["seq"]], "time": event["time"] + 10_000 * turn}
            if "turn" in event["data"]:
                event["data"]["turn"] = turn
            if "sourceEventSeqs" in event:
                event["sourceEventSeqs"] = [seqs[each] for each in event["sourceEventSeqs"]]
            log.records.append(event)

    return _write(path, megabytes, log, add_turn)
