"""The text, images and diffs of an entry, kept within their caps."""

import binascii
import difflib
from pathlib import Path
from typing import Any

from blake3 import blake3

from aura.daemon.hosts.records import Record, array, as_json, count, obj, string
from aura.daemon.ledger.redact import mask
from aura.schema.sessions import Attachment, Cut, Image

TEXT_CHARS_MAX = 262_144
IMAGE_BYTES_MAX = 2 << 20
IMAGES_MAX = 8  # Of one entry.
ARGUMENT_DEPTH_MAX = 32
DIFF_LINES_MAX = 2_000  # Comparing longer texts takes quadratic time.
SIDE_FILE_BYTES_MAX = 64 << 20
SIDE_FILE_FOLDERS_UP = 6

_IMAGE_BLOCKS = ("image", "input_image", "local_image")
_BINARY_HOLDERS = ("source", "resource", "file", "input_audio", "attachment")


def capped(text: str) -> tuple[str, Cut | None]:
    if len(text) <= TEXT_CHARS_MAX:
        return text, None
    whole = text.encode()
    half = TEXT_CHARS_MAX // 2
    # Masking comes first and sees past each cut, which might otherwise halve a secret.
    head = mask(text[:TEXT_CHARS_MAX])[:half]
    tail = mask(text[-TEXT_CHARS_MAX:])[-half:]
    kept = f"{head}\n[… {len(text) - 2 * half:,} characters left out …]\n{tail}"
    return kept, Cut(len(whole), blake3(whole).hexdigest())


def bounded(value: Any, depth: int = ARGUMENT_DEPTH_MAX) -> Any:
    """Return a JSON value with its strings capped and its deepest levels left out."""
    if type(value) is str:
        return value if len(value) <= TEXT_CHARS_MAX else capped(value)[0]
    if type(value) is dict:
        return {key: bounded(item, depth - 1) for key, item in value.items()} if depth else "…"
    if type(value) is list:
        return [bounded(item, depth - 1) for item in value] if depth else "…"
    return value


def text_of(content: Any) -> str:
    """Return the text of a string or a list of blocks. Unknown blocks are shown as JSON."""
    if type(content) is str:
        return content
    if type(content) is not list:
        return "" if content is None else _block_text(content)
    return "\n".join([text for block in content if (text := _block_text(block))])


def _block_text(block: Any) -> str:
    if type(block) is not dict:
        return block if type(block) is str else as_json(bounded(block))
    text = block.get("text")
    if type(text) is str:
        return text
    kind = block.get("type")
    if kind in _IMAGE_BLOCKS or kind == "encrypted_content" or attachment_of(block):
        return ""
    return as_json(bounded(block))


def attachment_of(block: Any) -> Attachment | None:
    """Describe a block that holds a binary file, in the form of any host or of MCP."""
    if type(block) is not dict or "text" in block:
        return None
    holder = next((block[name] for name in _BINARY_HOLDERS if type(block.get(name)) is dict), block)
    fields = block | holder
    media_type = string(fields.get("media_type") or fields.get("mimeType") or fields.get("format"))
    encoded = string(fields.get("base64") or fields.get("blob") or fields.get("file_data"))
    if block.get("type") in _IMAGE_BLOCKS and "base64" not in fields:
        return None
    if fields.get("type") == "base64" or (media_type and fields.get("type") != "text"):
        encoded = encoded or string(fields.get("data"))
    if not encoded and "attachmentId" not in fields:
        return None
    if encoded.startswith("data:"):
        media_type, _, encoded = encoded.removeprefix("data:").partition(";base64,")
    name = next(filter(None, map(fields.get, ("title", "filename", "filePath", "name", "uri"))), "")
    size = len(encoded.rstrip("=")) * 3 // 4 or count(fields.get("bytes"))
    return Attachment((media_type or string(block.get("type")))[:100], size, string(name)[:200])


def is_file(block: Any) -> bool:
    return obj(block).get("type") in _IMAGE_BLOCKS or attachment_of(block) is not None


def image_blocks(content: Any) -> list[Record]:
    blocks = [b for b in array(content) if type(b) is dict and b.get("type") in _IMAGE_BLOCKS]
    return blocks[:IMAGES_MAX]


def image(media_type: str, data: bytes, size: int = 0) -> Image:
    return Image(media_type, size or len(data), data if len(data) <= IMAGE_BYTES_MAX else b"")


def inline_image(block: Record) -> Image:
    """Return the image of an Anthropic or MCP block, or of an OpenAI one with a data URL."""
    source = obj(block.get("source")) or block
    media_type = string(source.get("media_type") or source.get("mimeType"))
    encoded = string(source.get("data"))
    if (url := string(block.get("image_url"))).startswith("data:"):
        media_type, _, encoded = url.removeprefix("data:").partition(";base64,")
    try:
        return image(media_type[:100], binascii.a2b_base64(encoded))
    except ValueError:
        return Image(media_type[:100])


def diff_of(path: str, old: str, new: str) -> str:
    before, after = old.split("\n") if old else [], new.split("\n") if new else []
    if len(before) + len(after) > DIFF_LINES_MAX:
        lines = [*(f"-{line}" for line in before), *(f"+{line}" for line in after)]
    else:
        lines = list(difflib.unified_diff(before, after, lineterm=""))[2:]
    return file_diff(path, "\n".join(lines))


def file_diff(path: str, hunks: str) -> str:
    return f"--- {path}\n+++ {path}\n{hunks.rstrip()}\n" if hunks else ""


def side_file(log: Path | None, *names: str) -> bytes | None:
    """Return a file that the host keeps near its log.

    A log is untrusted, so only plain names are followed, and never through a link.
    """
    if log is None:
        return None
    for folder in log.resolve().parents[:SIDE_FILE_FOLDERS_UP]:
        path = folder.joinpath(*names)
        try:
            if path.is_file() and path.resolve() == path:
                return path.read_bytes() if path.stat().st_size <= SIDE_FILE_BYTES_MAX else None
        except OSError:
            return None
    return None
