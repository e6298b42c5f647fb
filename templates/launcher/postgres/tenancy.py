"""Makes the tables, and keeps a database to one cluster."""

import secrets
import time
from http import HTTPStatus

from launcher.earlier import rollback, table
from launcher.postgres import room
from launcher.postgres.database import Database
from launcher.postgres.mounted import Mounted
from launcher.storage.connection import Unavailable
from launcher.storage.crowding import MEASUREMENTS
from launcher.storage.schema import SCHEMA, TABLES, VERSION

# A cluster that is made again takes over once its predecessor's heartbeat has stood still for this long.
_QUIET_SECONDS = 15
# If we have not looked for longer, the database may have been away for the other cluster too.
_GAP_SECONDS = 3
# Trying to compress an entry only costs, and so does cutting up one that fits in a page.
_ENTRIES_AS_THEY_ARE = "ALTER TABLE slc_entries ALTER data SET STORAGE EXTERNAL, SET (toast_tuple_target = 8160)"


class Tenancy:
    def __init__(self, cluster: str, mounted: Mounted, awaits_earlier: bool) -> None:
        self._cluster = cluster
        self._mounted = mounted
        self._awaits_earlier = awaits_earlier
        self._has_seen_no_tables = False
        self._heartbeat = ""
        self._quiet_since = 0.0
        self._last_look = 0.0

    async def move_in(self, database: Database) -> None:
        async with database.transaction():
            tables = await _tables_in(database)
        if TABLES.isdisjoint(tables):
            self._has_seen_no_tables = True
            await self._make_tables(database)
        elif self._awaits_earlier and not self._has_seen_no_tables:
            rollback.refuse_second_upgrade()
        elif not all(tables.get(name) for name in TABLES):  # pg_restore makes the keys last
            raise Unavailable("has only a part of its tables", HTTPStatus.GONE)
        await self._check(database)

    async def renew(self, database: Database) -> None:
        """This is also the write by which a database is found to be read-only, or a table to be unusable."""
        await self._check(database)
        async with database.transaction():
            await database.run_script(f"LOCK {', '.join(sorted(TABLES))} IN ROW EXCLUSIVE MODE")
            await database.fetch("UPDATE slc_state SET value = ? WHERE name = 'heartbeat'", secrets.token_hex(8))

    async def _make_tables(self, database: Database) -> None:
        async with database.transaction([b"tables"]):
            if "slc_state" in await _tables_in(database):  # another server came first
                return
            if self._mounted.expects_data():
                raise Unavailable("has no tables, though this cluster has had streams in a database", HTTPStatus.GONE)
            await database.run_script(SCHEMA)
            await database.run_script(room.RESERVE)
            await database.run_script(_ENTRIES_AS_THEY_ARE)
            if self._awaits_earlier:  # that has shown that we could, and is rolled back
                raise Unavailable("is still in use by an earlier release's server", HTTPStatus.TOO_EARLY)
            facts = {"cluster": self._cluster, "cluster_uid": self._mounted.cluster_uid(), "heartbeat": ""}
            facts |= await table.first_facts(database)
            await database.execute_many("INSERT INTO slc_state VALUES (?, ?)", list(facts.items()))

    async def _check(self, database: Database) -> None:
        async with database.transaction():
            state = dict(await database.fetch("SELECT name, value FROM slc_state WHERE name <> ?", MEASUREMENTS))
        if not state.keys() >= {"version", "cluster", "cluster_uid", "heartbeat"}:
            raise Unavailable("has tables that have been emptied", HTTPStatus.GONE)
        if int(state["version"]) > VERSION:
            raise Unavailable("has the tables of a newer operator", HTTPStatus.NOT_IMPLEMENTED)
        if state["cluster"] != self._cluster:
            raise Unavailable(f"belongs to the cluster {state['cluster']}", HTTPStatus.CONFLICT)
        if state["cluster_uid"] != self._mounted.cluster_uid():
            await self._succeed_namesake(database, state)

    async def _succeed_namesake(self, database: Database, state: dict[str, str]) -> None:
        async with database.transaction():  # the other's silence means something only while writes get through
            await database.fetch("UPDATE slc_state SET value = value WHERE name = 'cluster_uid'")
        if not self._has_stood_still(state["heartbeat"]):
            raise Unavailable("is in use by another cluster of this name", HTTPStatus.CONFLICT)
        async with database.transaction():
            last_save = await table.last_save(database)
        rollback.check_table(state, last_save)
        async with database.transaction():
            await database.fetch("UPDATE slc_state SET value = ? WHERE name = 'cluster_uid'", self._mounted.cluster_uid())

    def _has_stood_still(self, heartbeat: str) -> bool:
        now = time.monotonic()
        if heartbeat != self._heartbeat or now - self._last_look > _GAP_SECONDS:
            self._quiet_since = now
        self._heartbeat = heartbeat
        self._last_look = now
        return now - self._quiet_since > _QUIET_SECONDS


async def _tables_in(database: Database) -> dict[str, bool]:
    """Returns whether each has an index."""
    return dict(await database.fetch("SELECT tablename, hasindexes FROM pg_tables WHERE schemaname = current_schema()"))
