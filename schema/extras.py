"""What to say when a feature's optional libraries are not installed."""

from importlib.util import find_spec

from aura.schema.errors import Refused


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise Refused(
            "missing_extra",
            f"{purpose} needs Aura's `{extra}` extra. Install Aura again with it: "
            f'`pip install ".[{extra}]"` or `uv tool install --force ".[{extra}]"` in a clone, '
            f'or the same with "aura-ledger[{extra}] @ git+URL".',
        )
