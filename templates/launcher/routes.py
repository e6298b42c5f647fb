"""Picks the storage that a pod's variables name."""

from collections.abc import Mapping

from launcher.storage.connection import Route
from launcher.storage.remote import Store


def route_for(variables: Mapping[str, str]) -> Route:
    if "SKETCHLOG_DATABASE_FOLDER" not in variables:
        return Route(Store(variables))
    from launcher.postgres.storage import Postgres  # its driver takes memory

    return Route(Postgres(variables))
