import itertools
import json
import math
import random
import re
import unittest
import zlib

from launcher import entries, makers, states


class EntriesTest(unittest.TestCase):
    def test_any_damaged_byte_is_noticed(self):
        entry = entries.of_events([1.5, -2], ["é"], {"error": 2}).entry
        for i in range(len(entry)):
            for damaged in (entry[:i], entry[:i] + bytes([entry[i] ^ 1]) + entry[i + 1 :]):
                self.assertRaises(entries.Damaged, entries.replay, [damaged])

    def test_what_is_accepted_at_the_edge_of_a_bin_can_be_folded_and_loaded(self):
        accepted = 0
        for index in range(-37_000, 35_000, 331):
            edge = (1.01 / 0.99) ** index
            for value in (math.nextafter(edge, 0), edge, math.nextafter(edge, math.inf)):
                try:
                    entry = entries.of_events([value, -value], [], {}).entry
                except ValueError:
                    continue
                state = entries.replay([entry]).to_dict()
                self.assertEqual(entries.replay([entries.of_state(state)]).to_dict(), state)
                accepted += 1
        self.assertGreater(accepted, 200)

    def test_a_merge_occupies_the_same_bins_as_its_events(self):
        sketch = makers.library().StreamLog(deterministic=True)
        sketch.add_batch([0.5, 0, 2, -7])
        self.assertEqual(entries.of_sketches([sketch])[1:4], entries.of_events([0.5, 0, 2, -7], [], {})[1:4])


class WithoutLoadingTest(unittest.TestCase):
    """The short ways of backup, restore and streams agree with the makers' sketch."""

    def random_entry(self, rng, has_lists):
        latencies = [rng.choice((-1, 0, 1, 1)) * 10 ** rng.uniform(-2, 4) for _ in range(rng.randrange(30))]
        names = [str(rng.random()) for _ in range(rng.choice((1, 1, 1, 1500)) if has_lists else 0)]
        return entries.of_events(latencies, names, dict.fromkeys(names, 10)).entry

    def test_percentiles_are_those_of_the_whole_stream(self):
        rng = random.Random(7)
        for _ in range(100):
            stored = [self.random_entry(rng, rng.random() < 0.2) for _ in range(rng.randrange(1, 5))]
            stored = [entries.of_state(entries.replay([entry]).to_dict()) if rng.random() < 0.5 else entry for entry in stored]
            whole, part = entries.replay(stored), entries.latency_sketch(stored)
            for rank in (0.5, 0.9, 0.99):
                self.assertEqual(part.percentile(rank), whole.percentile(rank))

    def test_an_export_has_what_replay_gives_and_restores_to_the_same(self):
        rng = random.Random(1)
        for _ in range(40):
            run = [self.random_entry(rng, rng.random() < 0.15) for _ in range(rng.randrange(1, 4))]
            for place in rng.choice(((), (0,), (0,), (-1,))):
                run[place] = entries.of_state(entries.replay([self.random_entry(rng, True)]).to_dict())
            sketch = entries.replay(run)
            exported = entries.compressed_state(run)
            self.assertEqual(entries.decompress(exported), json.loads(sketch.to_json()))
            self.assertIsNotNone(states.sound_head(zlib.decompress(exported)))
            restored = entries.of_parts([exported])
            self.assertEqual(restored[1:], entries.of_sketches([makers.library().StreamLog.from_dict(sketch.to_dict())])[1:])
            self.assertEqual(entries.replay([restored.entry]).to_dict(), sketch.to_dict())

    def test_a_restore_takes_no_state_that_cannot_be_replayed(self):
        rng = random.Random(2)
        text = zlib.decompress(entries.compressed_state([entries.of_events([0, 1, 20], ["a"], {"b": 2}).entry]))
        values = list(re.finditer(rb"(?<=[:,[])[\d.]+|false", text))
        places = [match for match in values if match[0] != b"0" or text[match.start() - 1] != ord(",")] + rng.sample(values, 10)
        refused = 0
        for place, wrong in itertools.product(places, (b"", b"0", b"00", b"7", b"56", b"0.02", b"true", b"null", b"0,0", b"9" * 19)):
            changed = zlib.compress(text[: place.start()] + wrong + text[place.end() :])
            try:
                entry = entries.of_parts([changed]).entry
            except (entries.Damaged, ValueError, OverflowError, RuntimeError):
                refused += 1
            else:
                entries.replay([entry, entries.of_state(json.loads(text))])
        self.assertGreater(refused, 300)
