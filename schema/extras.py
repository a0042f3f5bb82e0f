"""What to say when a feature's optional libraries are not installed."""

from importlib.util import find_spec

from aura.schema.errors import Refused


def require_extra(extra: str, purpose: str, *modules: str, install: str = "all") -> None:
    if not all(map(find_spec, modules)):
        raise Refused(
            "missing_extra",
            f"{purpose} needs Aura's `{extra}` extra. In a clone, run "
            f'`uv tool install --force ".[{install}]"` (pipx takes the same; with pip, '
            f'`pip install ".[{install}]"`), and then `aura daemon restart`.',
        )
