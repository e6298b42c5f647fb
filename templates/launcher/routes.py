"""Picks the storage that a pod's settings name."""

from launcher.settings import DatabaseSettings, RemoteSettings
from launcher.storage.connection import Route
from launcher.storage.remote import Store


def route_for(storage: RemoteSettings | DatabaseSettings) -> Route:
    if isinstance(storage, RemoteSettings):
        return Route(Store(storage))
    from launcher.postgres.storage import Postgres  # its driver takes memory

    return Route(Postgres(storage))
