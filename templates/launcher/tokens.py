"""The main token, as people really put it in a Secret. No message may quote it."""

import hashlib
import re
from pathlib import Path

from launcher.faults import stop


def trimmed(secret: str) -> str:
    """echo adds a newline, and Notepad a byte-order mark. No client can send either, so they are not part of a token."""
    return secret.strip("\ufeff \t\r\n")


def usable(secret: str) -> str:
    """Returns the token, or stops the container."""
    token = trimmed(secret)
    if not token:
        stop("TokenEmpty", "the token in the Secret is empty")
    if not re.fullmatch(r"[\t -~\xa0-\xff]+", token):
        stop("TokenInvalid", "the token in the Secret has several lines, or a character that no HTTP header can carry")
    return token


def proof_of(token_file: str) -> str:
    """Returns what a server shows the store, or "" if there is no token. The kubelet keeps the file up to date."""
    if not token_file:
        return ""
    token = trimmed(Path(token_file).read_text("utf-8", "replace"))
    return hashlib.sha256(b"sketchlog store " + token.encode()).hexdigest() if token else ""
