"""A pod that tells shard 0 how many shards there should be. The operator cannot reach the servers, but sees this pod get ready.

Its arguments are those of Coordinator.reshard. With none it only checks that shard 0 would listen.
"""

import asyncio
import os
import signal
import sys
import time

import peers
from faults import Fault, stop

# A restart of a shard is no failure yet.
PATIENCE = 45


async def main(arguments: list[int]) -> None:
    failures: list[float] = []
    while True:
        try:
            if not arguments:
                await peers.call(0, "describe", 5)
                break
            if (await peers.call(0, "reshard", 30, to=arguments[0], pods=arguments[1], needed=arguments[2]))["done"]:
                break
        except Fault as fault:
            print(fault, file=sys.stderr)
            failures.append(time.monotonic())
            if arguments and (fault.status in (409, 507) or len(failures) > 3 and failures[-1] - failures[0] > PATIENCE):
                stop("ReshardingFailed", str(fault))
            await asyncio.sleep(1)
        await asyncio.sleep(0.2)
    print("done", flush=True)
    async with await asyncio.start_server(lambda _, writer: writer.close(), None, int(os.environ["SKETCHLOG_PORT"])) as ready:
        await ready.serve_forever()


signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
asyncio.run(main([int(argument) for argument in sys.argv[1:]]))
