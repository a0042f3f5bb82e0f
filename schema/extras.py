"""What to say when a feature's optional libraries are not installed."""

from importlib.util import find_spec

from aura.schema.errors import Refused


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise Refused(
            "missing_extra",
            f"{purpose} needs Aura's `{extra}` extra. In a clone, run "
            '`uv tool install --force ".[all]"` (pipx takes the same; with pip, '
            '`pip install ".[all]"`), and then `aura daemon restart`.',
        )
