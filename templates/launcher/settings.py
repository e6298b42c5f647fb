"""Every variable that the launcher takes. A program's main turns them into its settings once, and passes those on."""

from collections.abc import Mapping, MutableMapping
from pathlib import Path
from typing import NamedTuple

_Variables = Mapping[str, str]


class Identity(NamedTuple):
    """By this a cluster's pods know each other."""

    cluster: str
    # It is "" if the cluster has no token.
    token_file: str


class RemoteSettings(NamedTuple):
    """The way to the store."""

    identity: Identity
    host: str
    port: int


class DatabaseSettings(NamedTuple):
    cluster: str
    # Where the kubelet mounts the URI, and what else may change while a server runs.
    folder: Path
    # An earlier release's server may still be saving to the database.
    awaits_earlier: bool


class TokenSettings(NamedTuple):
    # Each is "" if the spec names no such Secret.
    main_file: str
    teams_file: str
    # There is no file, but one of the makers' own variables for tokens, which can come by envFrom.
    has_variables: bool


class ServerSettings(NamedTuple):
    cluster: str
    # It is "" for every address, of IPv4 and IPv6.
    listen_host: str
    port: int
    max_streams: int
    max_streams_per_namespace: int
    retention_seconds: int
    # It is 0 if there is none.
    memory_limit_bytes: int
    tokens: TokenSettings
    storage: RemoteSettings | DatabaseSettings


class EarlierSettings(NamedTuple):
    """What the operator knows of an earlier release's claims."""

    # The ordinals of those that have a pod to send their file.
    claims: tuple[int, ...]
    shards: int
    replicas: int
    # After a rollback, the store may go on without what that release has saved.
    may_be_lost: bool


class ClaimSettings(NamedTuple):
    """For each program that may have to make the store's file."""

    identity: Identity
    folder: Path
    # The store's. Before the store runs, the earlier claims' files arrive there.
    port: int
    cluster_uid: str
    # The operator says so once the cluster has had a file, unless spec.keepData is false.
    expects_data: bool
    earlier: EarlierSettings


class StoreSettings(NamedTuple):
    claim: ClaimSettings
    listen_host: str
    probe_port: int
    # It is None without spec.backup.
    shared_folder: Path | None


class BucketSettings(NamedTuple):
    # The cluster's own place in the bucket.
    url: str
    endpoint: str
    region: str
    data_folder: Path
    shared_folder: Path
    litestream_folder: Path
    # All variables, since any of them may be a credential.
    litestream_variables: _Variables


class RestoreSettings(NamedTuple):
    claim: ClaimSettings
    bucket: BucketSettings
    # From spec.restoreFrom. Each may be "".
    source_url: str
    source_time: str


class BackupSettings(NamedTuple):
    bucket: BucketSettings
    retention_seconds: int


class HandOverSettings(NamedTuple):
    store: RemoteSettings
    folder: Path
    ordinal: int
    probe_port: int


def for_server(variables: _Variables) -> ServerSettings:
    return ServerSettings(
        cluster=_identity(variables).cluster,
        listen_host=_listen_host(variables),
        port=int(variables["SKETCHLOG_PORT"]),
        max_streams=int(variables["SKETCHLOG_MAX_STREAMS"]),
        max_streams_per_namespace=int(variables["SKETCHLOG_MAX_STREAMS_PER_NAMESPACE"]),
        retention_seconds=round(float(variables["SKETCHLOG_RETENTION_DAYS"]) * 24 * 3600),
        memory_limit_bytes=int(variables.get("SKETCHLOG_MEMORY_LIMIT_BYTES", "0")),
        tokens=TokenSettings(
            main_file=_identity(variables).token_file,
            teams_file=variables.get("SKETCHLOG_TEAMS_FILE", ""),
            has_variables=_gives_only_token_variables(variables),
        ),
        storage=storage(variables),
    )


def adjust_for_makers(variables: MutableMapping[str, str]) -> None:
    """The makers' server and uvicorn read their own variables."""
    # We check the tokens, so the server must not.
    variables.pop("SKETCHLOG_AUTH_TOKEN", None)
    variables.pop("SKETCHLOG_NAMESPACE_TOKENS", None)
    # Longer than common clients and proxies keep an idle connection, so that they close it, and not we.
    variables.setdefault("UVICORN_TIMEOUT_KEEP_ALIVE", "120")
    variables.setdefault("UVICORN_ACCESS_LOG", "false")
    # When this runs out uvicorn answers 500, even to a write that has counted.
    variables.pop("UVICORN_TIMEOUT_GRACEFUL_SHUTDOWN", None)
    # A reloader would import the server without us.
    variables.pop("UVICORN_RELOAD", None)


def for_store(variables: _Variables) -> StoreSettings:
    shared_folder = variables.get("SKETCHLOG_BACKUP_FOLDER")
    return StoreSettings(
        claim=_claim(variables),
        listen_host=_listen_host(variables),
        probe_port=int(variables["SKETCHLOG_PROBE_PORT"]),
        shared_folder=None if shared_folder is None else Path(shared_folder),
    )


