"""The exceptions that stand for a mistake in what the user gave."""


class UserError(ValueError):
    """Bad data, settings or files. The message is one line that names the cause."""


class Diverged(UserError):
    """Training gave a loss, a score or a parameter that is not finite. A lower rate usually mends it."""
