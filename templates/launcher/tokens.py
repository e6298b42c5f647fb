"""Tokens, as people really put them in a Secret. No message may quote one."""

import hashlib
import re
from pathlib import Path


class Unusable(Exception):
    def __init__(self, reason: str, cause: str) -> None:
        super().__init__(cause)
        self.reason = reason


def trimmed(secret: str) -> str:
    """echo adds a newline, and Notepad a byte-order mark. No client can send either, so they are not part of a token."""
    return secret.strip("\ufeff \t\r\n")


def text_of(secret_file: str) -> str:
    """The kubelet keeps the file up to date, and replaces it in one step."""
    return trimmed(Path(secret_file).read_text("utf-8", "replace"))


def usable(token: str) -> str:
    if not token:
        raise Unusable("TokenEmpty", "the token in the Secret is empty")
    if not re.fullmatch(r"[\t -~\xa0-\xff]+", token):
        raise Unusable("TokenInvalid", "the token in the Secret has several lines, or a character that no HTTP header can carry")
    return token


def proof_of(token_file: str) -> str:
    """Returns what a server shows the store, or "" if there is no token."""
    token = token_file and text_of(token_file)
    return hashlib.sha256(b"sketchlog store " + token.encode()).hexdigest() if token else ""
