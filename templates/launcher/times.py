"""How the launcher writes a time."""

from datetime import UTC, datetime


def in_words(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
