"""Verifies a workspace's ledger from its files, with or without a daemon."""

from pathlib import Path

from aura.daemon.core.links import Links
from aura.daemon.ledger.chain import parse_head
from aura.daemon.ledger.projection import Tables
from aura.daemon.ledger.verify import verify
from aura.schema.ledger import Verified, Verify


def check_ledger(
    tables: Tables, links: Links, root: Path, request: Verify, newest: int | None = None
) -> Verified:
    return verify(
        links.files(root) or links.files_named(links.fresh_name(root)),
        () if request.quick else tables.projections,
        parse_head(request.against) if request.against is not None else None,
        newest,
    )
