"""The package's one exception."""


class Error(RuntimeError):
    """A failure, with its cause and its fix.

    `code` is "argument", "setup", "memory", "not_member", "timeout", "mismatch", "backend" or
    "group_failed". After "argument" nothing was sent, and the group can go on.
    """

    def __init__(self, message: str, code: str = "argument") -> None:
        super().__init__(message)
        self.code = code
