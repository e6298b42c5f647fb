import os
import random

from launcher import entries, makers
from launcher.postgres.database import Database
from launcher.postgres.uri import address_of
from launcher.storage.model import Outcome, Position
from launcher.storage.tables import SCHEMA, Tables
from launcher_test import fixtures
from launcher_test.fixtures import deletion, write


class SQLiteTest(fixtures.TestCase):
    batch = 0

    async def asyncSetUp(self):
        self.tables = Tables(self.open_file())

    async def commit(self, *changes, has_room=True):
        self.batch += 1
        return (await self.tables.commit("writer", self.batch, list(changes), has_room)).outcomes

    async def total(self, name):
        [tail] = await self.tables.read([Position(name)])
        sketch = entries.replay(tail.entries)
        return sketch and sketch.total_events

    async def test_a_batch_that_comes_again_has_the_same_outcomes_and_counts_once(self):
        changes = [write(b"a", 1), deletion(b"b"), deletion(b"a"), write(b"a", 1, 2)]
        outcomes = await self.commit(*changes)
        self.assertEqual(outcomes, [Outcome.DONE, Outcome.NO_SUCH_STREAM, Outcome.DONE, Outcome.DONE])
        for has_room in (True, False):
            self.assertEqual((await self.tables.commit("writer", 1, changes, has_room)).outcomes, outcomes)
        await self.commit(write(b"a", 3))
        await self.tables.commit("writer", 1, changes, True)  # a late copy, from a connection that was given up
        self.assertEqual(await self.total(b"a"), 3)

    async def test_without_room_only_deletions_are_made(self):
        await self.commit(write(b"a", 1), write(b"b", 1))
        self.assertEqual(await self.commit(write(b"a", 1), deletion(b"b"), has_room=False), [Outcome.NO_ROOM, Outcome.DONE])
        self.assertEqual([await self.total(b"a"), await self.total(b"b"), await self.tables.count()], [1, None, 1])

    async def test_an_origin_is_added_once_but_the_unknown_one_says_nothing(self):
        first = write(b"a", 1, origins=["backup:1", "unknown"])
        second = write(b"a", 1, origins=["backup:2", "unknown"])
        self.assertEqual(await self.commit(first, first, second), [Outcome.DONE, Outcome.HAS_ORIGIN, Outcome.DONE])

    async def test_a_write_is_refused_exactly_when_the_makers_sketch_would_refuse_it(self):
        dice = random.Random(1)
        sketch = makers.library().StreamLog()
        refused = 0
        for _ in range(600):
            latencies = [dice.choice([1, 1, -1]) * 10 ** dice.uniform(-6, 6) for _ in range(dice.choice([1, 30]))]
            expected = Outcome.DONE
            try:
                trial = sketch.clone_empty()
                trial.merge(sketch)
                trial.add_batch(latencies)
                sketch = trial
            except ValueError:
                expected = Outcome.TOO_MANY_BINS
                refused += 1
            self.assertEqual(await self.commit(write(b"a", *latencies)), [expected])
        self.assertGreater(refused, 50)
        self.assertEqual(await self.total(b"a"), sketch.total_events)

    async def test_readers_agree_with_a_model_through_deletions_and_late_folds(self):
        dice = random.Random(2)
        names = [b"a", b"b"]
        model = {}
        caches = [{} for _ in range(3)]
        folds = []
        for _ in range(1500):
            name = dice.choice(names)
            action = dice.random()
            if action < 0.05:
                await self.commit(deletion(name))
                model.pop(name, None)
            elif action < 0.55:
                latencies = [dice.uniform(1, 100) for _ in range(dice.randint(1, 5))]
                await self.commit(write(name, *latencies))
                model[name] = model.get(name, 0) + len(latencies)
            elif action < 0.6 and folds:
                await self.tables.fold(list({fold[0].name: fold for fold in dice.choices(folds[-6:], k=2)}.values()))
            else:
                cache = dice.choice(caches)
                position, sketch = cache.get(name, (Position(name), None))
                [tail] = await self.tables.read([position])
                sketch = entries.replay(tail.entries, None if tail.is_whole else sketch)
                cache[name] = (Position(name, tail.version, tail.stamp), sketch)
                self.assertEqual(sketch and sketch.total_events, model.get(name))
                if sketch:
                    folds.append((cache[name][0], entries.of_state(sketch.to_dict())))
            self.assertEqual(await self.tables.count(), len(model))


class PostgresTest(SQLiteTest):
    async def asyncSetUp(self):
        database = await Database.open(address_of(os.environ["TEST_DATABASE_URI"], ""))
        self.addCleanup(database.close)
        await database.run_script("DROP TABLE IF EXISTS slc_state, slc_streams, slc_entries, slc_writers;" + SCHEMA)
        self.tables = Tables(database)
