"""The optional local model that lets Aura compare texts by meaning."""

from aura.schema.extras import require_extra
from aura.schema.operations import Name, Operation, Reply, Request

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
TOKENIZER_FILE = "tokenizer.json"
# Where publishers put a model's weights, with the small and fast ones first.
WEIGHTS_FILES = (
    "onnx/model_quantized.onnx",
    "model_quantized.onnx",
    "onnx/model.onnx",
    "model.onnx",
)
# Sentence Transformers says in these how a model is meant to be used.
POOLING_FILE, PROMPTS_FILE = "1_Pooling/config.json", "config_sentence_transformers.json"


def require_runtime() -> None:
    modules = ("huggingface_hub", "numpy", "onnxruntime", "tokenizers")
    require_extra("model", "Search by meaning", *modules, install="all,model")


class ModelState(Reply):
    name: str | None = None
    ready: bool = False
    # Texts of this workspace, and of the user's taste, that are still to be embedded.
    pending: int = 0
    reads_chinese: bool = False
    problem: str | None = None


class ModelStatus(Request[ModelState]):
    """Tell whether search by meaning is ready, and how many texts are still to be embedded."""

    operation = Operation("model_status", ModelState)


class InstallModel(Request[ModelState]):
    """Copy an ONNX embedding model from a folder, try it, and use it from now on.

    With `preview`, only check that the caller may do so and that the runtime is installed.
    """

    operation = Operation("model_install", ModelState, caller="person", effect="erase")

    folder: str = ""
    name: Name | None = None
    preview: bool = False


class RemoveModel(Request[ModelState]):
    """Delete the embedding model and its vectors, so that everything works by words alone."""

    operation = Operation("model_remove", ModelState, caller="person", effect="erase")
