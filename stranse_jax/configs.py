"""In a checkout, makes the folder configs/ at its top importable as `stranse_jax.configs`.

An installed copy has that folder beside this file, and Python then prefers it.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

__path__ = [str(Path(__file__).parent.parent / "configs")]

if TYPE_CHECKING:

    def __getattr__(recipe: str) -> Any: ...
