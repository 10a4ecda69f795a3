"""A knowledge graph as ids, with its splits."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from stranse_jax.graph.vocabulary import Vocabulary

HEAD, RELATION, TAIL = 0, 1, 2
SPLITS = ("train", "valid", "test")


@dataclasses.dataclass(frozen=True, eq=False)
class Graph:
    """Labels and facts. Triples are int32 arrays of shape [n, 3]: head, relation, tail.

    Attributes:
        entities: The entities of all splits, sorted by label.
        relations: The relations of all splits, sorted by label.
        splits: The distinct true triples of each of `SPLITS`. Only train cannot be empty. It is sorted by
            relation, head and tail, so the order of a file's rows never changes a model.
        false: The triples marked false, for each split that has some.
    """

    entities: Vocabulary
    relations: Vocabulary
    splits: Mapping[str, np.ndarray]
    false: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict)

    @property
    def train(self) -> np.ndarray:
        return self.splits["train"]

    def known(self) -> np.ndarray:
        """The true triples of every split. One that stands in two splits is there twice."""
        return np.concatenate([self.splits[split] for split in SPLITS])
