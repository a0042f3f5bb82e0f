"""Who holds which credential. Every one starts with `aura_`, so that masking finds it."""

import hmac
import os
import secrets
import time
from base64 import urlsafe_b64decode, urlsafe_b64encode
from typing import Literal, NamedTuple

from msgspec import Struct, json

from aura.schema.home import Home
from aura.schema.replacing import replacing

SIGN_IN_LINK_SECONDS = 3600
SIGN_IN_LINKS_MAX = 100
GRANT_SIGNATURE_CHARS = 32

Holder = Literal["agent", "terminal", "browser"]


class Grant(NamedTuple):
    """An agent's authority in one workspace: that of a host's shell, or of a view-only link."""

    folder: str
    view_only: bool = False
    fingerprint: str = ""  # A link is good only for the workspace that then had the folder.


class _Stored(Struct):
    agent: str
    person: str


def _fresh(kind: str) -> str:
    return f"aura_{kind}_{secrets.token_hex(24)}"


def _same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(), expected.encode())


class Credentials:
    def __init__(self, home: Home, port: int) -> None:
        try:
            stored = json.decode(home.credentials.read_bytes(), type=_Stored)
        except (FileNotFoundError, ValueError):
            stored = _Stored(_fresh("agent"), _fresh("person"))
            with replacing(home.credentials) as file:
                file.write(json.encode(stored))
        self.agent = stored.agent
        self._person = stored.person
        self._port = port
        self._sign_in_codes: dict[str, float] = {}
        # A client shows `knock` and expects `answer` before it sends anything else, so a
        # program that took over a dead daemon's port learns nothing that is still of use.
        self.knock = _fresh("agent")
        self.answer = _fresh("agent")

    def holder_of(self, token: str) -> Holder | None:
        if _same(token, self.agent):
            return "agent"
        if _same(token, self._person):
            return "terminal"
        nonce = token.removeprefix("aura_browser_")[:24]
        return "browser" if _same(token, self._browser_token(nonce)) else None

    def token_for(self, grant: Grant) -> str:
        """The token spells out its grant and is signed, so nothing needs to be stored."""
        kind = "v" if grant.view_only else "w"
        claim = os.fsencode(f"{grant.fingerprint}:{grant.folder}")
        return self._signed(kind + urlsafe_b64encode(claim).decode().strip("="))

    def grant_of(self, token: str) -> Grant | None:
        claim = token.removeprefix("aura_agent_")[:-GRANT_SIGNATURE_CHARS]
        if not _same(token, self._signed(claim)):
            return None
        fingerprint, _, folder = os.fsdecode(urlsafe_b64decode(claim[1:] + "==")).partition(":")
        return Grant(folder, claim[0] == "v", fingerprint)

    def _signed(self, claim: str) -> str:
        signature = hmac.digest(self.agent.encode(), claim.encode(), "sha256").hex()
        return f"aura_agent_{claim}{signature[:GRANT_SIGNATURE_CHARS]}"

    def is_knock(self, token: str) -> bool:
        return _same(token, self.knock)

    def _browser_token(self, nonce: str) -> str:
        """Tie the token to the port: whoever gets that port next can read what browsers kept."""
        signature = hmac.digest(self._person.encode(), f"{self._port}:{nonce}".encode(), "sha256")
        return f"aura_browser_{nonce}{signature.hex()}"

    def issue_sign_in_code(self) -> str:
        code = _fresh("signin")
        recent = list(self._sign_in_codes.items())[1 - SIGN_IN_LINKS_MAX :]
        self._sign_in_codes = dict([*recent, (code, time.time() + SIGN_IN_LINK_SECONDS)])
        return code

    def redeem(self, code: str) -> str | None:
        """Exchange a sign-in code, once, for a browser's token."""
        issued = next((each for each in self._sign_in_codes if _same(code, each)), None)
        if issued and self._sign_in_codes.pop(issued) > time.time():
            return self._browser_token(secrets.token_hex(12))
        return None
