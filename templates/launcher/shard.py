"""One shard's part in a move to another number of shards. coordinator.py has the steps in order.

Rows are copied into the table of their new home, where no request sees them until the number changes.
Only shard 0 decides whether it does. Every shard keeps asking it, and then deletes the rows that are
not its own: the old ones if the move was made, and the copies if it was given up.
"""

import asyncio
import sys
import time
from dataclasses import dataclass
from typing import Any

import freshness
import peers
import rows
from faults import Fault, Unwritable, stop
from homes import Homes
from layout import NUMBERS, SHARD, Key, home
from peers import Json
from store import Store


@dataclass
class Move:
    id: str
    to: int
    # The last row that has been sent. It is None after a restart, which forgets what has changed since.
    sent: int | None = 0
    frozen: bool = False
    decided: bool = False  # only on shard 0


class Shard:
    def __init__(self, store: Store, homes: Homes) -> None:
        self.store, self.database, self.homes = store, store.database, homes
        self.shards = 0  # as in Homes, but also while shard 0 has yet to confirm it
        self.move: Move | None = None
        self.untidy = False  # the file may have rows that are not this shard's
        self.leading: str | None = None  # on shard 0, the move that the coordinator is making
        self._obstacle = ""  # what keeps it from finishing a move
        self._wake = asyncio.Event()

    def load(self) -> None:
        """Takes up whatever a restart cut off."""
        try:
            state = self.database.state()
        except Unwritable as fault:
            self.homes.fault = fault
            return
        self.shards, self.untidy, self.homes.fault = state["shards"], "untidy" in state, None
        if "move" in state:
            self.move = Move(state["move"], state["moving_to"], sent=None, frozen=True, decided="decided" in state)
        # During a move, a file with no streams may be a new one, whose number is only a guess.
        must_ask = self.move is not None or len(NUMBERS) > 1 and (SHARD >= self.shards or not rows.has_any(self.store))
        if SHARD == 0 or not must_ask:
            self.homes.set(self.shards, self.move.to if self.move else None)

    async def run(self) -> None:
        while True:
            try:
                await self._go_on()
                self._obstacle = ""
            except Fault as fault:
                if self._obstacle != str(fault):
                    print(f"waiting to finish a move: {fault}", file=sys.stderr)
                self._obstacle = str(fault)
                await asyncio.sleep(0.5)

    async def _go_on(self) -> None:
        if not self.shards:
            await asyncio.sleep(1)
            self.load()
        elif self.move is not None and self.move.decided:
            # Upload the decision before telling anyone, so that a restored shard 0 cannot contradict them.
            await self.upload()
            self._settle(self.move.to)
        elif self.move is None and self.untidy:
            await self._tidy()
        elif self.move is not None or not self.homes.shards:
            await self._ask_for_outcome()
        else:
            await self._wake.wait()
            self._wake.clear()

    async def _ask_for_outcome(self) -> None:
        leader = await self.describe() if SHARD == 0 else await peers.call(0, "describe", 5)
        if self.move is not None and leader["move"] == self.move.id:
            if not self.homes.shards:
                self.homes.set(self.shards, self.move.to)
        elif self.move is not None or leader["move"] is None:
            return self._settle(leader["shards"])
        await asyncio.sleep(0.1)

    def _settle(self, shards: int) -> None:
        expected = shards == self.shards or self.move is not None and self.move.frozen and shards == self.move.to
        if not expected and rows.has_any(self.store):
            stop("WrongShard", f"this pod's file is for {self.shards} shards, and that of shard 0 for {shards}; the two claims are from different times")
        self.shards, self.move, self.untidy, self.database.changed = shards, None, True, None
        self.homes.set(shards)

    async def _tidy(self) -> None:
        with self.store.writing():
            self.database.set_state(shards=self.shards, untidy=1, move=None, moving_to=None, decided=None)
        await rows.delete_others(self.store, self.shards)
        with self.store.writing():
            self.database.set_state(untidy=None)
        if SHARD >= self.shards:  # this pod is about to go, and its copy must not keep the old rows
            await self.upload()
        self.untidy = False

    async def upload(self) -> None:
        """Returns once the bucket has all that is committed now."""
        now = time.time()
        freshness.hurry()
        while freshness.ENABLED and (copy := freshness.Freshness.read()).through < now:
            if time.time() > now + 20:
                raise Fault(f"its changes are not reaching the bucket: {copy.problem or 'an upload is under way'}")
            await asyncio.sleep(0.05)

    def decide(self, move: str) -> None:
        deciding = self._taking_part(move)
        with self.store.writing():
            self.database.set_state(decided=1)
        deciding.decided = True

    def _taking_part(self, move: str) -> Move:
        if self.move is None or self.move.id != move or self.move.sent is None:
            raise Fault("it has restarted, or given the move up")
        return self.move

    async def _send(self, move: Move, keys: list[Key]) -> None:
        leaving = [key for key in keys if self.homes.is_mine(key[1]) and home(key[1], move.to) != SHARD]
        for start in range(0, len(leaving), rows.PAGE):
            await rows.send(self.store, move.id, leaving[start : start + rows.PAGE], move.to)

    async def _send_changes(self, move: Move) -> None:
        changed, self.database.changed = self.database.changed or set(), set()
        await self._send(move, list(changed))

    # The coordinator and the other shards call the rest.

    async def describe(self) -> Json:
        if not self.shards:
            raise self.homes.fault or Fault("it is starting")
        under_way = self.move.id if self.move is not None and self.move.decided else self.leading
        idle = bool(self.homes.shards) and self.move is None and not self.untidy
        return {"shard": SHARD, "shards": self.shards, "move": under_way, "idle": idle, "obstacle": self._obstacle, "has_rows": rows.has_any(self.store)}

    async def begin(self, move: str, shards: int, to: int, restored_from: str | None) -> Json:
        if not (await self.describe())["idle"]:
            raise Fault("it is still busy with an earlier move")
        await rows.delete_others(self.store, self.shards)
        with self.store.writing():
            self.database.set_state(shards=shards, untidy=1, restored_from=restored_from)
        self.shards, self.move, self.untidy, self.database.changed = shards, Move(move, to), True, set()
        self.homes.set(shards)
        self._wake.set()
        return {"sends": await rows.bytes_to_send(self.store, to), "room": rows.room(self.store)}

    async def copy(self, move: str) -> Json:
        """Sends rows for a few seconds, while requests go on."""
        copying, deadline = self._taking_part(move), time.monotonic() + 5
        while page := rows.page_after(self.store, copying.sent or 0):
            await self._send(copying, [row.key for row in page])
            copying.sent = page[-1].number
            if time.monotonic() > deadline:
                return {"done": False}
        await self._send_changes(self._taking_part(move))
        return {"done": True}

    async def take_rows(self, move: str, batch: list[list[Any]]) -> Json:
        self._taking_part(move)
        rows.take(self.store, batch)
        return {}

    async def freeze(self, move: str) -> Json:
        """From here on, only shard 0 can say where the moving streams are."""
        freezing = self._taking_part(move)
        self.homes.set(self.shards, freezing.to)
        freezing.frozen = True
        await self.store.commit()
        with self.store.writing():
            self.database.set_state(move=move, moving_to=freezing.to)
        await self._send_changes(freezing)
        return {}

    async def await_upload(self, move: str) -> Json:
        self._taking_part(move)
        await self.upload()
        return {}
