"""Answers one JSON request a line, until stdin ends."""

import asyncio
import json
import os
import sys
from contextlib import closing

from launcher import settings
from launcher.ask.operations import Failure, Operations
from launcher.ask.past import Past
from launcher.bucket.litestream import Problem
from launcher.faults import Fault
from launcher.routes import route_for


def main() -> None:
    given = settings.for_ask(os.environ)
    operations = Past(given) if isinstance(given, settings.BucketSettings) else Operations(route_for(given))
    with asyncio.Runner() as runner, closing(operations):
        for line in sys.stdin:
            try:
                answer = runner.run(operations.perform(json.loads(line)))
            except (Failure, Fault, Problem) as error:
                answer = {"error": str(error)}
            print(json.dumps(answer), flush=True)
