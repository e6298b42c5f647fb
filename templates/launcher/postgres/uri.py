"""Reads a database's URI as people have it. No message may quote it, since any part could be of a password."""

import re
import ssl
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlencode

from launcher.postgres.failures import InvalidURI

# The password reaches to the last @, so that one which is not escaped works too.
_URI = re.compile(r"postgres(?:ql)?(?:\+\w+)?://(?:(?P<user>[^:/?]*)(?::(?P<password>.*))?@)?(?P<place>[^?\s]*)(?:\?(?P<query>.*))?", re.IGNORECASE)
_HOST = re.compile(r"(?:[\w.%-]*|\[[\w:.%]+\])(?::\d{1,5})?")
_MODES = {mode: mode for mode in ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")} | {"true": "require", "false": "disable"}
# These are for other clients. asyncpg would pass them to the database, which does not know them.
_IGNORED = {
    "channel_binding", "connect_timeout", "fallback_application_name", "gssencmode", "keepalives", "keepalives_count", "keepalives_idle",
    "keepalives_interval", "load_balance_hosts", "pgbouncer", "prepared_statement_cache_size", "sslcompression", "sslsni", "statement_cache_size",
}


class Address(NamedTuple):
    """As asyncpg takes it."""

    dsn: str
    user: str | None
    password: str | None


def address_of(uri: str, ca_file: str) -> Address:
    match = _URI.fullmatch(uri)
    if match is None:
        raise InvalidURI("must be one line that starts with postgresql://")
    hosts = match["place"].partition("/")[0].split(",")
    if not all(map(_HOST.fullmatch, hosts)):
        raise InvalidURI("has no valid host and port, as in postgresql://USER:PASSWORD@HOST:5432/DATABASE")
    options = {name: value for name, value in parse_qsl(match["query"]) if name not in _IGNORED}
    # Only to choose among several, since PgBouncer may give the driver an outdated answer.
    options["target_session_attrs"] = "primary" if len(hosts) > 1 else "any"
    dsn = f"postgresql://{match['place']}?{urlencode(_with_tls(options, ca_file))}"
    return Address(dsn, unquote(match["user"] or "") or None, unquote(match["password"] or "") or None)


def _with_tls(options: dict[str, str], ca_file: str) -> dict[str, str]:
    root = ca_file or options.pop("sslrootcert", "")
    default = "verify-full" if root else "prefer"
    mode = _MODES.get(options.pop("sslmode", options.pop("ssl", default)).lower())
    if mode is None:
        raise InvalidURI("has an sslmode that is none of " + ", ".join(_MODES))
    if root == "system" or not root and mode.startswith("verify"):
        root = ssl.get_default_verify_paths().cafile
    return options | {"sslmode": mode} | ({"sslrootcert": root} if root else {})
