import asyncio
import os
import random

from launcher import entries, makers
from launcher.postgres.database import Database
from launcher.postgres.uri import address_of
from launcher.storage import clock
from launcher.storage.commit import Terms
from launcher.storage.model import Key, Outcome, Position, Span, name_of, span_of
from launcher.storage.schema import SCHEMA, TABLES
from launcher.storage.tables import Tables
from launcher_test import fixtures
from launcher_test.fixtures import deletion, write


class SQLiteTest(fixtures.TestCase):
    batch = 0

    async def asyncSetUp(self):
        self.database = self.open_file()
        self.tables = Tables(self.database)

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

    async def test_short_of_room_only_the_folds_that_take_none_are_made(self):
        names = [name_of("team", "few"), name_of("team", "many")]
        await self.commit(write(names[0], 1), *[write(names[1], 1)] * 100)
        tails = await self.tables.read([Position(name) for name in names])
        states = [entries.of_state(entries.replay(tail.entries).to_dict()) for tail in tails]
        folds = [(Position(name, tail.version, tail.stamp), state) for name, tail, state in zip(names, tails, states, strict=True)]
        self.tables.terms = Terms(lets_folds_grow=False)
        await self.tables.fold(folds)
        self.assertEqual([exported.entries for exported in await self.tables.export(names)], [tails[0].entries, states[1:]])

    async def test_readers_agree_with_a_model_through_deletions_and_late_folds(self):
        dice = random.Random(2)
        names = [name_of("one", "a"), name_of("one", "b"), name_of("two", "a")]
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
            pages = {namespace: await self.tables.page(span_of(namespace), 10) for namespace in ("one", "two")}
            sums = [(namespace.encode(), len(page), sum(stream.size_bytes for stream in page)) for namespace, page in pages.items() if page]
            self.assertEqual(await self.tables.namespaces(), sums)

    async def test_a_page_has_only_its_namespace_and_prefix_in_order(self):
        ids = ["", "a", "a\0", "a/b", "a\U0010ffff", "b", "é"]
        await self.commit(*(write(name_of(namespace, stream_id), 1) for namespace in ("", "pa", "pay", "pay2") for stream_id in ids))
        for span, wanted in ((span_of("pay"), ids), (span_of("pay", "a"), ids[1:5]), (span_of("pay", "a").after(name_of("pay", "a")), ids[2:5])):
            self.assertEqual([stream.name for stream in await self.tables.page(span, 100)], [name_of("pay", stream_id) for stream_id in wanted])
        self.assertEqual(len(await self.tables.page(Span(), 100)), 4 * len(ids))

    async def test_a_key_counts_once_also_within_a_batch_and_without_room(self):
        keyed = write(b"a", 1)._replace(key=Key(b"key", b"body"))
        other = write(b"a", 2)._replace(key=Key(b"key", b"other body"))
        self.assertEqual(await self.commit(keyed, has_room=False), [Outcome.NO_ROOM])
        self.assertEqual(await self.commit(keyed, keyed, other), [Outcome.DONE, Outcome.REPEATED, Outcome.KEY_REUSED])
        self.assertEqual(await self.commit(keyed, other, has_room=False), [Outcome.REPEATED, Outcome.KEY_REUSED])
        self.assertEqual(await self.total(b"a"), 1)

    async def test_a_deletion_that_comes_again_with_its_key_spares_later_events(self):
        keyed = deletion(b"a")._replace(key=Key(b"key", b""))
        await self.commit(write(b"a", 1), keyed, write(b"a", 1, 2))
        self.assertEqual(await self.commit(keyed), [Outcome.REPEATED])
        self.assertEqual(await self.total(b"a"), 2)

    async def test_a_key_is_kept_for_an_hour_whenever_it_came_and_then_goes(self):
        uptime = 0
        for start in (0, 599, 1199):
            uptime = await self.tables.keep_time(uptime, 12_000 - uptime % 12_000 + start, True)
            self.assertEqual(await self.database.fetch("SELECT 1 FROM slc_keys"), [])
            keyed = write(b"a", 1)._replace(key=Key(b"key", b""))
            self.assertEqual(await self.commit(keyed), [Outcome.DONE])
            uptime = await self.tables.keep_time(uptime, 3600 + clock.STEP_SECONDS + 5, True)
            self.assertEqual(await self.commit(keyed), [Outcome.REPEATED])

    async def test_a_namespace_at_its_limit_gets_no_new_stream_until_one_goes(self):
        a, b, c, elsewhere = (write(name_of(*names), 1)._replace(most_streams=2) for names in ("1a", "1b", "1c", "2c"))
        done, refused = Outcome.DONE, Outcome.TOO_MANY_STREAMS
        self.assertEqual(await self.commit(a, b, c, a, elsewhere), [done, done, refused, done, done])
        self.assertEqual(await self.commit(c, deletion(a.name), c, a), [refused, done, done, refused])

    async def test_only_the_first_of_two_servers_moves_the_clock(self):
        self.assertEqual([await self.tables.keep_time(0, 600, True), await self.tables.keep_time(0, 605, True)], [600, 600])

    async def test_a_stream_expires_only_after_enough_time_in_which_it_could_have_been_written(self):
        await Tables(self.database, Terms(can_expire=False)).commit("upgrade", 1, [write(b"earlier", 1)], True)
        await self.commit(write(b"idle", 1), write(b"busy", 1), write(b"earlier", 1))
        expiries = [deletion(name)._replace(least_idle_seconds=100) for name in (b"idle", b"busy", b"earlier")]
        await self.tables.keep_time(0, 99, True)
        await self.tables.keep_time(99, 1000, has_room=False)
        self.assertEqual(await self.commit(write(b"busy", 1), *expiries), [Outcome.DONE] + [Outcome.IN_USE] * 3)
        await self.tables.keep_time(1099, 1, True)
        self.assertEqual(await self.commit(*expiries), [Outcome.DONE, Outcome.IN_USE, Outcome.IN_USE])
        await self.tables.keep_time(1100, 1000, True)
        await self.database.fetch(clock.NOTE_RESTORE)
        self.assertEqual([stream.idle_seconds for stream in await self.tables.page(Span(), 10)], [0, 0])


