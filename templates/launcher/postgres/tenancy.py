"""Makes the tables, and keeps a database to one cluster."""

import secrets
import time
from http import HTTPStatus

from launcher.earlier import table
from launcher.postgres.database import Database
from launcher.postgres.mounted import Mounted
from launcher.storage.connection import Unavailable
from launcher.storage.tables import SCHEMA, VERSION

# A cluster that is made again takes over once its predecessor's heartbeat has stood still for this long.
_QUIET_SECONDS = 15
# If we have not looked for longer, the database may have been away for the other cluster too.
_GAP_SECONDS = 3


class Tenancy:
    def __init__(self, cluster: str, mounted: Mounted) -> None:
        self._cluster = cluster
        self._mounted = mounted
        self._heartbeat = ""
        self._quiet_since = 0.0
        self._last_look = 0.0

    async def move_in(self, database: Database) -> None:
        async with database.transaction():
            has_tables = await _has_table(database, "slc_state")
        if not has_tables:
            await self._make_tables(database)
        async with database.transaction():
            await self._check(database)

    async def renew(self, database: Database) -> None:
        """This is also the write by which a database is found to be read-only."""
        async with database.transaction():
            await self._check(database)
            await database.fetch("UPDATE slc_state SET value = ? WHERE name = 'heartbeat'", secrets.token_hex(8))

    async def _make_tables(self, database: Database) -> None:
        async with database.transaction([b"tables"]):
            if await _has_table(database, "slc_state"):  # another server came first
                return
            if self._mounted.expects_data():
                raise Unavailable("has no tables, though this cluster has had streams in a database", HTTPStatus.GONE)
            await database.run_script(SCHEMA)
            facts = {"cluster": self._cluster, "cluster_uid": self._mounted.cluster_uid(), "heartbeat": ""}
            if await _has_table(database, table.NAME):
                facts[table.PROGRESS] = table.START
            await database.execute_many("INSERT INTO slc_state VALUES (?, ?)", list(facts.items()))

    async def _check(self, database: Database) -> None:
        state = dict(await database.fetch("SELECT name, value FROM slc_state"))
        if int(state["version"]) > VERSION:
            raise Unavailable("has the tables of a newer operator", HTTPStatus.NOT_IMPLEMENTED)
        if state["cluster"] != self._cluster:
            raise Unavailable(f"belongs to the cluster {state['cluster']}", HTTPStatus.CONFLICT)
        uid = self._mounted.cluster_uid()
        if state["cluster_uid"] == uid:
            return
        if not self._has_stood_still(state["heartbeat"]):
            raise Unavailable("is in use by another cluster of this name", HTTPStatus.CONFLICT)
        await database.fetch("UPDATE slc_state SET value = ? WHERE name = 'cluster_uid'", uid)

    def _has_stood_still(self, heartbeat: str) -> bool:
        now = time.monotonic()
        if heartbeat != self._heartbeat or now - self._last_look > _GAP_SECONDS:
            self._quiet_since = now
        self._heartbeat = heartbeat
        self._last_look = now
        return now - self._quiet_since > _QUIET_SECONDS


async def _has_table(database: Database, name: str) -> bool:
    return bool(await database.fetch("SELECT 1 FROM pg_tables WHERE tablename = ? AND schemaname = ANY (current_schemas(false))", name))