def for_restore(variables: _Variables) -> RestoreSettings:
    return RestoreSettings(
        claim=_claim(variables),
        bucket=_bucket(variables),
        source_url=variables.get("SKETCHLOG_RESTORE_URL", ""),
        source_time=variables.get("SKETCHLOG_RESTORE_TIME", ""),
    )


def for_backup(variables: _Variables) -> BackupSettings:
    return BackupSettings(_bucket(variables), int(variables["SKETCHLOG_BACKUP_RETENTION_SECONDS"]))


def for_hand_over(variables: _Variables) -> HandOverSettings:
    return HandOverSettings(
        store=_remote(variables),
        folder=data_folder(variables),
        ordinal=int(variables["SKETCHLOG_EARLIER_ORDINAL"]),
        probe_port=int(variables["SKETCHLOG_PROBE_PORT"]),
    )


def for_ask(variables: _Variables) -> BucketSettings | RemoteSettings | DatabaseSettings:
    """It runs in a server's container, or in the one that has the bucket's credentials."""
    if "SKETCHLOG_LITESTREAM_FOLDER" in variables:
        return _bucket(variables)
    return storage(variables)


def storage(variables: _Variables) -> RemoteSettings | DatabaseSettings:
    if "SKETCHLOG_DATABASE_FOLDER" not in variables:
        return _remote(variables)
    return DatabaseSettings(
        cluster=variables["SKETCHLOG_CLUSTER"],
        folder=Path(variables["SKETCHLOG_DATABASE_FOLDER"]),
        awaits_earlier="SKETCHLOG_AWAITS_EARLIER" in variables,
    )


def data_folder(variables: _Variables) -> Path:
    return Path(variables["SKETCHLOG_DATA_FOLDER"])


def _gives_only_token_variables(variables: _Variables) -> bool:
    """Beside a file they open nothing, and during an upgrade the earlier release's ConfigMap has one."""
    has_variable = "SKETCHLOG_AUTH_TOKEN" in variables or bool(variables.get("SKETCHLOG_NAMESPACE_TOKENS"))
    return has_variable and "SKETCHLOG_TOKEN_FILE" not in variables


def _listen_host(variables: _Variables) -> str:
    """Outside a pod, as in the demo, it is loopback."""
    return variables.get("SKETCHLOG_LISTEN_HOST", "")


def _identity(variables: _Variables) -> Identity:
    return Identity(variables["SKETCHLOG_CLUSTER"], variables.get("SKETCHLOG_TOKEN_FILE", ""))


def _remote(variables: _Variables) -> RemoteSettings:
    host, _, port = variables["SKETCHLOG_STORE_ADDRESS"].rpartition(":")
    return RemoteSettings(_identity(variables), host, int(port))


def _claim(variables: _Variables) -> ClaimSettings:
    ordinals = variables.get("SKETCHLOG_EARLIER_CLAIMS", "").split()
    return ClaimSettings(
        identity=_identity(variables),
        folder=data_folder(variables),
        port=int(variables["SKETCHLOG_LISTEN_PORT"]),
        cluster_uid=variables.get("SKETCHLOG_CLUSTER_UID", ""),
        expects_data=bool(variables.get("SKETCHLOG_EXPECTS_DATA")),
        earlier=EarlierSettings(
            claims=tuple(map(int, ordinals)),
            shards=int(variables.get("SKETCHLOG_EARLIER_SHARDS", "1")),
            replicas=int(variables.get("SKETCHLOG_EARLIER_REPLICAS", "1")),
            may_be_lost="SKETCHLOG_EARLIER_MAY_BE_LOST" in variables,
        ),
    )


def _bucket(variables: _Variables) -> BucketSettings:
    return BucketSettings(
        url=variables["SKETCHLOG_BACKUP_URL"],
        endpoint=variables.get("SKETCHLOG_BACKUP_ENDPOINT", ""),
        region=_region(variables),
        data_folder=data_folder(variables),
        shared_folder=Path(variables["SKETCHLOG_BACKUP_FOLDER"]),
        litestream_folder=Path(variables["SKETCHLOG_LITESTREAM_FOLDER"]),
        litestream_variables=_for_litestream(variables),
    )


def _region(variables: _Variables) -> str:
    """Litestream itself takes no notice of Amazon's variables for it."""
    names = ("SKETCHLOG_BACKUP_REGION", "AWS_REGION", "AWS_DEFAULT_REGION")
    regions = (variables.get(name, "").strip() for name in names)
    return next(filter(None, regions), "")


def _for_litestream(variables: _Variables) -> _Variables:
    # A Secret that was made with echo ends in a newline.
    trimmed = {name: value.strip() for name, value in variables.items()}
    # With this one set, Litestream cannot use S3 at all.
    bundle = trimmed.pop("AWS_CA_BUNDLE", "")
    if bundle:
        trimmed.setdefault("SSL_CERT_FILE", bundle)
    return trimmed
