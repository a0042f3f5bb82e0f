"""The entities whose documentation Aura knows, and which of them a question names."""

import re
import tomllib
from functools import lru_cache
from pathlib import Path
from urllib.parse import urlsplit

from blake3 import blake3
from msgspec import convert

from aura.daemon.features.sources.product_names import Names, normal
from aura.schema.errors import Refused
from aura.schema.sources import Entity

USER_FILE = "sources.toml"

_WEB_URL = re.compile(r"https?://[^\s/@]+(/\S*)?", re.IGNORECASE)


def _urls(entity: Entity) -> list[str]:
    return [*entity.indexes, *(source.url for source in entity.sources)]


def is_on(url: str, site: str | None) -> bool:
    try:
        host = urlsplit(url).hostname or ""
        domain = site and urlsplit(site if "//" in site else f"//{site}").hostname
    except ValueError:
        return False
    return not site or host == domain or host.endswith(f".{domain}")


class Registry:
    def __init__(self, entities: dict[str, Entity], version: str = "") -> None:
        self.entities = entities
        self.version = version
        self._names = {id: Names(id, entity) for id, entity in entities.items()}

    def route(self, question: str) -> list[str]:
        """Return the entities that a question names, in the order in which it names them."""
        question = normal(question)
        found = {id: at for id, names in self._names.items() if (at := names.first_in(question))}
        if not all(mention.is_doubtful for mention in found.values()):
            found = {id: mention for id, mention in found.items() if not mention.is_doubtful}
        return sorted(found, key=found.__getitem__)

    def on_site(self, site: str | None) -> list[str]:
        entities = self.entities.items() if site else ()
        return [id for id, entity in entities if any(is_on(url, site) for url in _urls(entity))]

    def names_of(self, id: str) -> list[str]:
        """Return the aliases that are only the entity's name, and say nothing of the topic."""
        return [name for name in (id, *self.entities[id].aliases) if " " not in name]


def _entities(text: str) -> dict[str, Entity]:
    entities = {}
    for id, table in tomllib.loads(text).items():
        try:
            entity = entities[id.lower()] = convert(table, Entity)
        except ValueError as error:
            raise ValueError(f"in [{id}], {error}") from error
        if not all(map(normal, (id, *entity.aliases, *entity.everyday, *entity.not_in))):
            raise ValueError(f"[{id}] has a blank name")
        for url in _urls(entity):
            if not _WEB_URL.fullmatch(url):
                raise ValueError(f"in [{id}], {url!r} is not an http or https URL")
    return entities


def _extended(base: Entity, more: Entity) -> Entity:
    return Entity(
        tuple(dict.fromkeys(base.aliases + more.aliases)),
        base.everyday + more.everyday,
        base.not_in + more.not_in,
        tuple({source.url: source for source in base.sources + more.sources}.values()),
        tuple(dict.fromkeys(base.indexes + more.indexes)),
    )


@lru_cache(maxsize=1)
def _registry(own: str) -> Registry:
    built_in = Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")
    entities = _entities(built_in)
    for id, entity in _entities(own).items():
        entities[id] = _extended(Entity() if entity.replace else entities.get(id, Entity()), entity)
        if not _urls(entities[id]):
            if not entity.replace:
                raise ValueError(f"[{id}] has neither sources nor indexes")
            del entities[id]
    return Registry(entities, blake3((built_in + own).encode()).hexdigest(length=6))


def load_registry(own: Path) -> Registry:
    try:
        return _registry(own.read_text(encoding="utf-8-sig") if own.exists() else "")
    except (ValueError, OSError, RecursionError) as error:
        raise Refused(
            "bad_registry",
            f"{own} cannot be read: {error}. Correct it as docs/sources.md shows, and save it as "
            "UTF-8.",
        ) from error
