import math
import unittest

from launcher import entries, makers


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
