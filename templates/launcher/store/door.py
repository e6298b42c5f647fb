"""Decides who may call the store: whoever has the main token, or had it within the last ten minutes.

That lets running servers through while a new token reaches the pods, or while they are replaced by ones that have it.
"""

import hmac
import time
from http import HTTPStatus

from launcher import tokens
from launcher.faults import Fault
from launcher.settings import Identity

# As long as Kubernetes gives a rollout to make progress.
_TICKET_SECONDS = 600


class Door:
    def __init__(self, identity: Identity, key: bytes) -> None:
        self._cluster = identity.cluster
        self._token_file = identity.token_file
        self._key = key

    def admit(self, cluster: str, proof: str, ticket: str) -> str:
        """Returns the ticket for next time."""
        if cluster != self._cluster:
            raise Fault("it is the store of another cluster", HTTPStatus.FAILED_DEPENDENCY)
        expected = tokens.proof_of(self._token_file)
        if not self._token_file or proof and _equal(proof, expected):
            return self._new_ticket()
        if has_expired(ticket) or not _equal(ticket, self._ticket_until(_expiry_of(ticket))):
            raise Fault("it refuses this pod's token", HTTPStatus.UNAUTHORIZED)
        # A Secret that has been emptied opens nothing, but those who are in may stay until it is mended.
        return ticket if expected else self._new_ticket()

    def _new_ticket(self) -> str:
        return self._ticket_until(int(time.time()) + _TICKET_SECONDS)

    def _ticket_until(self, expiry: int) -> str:
        return f"{expiry}:{hmac.digest(self._key, str(expiry).encode(), 'sha256').hex()}"


def has_expired(ticket: str) -> bool:
    return time.time() >= _expiry_of(ticket)


def _expiry_of(ticket: str) -> int:
    expiry = ticket.partition(":")[0]
    return int(expiry) if expiry.isdecimal() else 0


def _equal(given: str, expected: str) -> bool:
    return given.isascii() and hmac.compare_digest(given, expected)
