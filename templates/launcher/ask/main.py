"""Answers one JSON request a line, until stdin ends."""

import asyncio
import json
import os
import sys

from launcher import settings
from launcher.ask.operations import Failure, Operations
from launcher.faults import Fault
from launcher.routes import route_for


def main() -> None:
    operations = Operations(route_for(settings.storage(os.environ)))
    with asyncio.Runner() as runner:
        for line in sys.stdin:
            try:
                answer = runner.run(operations.perform(json.loads(line)))
            except (Failure, Fault) as error:
                answer = {"error": str(error)}
            print(json.dumps(answer), flush=True)
        operations.close()
