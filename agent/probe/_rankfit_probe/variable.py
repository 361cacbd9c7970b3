"""Notices a script that reads RANKFIT_WORKERS itself, and so has its own idea of its workers."""

import os

_NAME = "RANKFIT_WORKERS"
was_read = False


def watch() -> None:
    """A name in a program's text is interned. One from a loop over all variables is not."""
    encode = os.environ.encodekey

    def encode_key(key: str) -> str:
        global was_read
        if key is _NAME:
            was_read = True
        return encode(key)

    os.environ.encodekey = encode_key