class PostgresTest(SQLiteTest):
    async def connect(self):
        database = await Database.open(address_of(os.environ["TEST_DATABASE_URI"], ""))
        self.addCleanup(database.close)
        return database

    async def asyncSetUp(self):
        self.database = await self.connect()
        await self.database.run_script(f"DROP TABLE IF EXISTS {', '.join(TABLES)};" + SCHEMA)
        self.tables = Tables(self.database)

    async def test_servers_at_once_keep_the_limit_the_sums_and_the_keys(self):
        async def serve(number):
            tables = Tables(await self.connect())
            dice = random.Random(number)
            counted = 0
            for batch in range(60):
                names = [name_of(dice.choice("xyz"), str(dice.randrange(8))) for _ in range(4)]
                changes = [deletion(name) if dice.random() < 0.4 else write(name, 1)._replace(most_streams=3) for name in names]
                keyed = write(name_of("keyed", str(number)), 1)._replace(key=Key(b"%d" % batch, b""))
                counted += (await tables.commit(str(number), batch, [keyed, *changes], True)).outcomes[0] is Outcome.DONE
                self.assertLessEqual(max((row.streams for row in await tables.namespaces() if row.name != b"keyed"), default=0), 3)
            return counted

        self.assertEqual(sum(await asyncio.gather(*map(serve, range(4)))), 60)
        streams = await self.tables.page(Span(), 100)
        namespaces = await self.tables.namespaces()
        self.assertEqual([sum(row.streams for row in namespaces), await self.tables.count()], [len(streams)] * 2)
        self.assertEqual(sum(row.size_bytes for row in namespaces), sum(stream.size_bytes for stream in streams))
