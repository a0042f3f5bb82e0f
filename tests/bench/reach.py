"""Whether the memory that a real prompt needs reaches the model, and the hook is otherwise silent.

AURA_REAL_LOGS names the folder of unpacked logs, which hold the English prompts. The memories,
the labels and the Chinese translations are model-labelled.
"""

import json
import os
from pathlib import Path
from statistics import mean

from aura.schema.hosts import HostPrompted, HostStarted
from aura.schema.memory import WriteMemory
from tests.bench.measuring import report
from tests.bench.real_search import model_or_report
from tests.driver import SHARED, Driver
from tests.features.meaning.models import install

REACH_TARGET, MODEL_REACH_TARGET, SILENCE_TARGET = 0.6, 0.7, 0.7
# The word lists and weights were chosen on the prompts at even places, counted from 0.
HALVES = {"all": slice(None), "half used to choose": slice(0, None, 2), "other": slice(1, None, 2)}


def labels(name):
    lines = (SHARED / "real" / name).read_bytes().splitlines()
    return [json.loads(line) for line in lines if line]


def add_english(cases, logs):
    wanted = {case["uuid"]: case for case in cases}
    for path in logs.rglob("*.jsonl"):
        with path.open("rb") as file:
            for line in file:
                is_prompt = b'"type":"user"' in line and b'"tool_use_id"' not in line
                if is_prompt and (case := wanted.get((record := json.loads(line)).get("uuid"))):
                    said = record["message"]["content"]
                    blocks = [{"text": said}] if isinstance(said, str) else said
                    case["text"] = "\n".join(block.get("text", "") for block in blocks)


def outcomes(aura, cases, field, model):
    """Return, for each prompt in a conversation of its own, what it was told and when."""
    texts = {each["key"]: each.get(field, each["text"]) for each in labels("memories.jsonl")}
    for key, text in texts.items():
        aura.person.call(WriteMemory(layer="high", key=key, text=text))
    if model:
        install(aura, model)
    # All start before the first prompt, so that no package has learned from another's use.
    starts = [aura.agent.call(HostStarted(host="codex", session=c["uuid"])).context for c in cases]
    for case, package in zip(cases, starts, strict=True):
        asking = HostPrompted(host="codex", session=case["uuid"], prompt=case[field][:8000])
        context, needed = aura.agent.call(asking).context, [texts[key] for key in case["groups"]]
        in_package, with_prompt = (any(t in told for t in needed) for told in (package, context))
        yield {"needs": needed, "start": in_package, "prompt": with_prompt, "silent": not context}


def run(folder):
    if not (logs := os.environ.get("AURA_REAL_LOGS")) or not (SHARED / "real").is_dir():
        return report("Reach and silence", "not run: needs the labels, and AURA_REAL_LOGS set")
    add_english(cases := labels("relevant.jsonl"), Path(logs))
    runs = [("English", "text", None), ("Chinese", "zh", None)]
    if model := model_or_report("Reach and silence with the model"):
        runs += [(f"{language} with the model", field, model) for language, field, _ in runs]
    for language, field, model in runs:
        (folder / language).mkdir()
        aura = Driver(folder / language)
        (aura.workspace / ".git").mkdir()
        try:
            found = list(outcomes(aura, cases, field, model))
        finally:
            aura.stop()
        for half, places in HALVES.items():
            needy = [each for each in found[places] if each["needs"]]
            reach = mean(each["start"] or each["prompt"] for each in needy)
            said = f"{reach:.0%} ({mean(each['start'] for each in needy):.0%} by the package)"
            wanted = MODEL_REACH_TARGET if model and field == "text" else REACH_TARGET
            report(f"Reach, {language}, {half}", said, f"{wanted:.0%}", reach >= wanted)
            silence = mean(each["silent"] for each in found[places] if not each["needs"])
            target, met = f"{SILENCE_TARGET:.0%}", silence >= SILENCE_TARGET
            report(f"Silence, {language}, {half}", f"{silence:.0%}", target, met)
