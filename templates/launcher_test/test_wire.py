"""Launchers of two releases meet in a rollout, so these bytes must stay."""

import asyncio
import random
from unittest import mock

from launcher.storage import wire
from launcher.storage.model import Addition, Change, name_of, namespace_and_id
from launcher_test import fixtures


async def encoded(message):
    writer = mock.Mock(drain=mock.AsyncMock())
    await wire.send(writer, message)
    return b"".join(call.args[0] for call in writer.write.call_args_list)


def reader_of(data):
    reader = asyncio.StreamReader()
    reader.feed_data(data)
    reader.feed_eof()
    return reader


class WireTest(fixtures.TestCase):
    async def test_a_commit_byte_for_byte(self):
        change = Change(name_of("ns", "é"), Addition(b"entry", 2, b"\x01", b"", 1), ["origin"])
        text = b'["commit", "writer", 7, [[{"bytes": 5}, [{"bytes": 5}, 2, {"bytes": 1}, {"bytes": 0}, 1], ["origin"], null, 0, 0]]]'
        lengths = bytes([0, 0, 0, len(text), 0, 0, 0, 11])
        self.assertEqual(await encoded(["commit", "writer", 7, [change]]), lengths + text + b"ns\xff\xc3\xa9entry\x01")

    async def test_messages_arrive_as_they_were_sent(self):
        dice = random.Random(3)
        messages = [[dice.randbytes(dice.randrange(40)), [None, "é\ud800", dice.getrandbits(63), [dice.randbytes(3)]]] for _ in range(50)]
        reader = reader_of(b"".join([await encoded(message) for message in messages]))
        self.assertEqual([await wire.receive(reader) for _ in messages], messages)

    async def test_a_message_that_is_cut_off_is_a_broken_connection(self):
        whole = await encoded(["read", b"name"])
        for length in range(len(whole)):
            with self.assertRaises(wire.BROKEN):
                await wire.receive(reader_of(whole[:length]))

    async def test_a_long_message_is_refused_by_its_lengths_alone(self):
        for start in (b"GET / HT", (await encoded([bytes(4096)]))[:8]):
            with self.assertRaisesRegex(ValueError, "too long"):
                await wire.receive(reader_of(start), 4096)

    def test_every_namespace_and_id_has_a_name_of_its_own(self):
        for pair in (("a", "b/c"), ("a/b", "c"), ("ÿ", "ÿ"), ("", "nul\x00"), ("\ud800", "😀")):
            self.assertEqual(namespace_and_id(name_of(*pair)), pair)
