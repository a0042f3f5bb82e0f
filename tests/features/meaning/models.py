"""A tiny model that knows a few synonyms, and the real one."""

import json
import subprocess
import sys
import time
from pathlib import Path

from aura.schema.model import (
    DEFAULT_MODEL,
    TOKENIZER_FILE,
    WEIGHTS_FILES,
    InstallModel,
    ModelStatus,
)
from tests.driver import REAL_ENVIRONMENT

SYNONYMS = [
    "database postgres storage",
    "button switch",
    "release ship deploy",
    "test",
    "password credential secret",
    "slow sluggish",
    "walrus tusker",
]
CHINESE = {"数": 0, "按": 1, "发": 2, "测": 3}
_DOWNLOAD = """import sys, huggingface_hub
for file in sys.argv[3:]:
    huggingface_hub.hf_hub_download(sys.argv[1], file, local_dir=sys.argv[2], token=False)"""


def tiny_model(folder, *, width=32, chinese=False, synonyms=SYNONYMS):
    """Write a model in which the words of a group mean the same, and other words nothing."""
    import numpy as np
    from onnx import TensorProto, helper, numpy_helper, save

    groups = {word: at for at, group in enumerate(synonyms) for word in group.split()}
    groups |= CHINESE if chinese else {}
    table = np.zeros((len(groups) + 1, width), np.float32)
    table[range(1, len(table)), list(groups.values())] = 1
    graph = helper.make_graph(
        [helper.make_node("Gather", ["table", "input_ids"], ["states"])],
        "tiny",
        [helper.make_tensor_value_info("input_ids", TensorProto.INT64, [1, None])],
        [helper.make_tensor_value_info("states", TensorProto.FLOAT, [1, None, width])],
        [numpy_helper.from_array(table, "table")],
    )
    folder.mkdir(parents=True)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
    save(model, folder / "model.onnx")
    vocabulary = {word: at for at, word in enumerate(["[UNK]", *groups])}
    steps = dict.fromkeys(("clean_text", "handle_chinese_chars", "lowercase"), True)
    pieces = {"continuing_subword_prefix": "##", "max_input_chars_per_word": 100}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {"type": "BertNormalizer", "strip_accents": None, **steps},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "model": {"type": "WordPiece", "unk_token": "[UNK]", "vocab": vocabulary, **pieces},
    }
    (folder / TOKENIZER_FILE).write_text(json.dumps(tokenizer), encoding="utf-8")
    return folder


def real_model():
    """Return the folder of the default model, downloaded once. Raise OSError if it cannot be."""
    folder = Path(__file__).resolve().parents[3] / ".cache/models" / DEFAULT_MODEL
    files = (TOKENIZER_FILE, WEIGHTS_FILES[0])
    if not all((folder / each).exists() for each in files):
        own = {"HF_HOME": str(folder / "hub"), "HF_HUB_DISABLE_TELEMETRY": "1"}
        command = [sys.executable, "-c", _DOWNLOAD, DEFAULT_MODEL, folder, *files]
        done = subprocess.run(command, env={**REAL_ENVIRONMENT, **own}, capture_output=True)
        if done.returncode:
            cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise OSError(f"{DEFAULT_MODEL} cannot be downloaded: {cause[:200]}")
    return folder


def embedded(aura, seconds=120):
    """Wait until every text has its vector and the model answers."""
    deadline = time.monotonic() + seconds
    while (state := aura.agent.call(ModelStatus())).pending or not state.ready:
        assert time.monotonic() < deadline and not state.problem, state
        time.sleep(0.2)
    return state


def install(aura, folder, seconds=120):
    aura.person.call(InstallModel(folder=str(folder)))
    return embedded(aura, seconds)
