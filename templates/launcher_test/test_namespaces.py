"""One team's listings and scrapes leave room for the others'."""

import asyncio
from unittest import mock

from launcher.server.access import Access
from launcher.server.namespaces import Namespaces
from launcher.server.queries import Queries
from launcher.server.registry import Request, current
from launcher.server.scrapes import Scrapes
from launcher_test import fixtures


class SlowQueries(Queries):
    def __init__(self):
        pass

    async def page(self, span, limit):
        await asyncio.sleep(1)
        return []


class NamespacesTest(fixtures.TestCaseWithoutWaits):
    async def statuses(self, ask, teams):
        """Each of the teams asks, and all do so at once."""

        async def ask_as(team):
            current.set(Request(Access(frozenset([team]))))
            await ask(team)

        answers = await asyncio.gather(*map(ask_as, teams), return_exceptions=True)
        return [200 if answer is None else answer.status for answer in answers]

    async def test_a_team_gets_half_of_the_listings(self):
        ask = Namespaces(SlowQueries(), mock.Mock(), mock.Mock()).list_streams
        for _ in range(2):
            self.assertEqual(await self.statuses(ask, ["pay"] * 66 + ["shop"]), [200] * 64 + [429, 429, 200])

    async def test_a_team_gets_half_of_the_scrapes(self):
        scrapes = Scrapes(SlowQueries(), mock.Mock())
        for _ in range(2):
            self.assertEqual(await self.statuses(lambda team: scrapes.scrape(team, ""), ["pay"] * 10 + ["shop"]), [200] * 8 + [429, 429, 200])
