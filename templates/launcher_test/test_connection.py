import asyncio
import time
from unittest import mock

from launcher.faults import Fault
from launcher.storage.connection import Connection, Route, Unavailable
from launcher_test import fixtures


class ConnectionTest(fixtures.TestCaseWithoutWaits):
    def setUp(self):
        super().setUp()
        self.session = mock.Mock(is_closed=lambda: False, may_have_committed=lambda: True, commit=mock.AsyncMock())
        storage = mock.Mock(retry_seconds=1, open=mock.AsyncMock(return_value=self.session))
        storage.name = "the store"
        self.route = Route(storage)
        self.connection = Connection(self.route)

    async def test_a_batch_keeps_its_number_until_it_has_an_answer(self):
        self.session.commit.side_effect = [Unavailable("is away"), "first", "second"]
        self.assertEqual([await self.connection.commit(["a"]), await self.connection.commit(["b"])], ["first", "second"])
        calls = [call.args for call in self.session.commit.call_args_list]
        writer = calls[0][0]
        self.assertEqual(calls, [(writer, 1, ["a"], False), (writer, 1, ["a"], True), (writer, 2, ["b"], False)])

    async def test_a_refusal_is_final_only_for_a_first_attempt(self):
        for before, status in (([], 507), ([Unavailable("is away")], 504)):
            self.session.commit.side_effect = [*before, Fault("full", 507)]
            with self.assert_status(status):
                await self.connection.commit(["a"])

    async def test_a_call_that_is_given_up_takes_its_session_along(self):
        self.session.read = lambda _: asyncio.Event().wait()
        with self.assertRaises(TimeoutError):
            await asyncio.wait_for(self.connection.read([]), 5)
        self.session.close.assert_called_once()

    async def test_a_problem_lasts_from_its_first_failure_until_its_own_connection_works(self):
        began = time.monotonic()
        self.route.note_failure("first", Unavailable("is away"))
        await asyncio.sleep(7)
        self.route.note_failure("first", Unavailable("refuses the login", 401))
        self.route.note_success("second")
        self.assertEqual(self.route.problem(), ("the store refuses the login", 401, began))
        self.route.note_success("first")
        self.assertIsNone(self.route.problem())

    async def test_an_outage_is_logged_once(self):
        self.route.storage.open.side_effect = [*[Unavailable("is away")] * 20, self.session]
        await self.connection.await_open()
        self.assertEqual(self.log.getvalue(), "the store is away\nthe store answers again\n")
