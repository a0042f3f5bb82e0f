"""The optional local model for search by meaning."""

import os
import re
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from aura.cli.invocation import CommandGroup, Invocation, yes_option
from aura.schema import model
from aura.schema.errors import Refused
from aura.schema.model import DEFAULT_MODEL, InstallModel, ModelState, ModelStatus, RemoveModel

commands = CommandGroup(__doc__)


def _described(state: ModelState) -> str:
    if not state.name:
        return state.problem or "No model is installed, so Aura searches by words alone."
    lines = [f"{state.name} is {'ready' if state.ready else 'not ready'}."]
    if state.pending:
        lines.append(f"Texts of this workspace still to embed: {state.pending:,}.")
    if not state.reads_chinese:
        lines.append("It does not read Chinese, which is searched by words.")
    return "\n".join([*lines, state.problem or ""])


def _download(name: str, folder: Path) -> None:
    # The library reads these as it is imported. Without the second it keeps a cache of its own.
    os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", HF_XET_CACHE=str(folder / "xet"))
    from huggingface_hub import hf_hub_download

    failures: list[Exception] = []

    def fetch(file: str) -> bool:
        try:
            return bool(hf_hub_download(name, file, local_dir=folder))
        except Exception as error:  # Its errors and its HTTP client's share no narrower class.
            failures.append(error)
            return False

    if not (fetch(model.TOKENIZER_FILE) and any(map(fetch, model.WEIGHTS_FILES))):
        cause = str(failures[0].__cause__ or failures[0]).strip().partition("\n")[0].rstrip(".")
        raise Refused(
            "download_failed",
            f"{name} could not be downloaded with a tokenizer and ONNX weights: {cause}. Check the "
            "name and the network, or run `aura model install FOLDER` with a copy of it.",
        )
    if name != DEFAULT_MODEL:
        fetch(model.POOLING_FILE)
        fetch(model.PROMPTS_FILE)


@commands.add("install")
@click.argument("source", metavar="[NAME or FOLDER]", default=DEFAULT_MODEL)
@yes_option
def install_command(aura: Invocation, source: str, yes: bool) -> None:
    """Download an embedding model from Hugging Face, or take one from a folder."""
    aura.call(InstallModel(preview=True))
    if (folder := Path(source).expanduser()).exists() or not re.fullmatch(
        r"\w[\w.-]*/[\w.-]+", source
    ):
        state = aura.call(InstallModel(folder=str(folder.resolve())))
    else:
        size = " (23 MB)" if source == DEFAULT_MODEL else ""
        hub = os.environ.get("HF_ENDPOINT") or "Hugging Face"
        aura.confirm(f"Download {source}{size} from {hub}? None of your text is sent.", yes=yes)
        with TemporaryDirectory(prefix="aura-model-") as downloads:
            _download(source, Path(downloads))
            state = aura.call(InstallModel(folder=downloads, name=source))
    aura.answer(state, _described(state))


@commands.add("remove")
@yes_option
def remove_command(aura: Invocation, yes: bool) -> None:
    """Delete the model and its vectors, and search by words alone."""
    aura.confirm("Delete the model, and its vectors in every workspace?", yes=yes)
    state = aura.call(RemoveModel())
    aura.answer(state, _described(state))


@commands.add("status")
def status_command(aura: Invocation) -> None:
    """Show whether the model is ready, and how many texts are still to embed."""
    state = aura.call(ModelStatus())
    hint = "" if state.name or state.problem else " Add one with `aura model install`."
    aura.answer(state, _described(state) + hint)
