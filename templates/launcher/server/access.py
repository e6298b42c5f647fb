"""Tokens. They are checked where a stream is touched, since a path does not say which namespace a handler will use."""

import hmac
import json
from typing import NamedTuple

from starlette.requests import HTTPConnection
from starlette.types import Scope

from launcher import tokens
from launcher.faults import stop
from launcher.settings import TokenSettings


class Access(NamedTuple):
    # None is for all of them.
    namespaces: frozenset[str] | None

    def allows(self, namespace: str) -> bool:
        return self.namespaces is None or namespace in self.namespaces


EVERYTHING = Access(None)
NOTHING = Access(frozenset())


class Tokens:
    def __init__(self, settings: TokenSettings) -> None:
        """Stops the container if a Secret is not usable."""
        self._known: list[tuple[bytes, Access]] = []
        if settings.main is not None:
            self._known.append((tokens.usable(settings.main).encode(), EVERYTHING))
        self._known += _teams(tokens.trimmed(settings.teams))
        if self._known and not settings.has_file:
            stop("TokenInvalid", "a variable gives the servers a token that the store would not ask for; name its Secret in spec.auth")

    def access_of(self, scope: Scope) -> Access:
        if not self._known:
            return EVERYTHING
        connection = HTTPConnection(scope)
        given = connection.headers.get("x-sketchlog-auth-token", "")
        if not given and scope["type"] == "websocket":  # a browser can set no header on one
            given = connection.cookies.get("sketchlog_auth", "")
        return next((access for token, access in self._known if hmac.compare_digest(given.encode(), token)), NOTHING)


def _teams(text: str) -> list[tuple[bytes, Access]]:
    field = "the Secret of spec.auth.namespaceTokensSecretRef"
    try:
        teams = json.loads(text or "{}")
    except json.JSONDecodeError as error:
        stop("TokenInvalid", f"{field} is not JSON: {error}")
    if not isinstance(teams, dict) or not all(token and _is_list_of_names(names) for token, names in teams.items()):
        stop("TokenInvalid", f'{field} must give each token a list of namespaces, as in {{"TOKEN": ["pay"]}}')
    return [(token.encode(errors="replace"), Access(frozenset(names))) for token, names in teams.items()]


def _is_list_of_names(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(name, str) and name for name in value)
