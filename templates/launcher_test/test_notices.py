import asyncio
import json

from launcher.server.notices import Notices
from launcher_test import fixtures


class NoticesTest(fixtures.TestCaseWithoutWaits):
    def setUp(self):
        super().setUp()
        self.notices = Notices("ns/c", self.folder / "notices")

    async def told_during(self, seconds, before_each_probe=lambda: None):
        told = []
        for _ in range(seconds // 2):
            before_each_probe()
            news = self.notices.take_news()
            told += [json.loads(news)["notices"]] if news else []
            await asyncio.sleep(2)
        return told

    async def test_a_healthy_server_causes_no_event(self):
        self.assertEqual(await self.told_during(3600), [])

    async def test_a_notice_is_repeated_before_its_event_expires_and_withdrawn_once(self):
        self.notices.post("topic", "text")
        self.assertEqual(await self.told_during(3000), [["text"]] * 3)
        self.notices.withdraw("topic")
        self.assertEqual(await self.told_during(3000), [[]])

    async def test_a_passing_one_lasts_from_its_last_posting(self):
        self.assertEqual(await self.told_during(900, lambda: self.notices.post("topic", "text", 600)), [["text"]])
        self.assertEqual(await self.told_during(900), [["text"], []])

    async def test_a_new_container_withdraws_what_the_last_has_said(self):
        self.notices.post("topic", "text")
        await self.told_during(2)
        self.notices = Notices("ns/c", self.folder / "notices")
        self.assertEqual(await self.told_during(100), [[]])

    async def test_many_refusals_leave_room_for_a_broken_secret(self):
        for number in range(1000):
            self.notices.post(str(number), "refused", 600)
        self.notices.post("teams", "broken")
        self.assertEqual(await self.told_during(2), [["broken"] + ["refused"] * 8])
