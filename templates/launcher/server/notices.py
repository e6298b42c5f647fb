"""What a person should know about a server that is ready all the same. The operator puts it among the status's warnings.

A probe that gets a 3xx passes, and the kubelet puts the body in an Event. So a pod needs no right, and the operator no way to the pod.
"""

import json
import math
import sys
import time
from contextlib import suppress
from pathlib import Path

# The kubelet sends 25 of a pod's Events, and then one in five minutes. The API server keeps each for an hour.
_LEAST_GAP_SECONDS = 20
_REPEAT_SECONDS = 1200
_MOST_NOTICES = 8
_NONE = "[]"


class Notices:
    def __init__(self, cluster: str, memory: Path) -> None:
        """The file outlasts the container, so that a new one withdraws what the last has said."""
        self._cluster = cluster
        self._memory = memory
        self._posted: dict[str, tuple[str, float]] = {}
        self._told = memory.read_text() if memory.exists() else _NONE
        self._told_at = -math.inf

    def post(self, topic: str, text: str, seconds: float = math.inf) -> None:
        self._drop_expired()
        is_passing = seconds != math.inf
        if topic not in self._posted:
            if is_passing and len(self._posted) >= _MOST_NOTICES:
                return
            print(text, file=sys.stderr)
        self._posted[topic] = (text, time.monotonic() + seconds)

    def withdraw(self, topic: str) -> None:
        self._posted.pop(topic, None)

    def take_news(self) -> str:
        """Returns all notices as JSON, or "" if the operator has no need to hear them now."""
        self._drop_expired()
        news = json.dumps(sorted(text for text, _ in self._posted.values()))
        gap = _REPEAT_SECONDS if news == self._told else _LEAST_GAP_SECONDS
        if news == self._told == _NONE or time.monotonic() - self._told_at < gap:
            return ""
        self._told = news
        self._told_at = time.monotonic()
        with suppress(OSError):  # the Event expires by itself
            self._memory.write_text(news)
        return json.dumps({"sketchlogCluster": self._cluster, "notices": json.loads(news)})

    def _drop_expired(self) -> None:
        now = time.monotonic()
        self._posted = {topic: (text, until) for topic, (text, until) in self._posted.items() if until > now}
