"""Tokens. They are checked where a stream is touched, since a path does not say which namespace a handler will use.

They come from files, which the kubelet keeps up to date. A file that is not usable leaves the last good tokens in force.
"""

import asyncio
import hashlib
import json
import time
from http import HTTPStatus
from typing import NamedTuple

from starlette.requests import HTTPConnection
from starlette.types import Scope

from launcher import tokens
from launcher.faults import Fault, stop
from launcher.server.notices import Notices
from launcher.settings import TokenSettings
from launcher.storage.connection import Connection

_STILL_IN_FORCE = "the last good Secret stays in force"


class Access(NamedTuple):
    # None is for all of them.
    namespaces: frozenset[str] | None

    def allows(self, namespace: str) -> bool:
        return self.namespaces is None or namespace in self.namespaces

    def check(self, namespace: str) -> None:
        if not self.allows(namespace):
            raise Fault(f"Forbidden namespace: this token may not use {namespace!a:.100}", HTTPStatus.FORBIDDEN)


EVERYTHING = Access(None)
NOTHING = Access(frozenset())


class Tokens:
    def __init__(self, settings: TokenSettings, notices: Notices) -> None:
        """Stops the container if the main token is not usable, since the store would not let it in."""
        self._settings = settings
        self._notices = notices
        # Only digests are kept, so a lookup's time says nothing about a token.
        self._main = ""
        self._teams: dict[str, Access] = {}
        self._teams_text: str | None = None
        self._is_teams_file_broken = False
        # When a server read the teams from a good file. It is 0 if none has, and None until storage has been asked.
        self._teams_read_at: float | None = None
        if settings.has_variables:
            stop("TokenInvalid", "a variable gives the servers a token, which they would ignore; name its Secret in spec.auth")
        self.refresh()

    def access_of(self, scope: Scope) -> Access:
        if not self._settings.main_file:
            return EVERYTHING
        for token in _offered_in(scope):
            digest = _digest_of(token)
            if digest == self._main:
                return EVERYTHING
            if digest in self._teams:
                return self._teams[digest]
        return NOTHING

    def refusal(self) -> Fault:
        """Returns the answer to a request that has no access."""
        if self._teams_read_at is None:
            return Fault("the server is still fetching the teams' tokens; try again", HTTPStatus.SERVICE_UNAVAILABLE)
        return Fault("Unauthorized", HTTPStatus.UNAUTHORIZED)

    async def follow_files(self) -> None:
        while True:
            await asyncio.sleep(1)
            self.refresh()

    def refresh(self) -> None:
        if self._settings.main_file:
            self._read_main()
        self._read_teams()

    async def share_teams(self, connection: Connection) -> None:
        """A good file always wins. With a broken one, the tokens that any server has read last do, so storage keeps those."""
        saved_at, saved = json.loads(await connection.share_teams("") or "[0, {}]")
        read_at = self._teams_read_at or 0
        if self._is_teams_file_broken and saved_at >= read_at:
            self._teams = {digest: Access(frozenset(names)) for digest, names in saved.items()}
            self._teams_read_at = saved_at
        elif saved_at < read_at and (saved or self._settings.teams_file):
            await connection.share_teams(json.dumps([read_at, {digest: sorted(access.namespaces or ()) for digest, access in self._teams.items()}]))

    def _read_main(self) -> None:
        try:
            self._main = _digest_of(tokens.usable(tokens.text_of(self._settings.main_file)))
            self._notices.withdraw("main token")
        except tokens.Unusable as cause:
            if not self._main:
                stop(cause.reason, str(cause))
            self._notices.post("main token", f"spec.auth.tokenSecretRef: {cause}; {_STILL_IN_FORCE}, but no new server can start")

    def _read_teams(self) -> None:
        text = self._settings.teams_file and tokens.text_of(self._settings.teams_file)
        if text == self._teams_text:
            return
        self._teams_text = text
        try:
            self._teams = _teams_in(text)
        except tokens.Unusable as cause:
            self._is_teams_file_broken = True
            self._notices.post("teams", f"spec.auth.namespaceTokensSecretRef: {cause}; {_STILL_IN_FORCE}")
            return
        self._is_teams_file_broken = False
        self._teams_read_at = time.time()
        self._notices.withdraw("teams")


def _offered_in(scope: Scope) -> list[str]:
    """A gateway may add an Authorization of its own, so each is tried."""
    connection = HTTPConnection(scope)
    offered = [connection.headers.get("x-sketchlog-auth-token", "")]
    scheme, _, credentials = connection.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        offered.append(credentials.strip())
    if scope["type"] == "websocket":  # a browser can set no header on one
        offered.append(connection.cookies.get("sketchlog_auth", ""))
    return [token for token in offered if token]


def _digest_of(token: str) -> str:
    """A stored format. It differs from the proof that opens the store."""
    return hashlib.sha256(b"sketchlog token " + token.encode(errors="replace")).hexdigest()


def _teams_in(text: str) -> dict[str, Access]:
    try:
        teams = json.loads(text or "{}")
    except (ValueError, RecursionError) as error:
        raise tokens.Unusable("TokenInvalid", f"the Secret is not JSON: {error}") from None
    if not isinstance(teams, dict) or not all(map(_is_list_of_names, teams.values())):
        raise tokens.Unusable("TokenInvalid", 'the Secret must give each token a list of namespaces, as in {"TOKEN": ["pay"]}')
    if not all(map(tokens.trimmed, teams)):
        raise tokens.Unusable("TokenEmpty", "a token in the Secret is empty")
    return {_digest_of(tokens.trimmed(token)): Access(frozenset(names)) for token, names in teams.items()}


def _is_list_of_names(value: object) -> bool:
    """An empty one takes a team's last namespace away, and must not count as a broken edit."""
    return isinstance(value, list) and all(isinstance(name, str) and name for name in value)
