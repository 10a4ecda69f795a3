"""The speed benchmark. `__main__.py` is the command."""
