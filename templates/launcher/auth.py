"""The token of spec.auth.tokenSecretRef."""

import os
import re

from faults import stop

VARIABLE = "SKETCHLOG_AUTH_TOKEN"
# A Secret that was made with echo ends in a newline, and one from Notepad may start with a byte-order mark.
# No client can send either, so they are not part of the token.
TOKEN = os.environ.get(VARIABLE, "").strip("\ufeff \t\r\n")


def give_token_to_server() -> None:
    """Call this before the server is imported. No message may quote the token."""
    if VARIABLE not in os.environ:
        return
    if not TOKEN:
        stop("TokenEmpty", "the token of spec.auth.tokenSecretRef is empty, with which the server would let anyone in")
    if not re.fullmatch(r"[\t -~\xa0-\xff]+", TOKEN):
        stop("TokenInvalid", "the token of spec.auth.tokenSecretRef has several lines, or a character that no HTTP header can carry")
    os.environ[VARIABLE] = TOKEN
