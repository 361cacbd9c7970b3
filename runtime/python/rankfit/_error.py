"""Every failure of the package raises the one exception that is defined here."""

from typing import Literal

Code = Literal["argument", "setup", "memory", "timeout", "mismatch", "backend", "group_failed"]


class Error(RuntimeError):
    """A failure, with its cause and its fix.

    `code` is its kind. After "argument" nothing was sent, and the group can go on.
    """

    def __init__(self, message: str, code: Code = "argument") -> None:
        super().__init__(message)
        self.code = code
