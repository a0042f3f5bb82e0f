"""What the page of one session is drawn from, live, exported or replayed."""

import os
from collections.abc import Callable, Iterator
from typing import Any

from markupsafe import Markup, escape

from aura.daemon.core.rendering import Language, Sheet, href, in_both, offline_file, render
from aura.daemon.core.safe_markdown import prose
from aura.daemon.features.sessions.details import details_json, image_url
from aura.daemon.features.sessions.folding import Turn, duration, one_line
from aura.daemon.features.sessions.replay import Replay
from aura.daemon.features.sessions.session import Session
from aura.daemon.features.sessions.summaries import LANGUAGES, title_of
from aura.daemon.features.sessions.timeline import timeline
from aura.schema.sessions import HOST_NAMES

NAME_CHARS_MAX = 40
ASSETS = (
    "sessions/sessions.css",
    "prose.css",
    "sessions/session-entries.js",
    "sessions/session.js",
)


def amount(number: int) -> str:
    for size, unit in ((10**9, "B"), (10**6, "M"), (10**3, "k")):
        if number >= size * 0.9995:
            return f"{number / size:.3g}{unit}" if number < 999 * 10**9 else f"{number // size}B"
    return str(number)


def _embedded(turn: Turn) -> Markup:
    return Markup(details_json(turn, LANGUAGES).decode())


def _version(turn: Turn) -> str:
    """Return what changes whenever the turn's details do: by a new entry, or by an erasure."""
    erased = sum(each.is_erased for item in turn.items for each in (item, *item.results))
    return f"{turn.last_seq}-{erased}"


def _latest(turn: Turn, language: Language) -> Markup:
    step = next((step for step in reversed(turn.steps) if step.calls), turn.steps[-1])
    if language != "both":
        return escape(title_of(step, language))
    return in_both(title_of(step, "en"), title_of(step, "zh-CN"))


def _drawn_once(turn: Turn, *reader: object, caller: Callable[[], str]) -> Markup:
    if reader not in turn.drawn:
        turn.drawn[reader] = caller()
    return Markup(turn.drawn[reader])


def context_of(session: Session, turns: list[Turn], **more: Any) -> dict[str, Any]:
    return {
        "session": session,
        "turns": turns,
        "timeline": timeline(turns),
        "hosts": HOST_NAMES,
        "amount": amount,
        "duration": duration,
        "prose": prose,
        "image_url": image_url,
        "embedded": _embedded,
        "findings": [],
        "version": _version,
        "latest": _latest,
        "drawn_once": _drawn_once,
        "original": None,
        "target": None,
        "is_live": False,
        "part": 0,
        "parts": 1,
        "has_model": False,
        **more,
    }


def replay_html(replay: Replay) -> Iterator[bytes]:
    """Yield the file in pieces. The details, which are most of it, never pass through a string."""
    gap, waiting = os.urandom(16).hex(), []

    def leave_gap(turn: Turn) -> str:
        waiting.append(turn)
        return gap

    sheets = []
    for session, turns in replay.sessions:
        findings = [] if session.parent else [f for f in replay.findings if f.severity != "note"]
        context = context_of(session, turns, findings=findings, can_sign=False, embedded=leave_gap)
        html = render("sessions/session.html", "both", **context)
        sheets.append(Sheet(href("session", id=session.id), html))
    main = replay.sessions[0][0]
    document = offline_file(one_line(main.title or main.name, NAME_CHARS_MAX), sheets, ASSETS)
    *pieces, last = document.encode().split(gap.encode())
    for piece, turn in zip(pieces, waiting, strict=True):
        yield from (piece, details_json(turn, LANGUAGES))
    yield last
