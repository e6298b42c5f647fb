"""Says what the driver's errors mean. The statuses are those by which the operator names them."""

import ssl
from http import HTTPStatus

import asyncpg  # type: ignore[import-untyped]

from launcher.faults import Fault
from launcher.storage.connection import Unavailable

ERRORS = (OSError, asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError)


class Full(Fault):
    def __init__(self) -> None:
        super().__init__("cannot save to the database: it is full", HTTPStatus.INSUFFICIENT_STORAGE)


class InvalidURI(Unavailable):
    def __init__(self, cause: str) -> None:
        super().__init__(f"URI {cause}", HTTPStatus.BAD_REQUEST)


def read_only() -> Unavailable:
    return Unavailable("is read-only, or a standby", HTTPStatus.LOCKED)


def meaning_of(error: Exception) -> Fault | Unavailable:
    """For an error before a COMMIT was sent. A Fault says that nothing has counted."""
    match error:
        case asyncpg.DiskFullError():
            return Full()
        case asyncpg.DataCorruptedError() | asyncpg.IndexCorruptedError():
            return Fault(f"the database is damaged: {error}", HTTPStatus.INTERNAL_SERVER_ERROR)
        case asyncpg.ReadOnlySQLTransactionError() | asyncpg.TargetServerAttributeNotMatched():
            return read_only()
        case asyncpg.ClientConfigurationError() | asyncpg.UndefinedObjectError():  # their words might quote the URI
            return InvalidURI("has an option that is unknown, or not valid")
        case asyncpg.InvalidAuthorizationSpecificationError():
            cause, status = "refuses the login", HTTPStatus.UNAUTHORIZED
        case asyncpg.ProtocolViolationError() if "authentication failed" in str(error):  # PgBouncer has one code for all
            cause, status = "refuses the login", HTTPStatus.UNAUTHORIZED
        case asyncpg.InvalidCatalogNameError():
            cause, status = "does not exist", HTTPStatus.NOT_FOUND
        case asyncpg.InsufficientPrivilegeError() | asyncpg.InvalidSchemaNameError():
            cause, status = "does not let this user make or use the tables", HTTPStatus.FORBIDDEN
        case ssl.SSLError() | FileNotFoundError():
            cause, status = "cannot be trusted over TLS", HTTPStatus.UPGRADE_REQUIRED
        case _:
            cause, status = "is out of reach", HTTPStatus.FAILED_DEPENDENCY
    return Unavailable(f"{cause}: {str(error) or 'no answer'}", status)
