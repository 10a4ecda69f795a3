"""What a reader is shown for an entity or a relation."""

import numpy as np

from stranse_jax.graph.vocabulary import Vocabulary
from stranse_jax.model import labels

_LONGEST = 160


def readable(words: Vocabulary, ids: np.ndarray | list[int]) -> list[str]:
    """The name of each, or its label where it has none."""
    columns = [column.to_pylist() for column in labels.texts(words, "label", np.asarray(ids)).values()]
    return [shorten(texts[-1] or texts[0], _LONGEST) for texts in zip(*columns, strict=True)]


def shorten(text: str, length: int) -> str:
    """Leaves out the middle, since paths and web addresses differ at their ends.

    >>> shorten("/film/actor/performance", 12)
    '/film/…mance'
    """
    return text if len(text) <= length else f"{text[: length // 2]}…{text[-((length - 1) // 2) :]}"
