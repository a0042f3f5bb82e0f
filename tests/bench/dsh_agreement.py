"""How often `host_loads` is the answer of DSH's own loader, for sample logs with one edit each."""

import copy
import io
import os
import random
import re
import shutil
from typing import NamedTuple

from aura.daemon.features.sessions.validation import validate
from tests.bench import dsh_edits
from tests.bench.measuring import report
from tests.bench.session_peers import can_isolate, dsh_loads
from tests.driver import SHARED
from tests.logs import framed, line

SEED = int(os.environ.get("AURA_BENCH_SEED", "2027"))
EDITS_PER_FORMAT = int(os.environ.get("AURA_BENCH_EDITS", "120"))
# To open an old log, DSH reads the header of every other, so large batches take longer.
LOGS_PER_START = 60


class Case(NamedTuple):
    version: int
    edit: str
    data: bytes
    path: str  # Under DSH's folder of sessions.


def _named(log, id):
    header, *events = log = copy.deepcopy(log)
    for data in (event.get("data", {}) for event in events):
        if type(data) is dict and data.get("sessionId", "") == header.get("id"):
            data["sessionId"] = id
    header |= {"id": id, "cwd": "/srv/app"}
    return log


def _case(original, id, rng=None):
    """Store a log where DSH looks for it. With `rng`, edit it first."""
    version, log = original[0].get("version", 0), _named(original, id)
    header, edit = log[0], "none"
    is_plain, is_torn = bool(rng) and rng.random() < 0.2, bool(rng) and rng.random() < 0.03
    if rng and rng.random() < 0.3:  # As while it is written. DSH forgives more in an open turn.
        del log[rng.randint(2, max(2, len(log))) :]
    if rng and not is_torn:
        edit = dsh_edits.edit(rng, log)
    lines = list(map(line, log))
    batches = [b"".join(lines[at : at + 8]) for at in range(1, len(lines), 8)]
    data = b"".join(lines) if is_plain else framed(*lines[:1], *batches)
    if is_torn:
        data = data[: rng.randrange(1, len(data))]
        edit = f"cut after byte {len(data)}"
    cwd, stated = header.get("cwd"), header.get("version")
    project = f"--{re.sub('/+', '-', cwd).lstrip('-')}--" if type(cwd) is str else "_no-cwd"
    if type(header.get("id")) is str and header["id"] != id:
        return _case(original, id, rng)  # Only the folder's name would show that.
    generation = stated if type(stated) is int and stated >= 0 else version
    name = f"session.v{generation}.jsonl".replace(".v0", "") + ("" if is_plain else ".zstd")
    return Case(version, edit, data, f"{project}/{id}/{name}")


def refusals(home, cases):
    """Return what DSH says of each case: its reason to refuse, or nothing."""
    answers = {}
    for compression in ("zstd", "none"):
        alike = [case for case in cases if case.path.endswith("zstd") == (compression == "zstd")]
        for at in range(0, len(alike), LOGS_PER_START):
            shutil.rmtree(home / ".dsh/sessions", ignore_errors=True)
            batch = {case.path.split("/")[1]: case for case in alike[at : at + LOGS_PER_START]}
            for case in batch.values():
                path = home / ".dsh/sessions" / case.path
                path.parent.mkdir(parents=True)
                path.write_bytes(case.data)
            results, _ = dsh_loads(home, list(batch), compression)
            answers |= {batch[id]: result.get("refusal", "") for id, result in results.items()}
    return [answers[case] for case in cases]


def host_loads(data):
    return bool(validate(io.BytesIO(data), None).host_loads)


def edited(logs, seed, count):
    """Edit `count` logs of each format, so that rare types of event come up as often as others."""
    rng = random.Random(seed)
    for version in range(5):
        holding = {}
        for log in (log for log in logs if log[0]["version"] == version):
            for kind in sorted({row["type"] for row in log}):
                holding.setdefault(kind, []).append(log)
        for number in range(count):
            yield _case(rng.choice(rng.choice(list(holding.values()))), f"e{version}-{number}", rng)


def run(folder):
    if not (SHARED / "logs/dsh").exists() or not can_isolate():
        return report("Agreement with DSH", "skipped: it needs ../shared/logs/dsh and `unshare`")
    logs = dsh_edits.samples(SHARED / "logs/dsh")
    # An edit to a log that is refused anyway would tell nothing.
    sound = [log for log in logs if host_loads(_case(log, "whole").data)]
    cases = list(edited(sound, SEED, EDITS_PER_FORMAT))
    answers = dict(zip(cases, refusals(folder, cases), strict=True))
    for version in range(5):
        alike = [case for case in cases if case.version == version]
        _report(f"Format {version}, edited", alike, [answers[case] for case in alike])


def _report(work, cases, answers):
    pairs = zip(cases, answers, strict=True)
    wrong = [(case, refusal) for case, refusal in pairs if host_loads(case.data) == bool(refusal)]
    missed = sum(bool(refusal) for _, refusal in wrong)
    figure = (
        f"{len(cases) - len(wrong)} of {len(cases)} agree; of {sum(map(bool, answers))} that DSH "
        f"refuses, {missed} pass; of the others, {len(wrong) - missed} are refused"
    )
    report(work, figure, "none refused that DSH opens", missed == len(wrong))
    for case, refusal in wrong[:3]:
        print(f"  {case.edit}: {refusal[:200] or 'DSH opens it'}")
