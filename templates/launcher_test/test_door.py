import asyncio
import time
from unittest import mock

from launcher import tokens
from launcher.faults import Fault
from launcher.settings import Identity, RemoteSettings
from launcher.storage.connection import Unavailable
from launcher.storage.remote import Store
from launcher.store.door import Door
from launcher.store.ports import Ports
from launcher_test import fixtures


class DoorTest(fixtures.TestCase):
    def setUp(self):
        super().setUp()
        self.file = self.folder / "token"
        self.file.write_text("first\n")
        self.identity = Identity("ns/c", str(self.file))
        self.door = Door(self.identity, b"key")
        self.proof = tokens.proof_of(str(self.file))

    def test_a_ticket_outlasts_its_token_for_ten_minutes_and_does_not_renew_itself(self):
        ticket = self.door.admit("ns/c", self.proof, "")
        self.file.write_text("second")
        self.assertRaises(Fault, self.door.admit, "ns/c", self.proof, "")
        now = time.time()
        with mock.patch("time.time", return_value=now + 500):
            ticket = self.door.admit("ns/c", self.proof, ticket)
        with mock.patch("time.time", return_value=now + 601):
            self.assertRaises(Fault, self.door.admit, "ns/c", self.proof, ticket)

    def test_an_emptied_secret_lets_nobody_in_and_throws_nobody_out(self):
        ticket = self.door.admit("ns/c", self.proof, "")
        self.file.write_text("")
        self.assertRaises(Fault, self.door.admit, "ns/c", "", "")
        now = time.time()
        for seconds in range(0, 5000, 500):
            with mock.patch("time.time", return_value=now + seconds):
                ticket = self.door.admit("ns/c", "", ticket)

    async def test_a_connection_that_stays_open_outlasts_its_token_no_longer(self):
        keeper = mock.Mock(usage=mock.AsyncMock(return_value=[7]))
        server = await self.enterAsyncContext(await asyncio.start_server(Ports(keeper, self.door).serve_calls, "127.0.0.1"))
        session = await Store(RemoteSettings(self.identity, *server.sockets[0].getsockname())).open()
        self.addCleanup(session.close)
        now = time.time()
        with mock.patch("time.time", return_value=now + 601):
            self.assertEqual((await session.usage()).streams, 7)
        self.file.write_text("second")
        with mock.patch("time.time", return_value=now + 1202), self.assertRaises(Unavailable):
            await session.usage()

    def test_only_this_door_makes_its_tickets(self):
        expiry, _, signature = self.door.admit("ns/c", self.proof, "").partition(":")
        other = Door(Identity("ns/c", ""), b"other key").admit("ns/c", "", "")
        for ticket in (f"{int(expiry) + 1}:{signature}", other, "", "é", f"{expiry}:é"):
            self.assertRaises(Fault, self.door.admit, "ns/c", "é", ticket)
