"""Sample DSH logs in every format, and single edits to them. A log is a list of its rows."""

import copy
import io
import json
import re

import zstandard

from aura.daemon.hosts.dsh.rows import PACKED
from aura.daemon.hosts.dsh.upgrade import EarlySpellings, upgrade

_FILLINGS = {'"{{tools}}"': "[]", "{{cwd}}": "/srv/app"}
_VALUES = (None, True, False, 0, 1, -1, 1.5, "", "other", [], ["other"], {}, {"other": 1})
_ADDED = {"other": 1, "ignorable": True, "surfaceOp": "append", "sourceEventSeqs": [0], "turn": 1}
_CITING = ("sourceEventSeqs", "messageSeqs", "shadowedSeqs", "shadowedRange", "surfaceOp")


def samples(folder):
    """Return the recorded and public logs. Those of format 0 come in each later format too."""
    logs = []
    for path in sorted(folder.glob("recorded/*.zstd")):
        with zstandard.open(path) as file:
            logs.append([json.loads(row) for row in io.BufferedReader(file)])
    logs += [_filled(path.read_text("utf-8")) for path in sorted(folder.glob("public/*.jsonl"))]
    for row in (row for log in logs for row in log if row["type"] == "request/header"):
        del row["data"]["header"].get("tools", [])[2:]  # Or most edits would fall in them.
    old = [log for log in logs if log[0].get("version") == 0]
    return logs + [_respelled(log, version) for log in old for version in (1, 2, 3, 4)]


def _filled(text):
    """DSH's test fixtures leave out what would differ between runs."""
    for placeholder, filling in _FILLINGS.items():
        text = text.replace(placeholder, filling)
    header, *events = map(json.loads, text.replace("{{", "(").splitlines())
    seq = 0
    for event in events:
        is_packed = event["type"] in PACKED
        event |= {"seq0": seq, "time0": 1} if is_packed else {"seq": seq, "time": 1}
        seq += len(event["data"]["dt"]) + 1 if is_packed else 1
        if event["type"] == "subagent/descriptor":
            event["data"]["version"] = 3
    return [{"delegationDepth": 0, **header}, *events]


def _respelled(log, version):
    header, *events = copy.deepcopy(log)
    header["version"] = version
    early = EarlySpellings("early")
    for event in events:
        early.respell(event)
    if version < 2:
        return [header, *events]
    header["isSeeded"] = header.pop("seedLength", None) is not None
    kept, stream = [], []
    for event in events:
        kind, data = event["type"], event.setdefault("data", {})
        if kind in PACKED:
            run = {name: value for name, value in data.items() if name not in ("turn", "step")}
            stream.append({"type": kind, "time0": event["time0"], **run})
            continue
        if kind == "assistant/chunk":
            stream.append({"type": "chunk", "time": event["time"], "chunk": data.get("chunk")})
            continue
        if kind == "assistant/message":
            data["stream"], stream = stream, []
            event.pop("sourceEventSeqs", None)
        elif kind == "session/end-seed" and header["isSeeded"]:
            data["inherited"] = True
        _respell(event, version)
        kept.append(event)
    return [header, *_renumbered(kept)]


def _respell(event, version):
    if version == 4:
        upgrade(event, 2)
    if version >= 3:
        event["type"] = event["type"].replace("code-dispatch", "ptc-dispatch")
        if type(operation := event.get("surfaceOp")) is dict:
            event["surfaceOp"] = {
                re.sub("^(start|end)$", r"\1Seq", k): v for k, v in operation.items()
            }
        if event["type"] == "request/header":
            header = event["data"]["header"]
            event["data"]["header"] = {k: v for k, v in header.items() if v and k != "system"}


def _renumbered(events):
    """Number events from 0, and keep what cites an event pointing at it."""
    places, seq = {}, 0
    for event in events:
        name, size = ("seq0", len(event["data"]["dt"]) + 1) if "seq0" in event else ("seq", 1)
        places |= {event.get(name, -1) + piece: seq + piece for piece in range(size)}
        event[name], seq = seq, seq + size
    for event in events:
        for holder, key, path in _fields(event):
            if type(holder[key]) is int and any(name in _CITING for name in path[:2]):
                holder[key] = places.get(holder[key], holder[key])
    return events


def _fields(value, path=()):
    for key in list(value) if type(value) is dict else range(len(value)):
        yield value, key, (*path, key)
        if type(value[key]) in (dict, list) and key != "parameters":
            yield from _fields(value[key], (*path, key))


def edit(rng, log):
    """Make one edit in place, and describe it. Every type of row is as likely as another."""
    kind = rng.choice(sorted({row["type"] for row in log}))
    at = rng.choice([index for index, row in enumerate(log) if row["type"] == kind])
    if rng.random() < 0.3:
        return f"{_edit_line(rng, log, at)} line {at + 1} ({kind})"
    holder, key, path = rng.choice(list(_fields(log[at])))
    done = _edit_field(rng, log, holder, key)
    return f"{done} {'.'.join(map(str, path))} on line {at + 1} ({kind})"


def _edit_line(rng, log, at):
    action = rng.choice(("drop", "repeat", "swap", "move", "cut after", "insert unknown at"))
    if action == "drop":
        del log[at]
    elif action == "repeat":
        log.insert(at, copy.deepcopy(log[at]))
    elif action == "cut after":
        del log[at + 1 :]
    elif action == "insert unknown at":
        flag = rng.choice(({}, {"ignorable": True}))
        log.insert(at + 1, {"type": "vendor/own", "seq": -1, "time": 1, "data": {}, **flag})
    else:
        log.insert(at + 1 if action == "swap" else rng.randint(1, len(log)), log.pop(at))
    if at and rng.random() < 0.8:
        _renumbered(log[1:])
        return f"renumber and {action}"
    return action


def _edit_field(rng, log, holder, key):
    value, action = (
        holder[key],
        rng.choice(("remove", "rename", "add", "retype", "change", "change")),
    )
    if action == "remove":
        del holder[key]
    elif action in ("rename", "add") and type(holder) is list:
        holder.insert(key, copy.deepcopy(value))
        return "repeat"
    elif action == "rename":
        holder[f"{key}2"] = holder.pop(key)
    elif action == "add":
        name = rng.choice(["other", rng.choice(list(_ADDED))])
        holder[name] = _ADDED[name]
        return f"add {name} beside"
    else:
        others = _VALUES if action == "retype" else _neighbours(rng, log, key, value)
        holder[key] = copy.deepcopy(rng.choice(others))
        return f"set {json.dumps(holder[key])[:40]} as"
    return action


def _neighbours(rng, log, key, value):
    """Return values of the same type: near ones, and one that the field has elsewhere."""
    if type(value) is bool:
        return [not value]
    if type(value) in (int, float):
        return [value + 1, value - 1, value + 100, 0, -1]
    if type(value) is str:
        seen = [each[name] for each, name, _ in _fields(log) if name == key]
        return ["", f"{value}x", rng.choice(seen)]
    return [type(value)()]
