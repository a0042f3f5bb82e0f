"""The entities whose documentation Aura knows, and which of them a question names."""

import re
import tomllib
import unicodedata
from functools import lru_cache
from pathlib import Path
from urllib.parse import urlsplit

from blake3 import blake3
from msgspec import convert

from aura.schema.errors import Refused
from aura.schema.sources import Entity

USER_FILE = "sources.toml"

# Chinese has no spaces, so a word ends wherever the Latin letters do.
_LETTER = "A-Za-z_À-ɏ"
_WEB_URL = re.compile(r"https?://[^\s/@]+(/\S*)?", re.IGNORECASE)


def _phrases(phrases: tuple[str, ...]) -> re.Pattern[str]:
    """Match any of the phrases as whole words, or with a version after it, as in `vue3`."""
    patterns = []
    for phrase in sorted(map(_normal, phrases), key=len, reverse=True):
        before = rf"(?<![{_LETTER}0-9])" if re.match(f"[{_LETTER}0-9]", phrase) else ""
        after = rf"\d*+(?![{_LETTER}])" if re.match(f"[{_LETTER}]", phrase[-1]) else ""
        after = rf"(?![{_LETTER}0-9])" if phrase[-1].isdigit() else after
        patterns.append(before + r"[\s-]+".join(map(re.escape, phrase.split())) + after)
    return re.compile("|".join(patterns) or "(?!)", re.IGNORECASE)


def _normal(text: str) -> str:
    return unicodedata.normalize("NFKC", text).replace("’", "'").strip()


def _is_a_name(mention: re.Match[str]) -> bool:
    """A capital in the middle of a sentence shows that a name is meant."""
    before = mention.string[: mention.start()].rstrip()
    in_title_case = mention.string.istitle()
    return mention[0].istitle() and before[-1:] not in ("", ".", "?", "!") and not in_title_case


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
        self._patterns = {
            id: (_phrases((id, *entity.aliases)), _phrases(entity.not_in))
            for id, entity in entities.items()
        }

    def route(self, question: str) -> list[str]:
        """Return the entities that a question names, in the order in which it names them."""
        question, found = _normal(question), {}
        for id, (aliases, not_in) in self._patterns.items():
            everyday = [match.span() for match in not_in.finditer(question)]
            for mention in aliases.finditer(question):
                if _is_a_name(mention) or not any(a <= mention.start() < b for a, b in everyday):
                    found[id] = mention.start()
                    break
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
        if not all(map(_normal, (id, *entity.aliases, *entity.not_in))):
            raise ValueError(f"[{id}] has a blank name")
        for url in _urls(entity):
            if not _WEB_URL.fullmatch(url):
                raise ValueError(f"in [{id}], {url!r} is not an http or https URL")
    return entities


def _extended(base: Entity, more: Entity) -> Entity:
    return Entity(
        tuple(dict.fromkeys(base.aliases + more.aliases)),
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
