"""Runs in the tests' client pod: opens many connections, and posts one event on each.

A line of stdin is [host, path, count, gives_up]. For each it prints how all requests so far have been answered.
"""

import asyncio
import json
import resource
import sys
from collections import Counter

BODY = '{"latencies": [1]}'
answers: Counter[str] = Counter()


async def post(host: str, path: str, gives_up: bool) -> None:
    try:
        reader, writer = await asyncio.open_connection(host, 8080)
        writer.write(f"POST {path} HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\nContent-Length: {len(BODY)}\r\n\r\n{BODY}".encode())
        if gives_up:
            await asyncio.sleep(0.5)
            writer.close()
            answers["gave up"] += 1
            return
        head = (await reader.readuntil(b"\r\n\r\n")).decode().lower()
        answers[head.split()[1] + (" with retry-after" if "retry-after:" in head else "")] += 1
        await reader.read()  # as a client with a pool does, leave it to the router to close the connection
    except (OSError, EOFError) as error:
        answers[repr(error)] += 1


async def main() -> None:
    requests = []
    while line := await asyncio.to_thread(sys.stdin.readline):
        host, path, count, gives_up = json.loads(line)
        for _ in range(count):
            requests.append(asyncio.create_task(post(host, path, gives_up)))
            await asyncio.sleep(0.002)
        print(json.dumps(answers), flush=True)


_, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
asyncio.run(main())
