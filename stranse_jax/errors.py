"""The one exception that stands for a mistake in what the user gave."""


class UserError(ValueError):
    """Bad data, settings or files. The message is one line that names the cause."""
