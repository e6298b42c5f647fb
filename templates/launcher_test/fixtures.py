"""What the tests share."""

import asyncio
import contextlib
import io
import selectors
import tempfile
import unittest
from pathlib import Path
from unittest import mock

from launcher import entries
from launcher.server.access import Tokens
from launcher.settings import BucketSettings, ClaimSettings, EarlierSettings, Identity, TokenSettings
from launcher.sqlite.file import File
from launcher.storage.connection import Route
from launcher.storage.model import Change, Position, Usage
from launcher.storage.tables import Tables


class Stopped(BaseException):
    """The container would have ended. Its text is the termination message."""


def _raise_stopped(message):
    raise Stopped(message)


class TestCase(unittest.IsolatedAsyncioTestCase):
    """Has a folder, keeps what is printed, and turns the end of the container into Stopped."""

    def setUp(self):
        asyncio.get_event_loop().set_debug(False)  # it would take most of the time
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.log = io.StringIO()
        self.enterContext(contextlib.redirect_stdout(self.log))
        self.enterContext(contextlib.redirect_stderr(self.log))
        self.enterContext(mock.patch("launcher.faults.leave_message", _raise_stopped))

    def assert_stops(self, pattern):
        return self.assertRaisesRegex(Stopped, pattern)

    @contextlib.contextmanager
    def assert_status(self, status, pattern=""):
        """For a Fault, and for anything else that is raised with a status."""
        with self.assertRaises(Exception) as raised:  # noqa: B017
            yield raised
        self.assertEqual(getattr(raised.exception, "status", raised.exception), status)
        self.assertRegex(str(raised.exception), pattern or ".")

    def open_file(self, name="store.db"):
        return self.enterContext(contextlib.closing(File(self.folder / name)))


class _SkippingSelector(selectors.SelectSelector):
    """Moves a clock on, where the event loop would wait."""

    now = 1000.0

    def select(self, timeout=None):
        if timeout is None or self.now > 10_000:
            raise AssertionError("the test waits for something that never comes")
        self.now += timeout
        return super().select(0)


class TestCaseWithoutWaits(TestCase):
    """Time passes only when every task waits, and then at once. It is not for sockets or threads."""

    def run(self, result=None):
        selector = _SkippingSelector()
        with mock.patch("selectors.DefaultSelector", lambda: selector), mock.patch("time.monotonic", lambda: selector.now):
            return super().run(result)


class LocalStorage:
    """Storage and its session in one, with no network before the tables."""

    name = "the store"
    retry_seconds = 0.1

    def __init__(self, file):
        self.tables = Tables(file)
        self.read = self.tables.read
        self.fold = self.tables.fold
        self.page = self.tables.page
        self.export = self.tables.export
        self.namespaces = self.tables.namespaces
        self.share_teams = self.tables.share_teams
        self.has_room = True
        self._batches = 0

    def route(self):
        return Route(self)

    async def open(self):
        return self

    async def commit(self, writer, batch, changes, is_repeat):
        return await self.tables.commit(writer, batch, changes, self.has_room)

    async def keep_time(self, seen_uptime, seconds):
        return await self.tables.keep_time(seen_uptime, seconds, self.has_room)

    async def usage(self):
        return Usage(await self.tables.count())

    def is_closed(self):
        return False

    def close(self):
        pass

    async def change(self, *changes):
        """As another server would."""
        self._batches += 1
        await self.tables.commit("another server", self._batches, list(changes), has_room=True)

    async def total(self, name):
        [tail] = await self.read([Position(name)])
        sketch = entries.replay(tail.entries)
        return sketch and sketch.total_events


def write(name, *latencies, origins=()):
    return Change(name, entries.of_events(latencies, [], {}), list(origins))


def deletion(name):
    return Change(name, None, [])


def tokens_in(folder, main, teams=None, notices=None):
    """Mounts the Secrets, and returns a server's view of them."""
    (folder / "token").write_text(main)
    (folder / "teams").write_text(teams or "")
    settings = TokenSettings(str(folder / "token"), "" if teams is None else str(folder / "teams"), has_variables=False)
    return Tokens(settings, notices or mock.Mock())


def compressed(*latencies):
    """Returns a state as a backup has it, and as the makers' server saves it."""
    return entries.compressed_state([entries.of_events(latencies, [], {}).entry])


def claim_settings(folder, claims=(), shards=1, replicas=1):
    earlier = EarlierSettings(claims, shards, replicas, may_be_lost=False)
    return ClaimSettings(Identity("ns/c", ""), folder, port=0, cluster_uid="uid", expects_data=False, earlier=earlier)


def bucket_settings(folder, **variables):
    return BucketSettings("s3://bucket/ns/c", "", "", folder, folder, folder, variables)
