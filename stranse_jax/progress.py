"""What the package says while it works: a log, and progress bars. Both go to standard error."""

import logging
import sys
from typing import Any

import tqdm

log = logging.getLogger("stranse_jax")


def progress(task: str, total: int, unit: str, done: int = 0) -> tqdm.tqdm:
    """A bar that appears after a second of work. In a log file, it is a line every half minute."""
    style: dict[str, Any]
    if sys.stderr.isatty():
        style = {"delay": 1, "mininterval": 0.2}
    else:
        style = {"delay": 30, "mininterval": 30, "maxinterval": 60, "file": _Lines(), "position": 0}
    return tqdm.tqdm(desc=task, total=total, initial=done, unit=f" {unit}", leave=False, miniters=0, **style)


class _Lines:
    """Takes each drawing of a bar for a line of the log."""

    def write(self, text: str) -> None:
        if text.strip():
            log.info("%s", text.strip())
