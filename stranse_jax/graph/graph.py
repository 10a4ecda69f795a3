"""A knowledge graph as ids, with its splits."""

import dataclasses
import functools
import hashlib
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from stranse_jax.graph import limits
from stranse_jax.graph.arrow import positions, take, text_array
from stranse_jax.graph.keys import HEAD, RELATION, TAIL, among, distinct
from stranse_jax.graph.vocabulary import Vocabulary

SPLITS = ("train", "valid", "test")
NO_TRIPLES = np.empty((0, 3), np.int32)


@dataclasses.dataclass(frozen=True, eq=False)
class Graph:
    """Labels and facts. Triples are int32 arrays of shape [n, 3]: head, relation, tail.

    Attributes:
        entities: The entities of all splits, sorted by label.
        relations: The relations of all splits, sorted by label.
        splits: The distinct true triples of each of `SPLITS`. Only train cannot be empty. It is sorted by
            relation, head and tail, so the order of a file's rows never changes a model.
        false: The triples marked false, for each split that has some. Those of train are rejections.
        undirected: The labels of the relations whose facts have no direction. Each of those facts, true or
            false, stands both ways round in one split.
    """

    entities: Vocabulary
    relations: Vocabulary
    splits: Mapping[str, np.ndarray]
    false: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict)
    undirected: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        limits.check("entities", len(self.entities))
        limits.check("relations", len(self.relations))
        limits.check("triples", sum(map(len, self.splits.values())))

    @property
    def train(self) -> np.ndarray:
        return self.splits["train"]

    def known(self) -> np.ndarray:
        """The true triples of every split. One that stands in two splits is there twice."""
        return np.concatenate([self.splits[split] for split in SPLITS])

    @functools.cached_property
    def is_undirected(self) -> np.ndarray:
        """Whether each relation is."""
        return positions(self.relations.labels, text_array(self.undirected)) >= 0

    def mirrored(self, triples: np.ndarray) -> np.ndarray:
        """These triples and, for those of undirected relations, their reverses; all distinct and sorted."""
        return distinct(np.concatenate([triples, triples[self.is_undirected[triples[:, RELATION]], ::-1]]))

    def one_way(self, triples: np.ndarray) -> np.ndarray:
        """The triples, with the lower id first in those of undirected relations. Equal facts become equal."""
        is_turned = self.is_undirected[triples[:, RELATION]] & (triples[:, HEAD] > triples[:, TAIL])
        return np.where(is_turned[:, None], triples[:, ::-1], triples)

    def trained_entities(self) -> np.ndarray:
        """Whether train has each entity."""
        return _present(self.train[:, [HEAD, TAIL]], len(self.entities))

    def trained_relations(self) -> np.ndarray:
        """Whether train has each relation."""
        return _present(self.train[:, RELATION], len(self.relations))

    def seen_in_train(self, triples: np.ndarray) -> np.ndarray:
        """Whether train has both entities and the relation of each triple."""
        ends = self.trained_entities()[triples[:, [HEAD, TAIL]]].all(axis=1)
        return ends & self.trained_relations()[triples[:, RELATION]]

    def merged(self) -> "Graph":
        """The graph with nothing held out. A triple that is both true and false counts as true."""
        train = distinct(self.known())
        false = distinct(np.concatenate([NO_TRIPLES, *self.false.values()]))
        false = false[~among(false, train)]
        splits = {"train": train, "valid": NO_TRIPLES, "test": NO_TRIPLES}
        return dataclasses.replace(self, splits=splits, false={"train": false} if len(false) else {})

    def fingerprint(self) -> dict[str, str]:
        """A SHA-256 for each of entities, relations, train, valid, test and false.

        Each depends on its own labels and facts alone: not on names, formats, row order or other parts.
        """
        return dict(self._fingerprint)

    @functools.cached_property
    def _fingerprint(self) -> dict[str, str]:
        false = [self._digest(self.false.get(split, NO_TRIPLES)) for split in SPLITS]
        digests = {
            "entities": _label_digest(self.entities.labels),
            "relations": _label_digest(self.relations.labels),
            **{split: self._digest(self.splits[split]) for split in SPLITS},
            "false": hashlib.sha256(b"".join(false)).digest(),
        }
        return {part: digest.hex() for part, digest in digests.items()}

    def _digest(self, triples: np.ndarray) -> bytes:
        """Ids are counted among the labels that `triples` use, so that no other label can move them."""
        triples = distinct(triples)
        digest = hashlib.sha256()
        for vocabulary, columns in (self.entities, [HEAD, TAIL]), (self.relations, [RELATION]):
            ids = triples[:, columns]
            used = _present(ids, len(vocabulary))
            digest.update(_label_digest(take(vocabulary.labels, np.flatnonzero(used))))
            digest.update(np.cumsum(used).astype("<i4")[ids].ravel().data)
        return digest.digest()


def _present(ids: np.ndarray, size: int) -> np.ndarray:
    mask = np.zeros(size, bool)
    mask[ids] = True
    return mask


def _label_digest(labels: pa.Array) -> bytes:
    digest = hashlib.sha256()
    if len(labels):
        labels = labels.cast(pa.large_string())
        _, ends, text = labels.buffers()
        offsets = np.frombuffer(ends, np.int64, len(labels) + 1, 8 * labels.offset)
        digest.update(np.diff(offsets).astype("<i8").tobytes())
        digest.update(text[offsets[0] : offsets[-1]])
    return digest.digest()
