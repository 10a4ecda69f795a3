"""Relations that repeat or reverse one another, and the held-out triples that they give away."""

import dataclasses
from typing import TYPE_CHECKING

import numpy as np

from stranse_jax.graph.keys import HEAD, RELATION, TAIL, pack, ranks

if TYPE_CHECKING:
    from scipy import sparse

LEAKY = 0.8
KINDS = ("duplicate", "inverse", "symmetric")


@dataclasses.dataclass(frozen=True)
class Overlap:
    """A `share` of the pairs of entities that `relation` joins are joined by `other` too.

    They are joined in the same direction for the `kind` "duplicate", and in the opposite one for "inverse"
    and, where the two relations are one, "symmetric".
    """

    kind: str
    relation: int
    other: int
    share: float


def overlaps(triples: np.ndarray, n_relations: int, threshold: float = LEAKY) -> list[Overlap]:
    """The overlaps among distinct triples whose share is `threshold` or more. Loops count for none."""
    triples = triples[triples[:, HEAD] != triples[:, TAIL]]
    _, forward, backward = _links(triples[:0], triples, n_relations)
    sizes = np.bincount(triples[:, RELATION], minlength=n_relations)
    found = []
    for kinds, links in (("duplicate", ""), forward), (("inverse", "symmetric"), backward):
        common = (forward.T @ links).tocoo()
        shares = common.data / sizes[common.row]
        for at in np.flatnonzero(shares >= threshold):
            relation, other = int(common.row[at]), int(common.col[at])
            if kind := kinds[relation == other]:
                found.append(Overlap(kind, relation, other, float(shares[at])))
    return sorted(found, key=lambda overlap: (-sizes[overlap.relation], overlap.relation, overlap.other))


def leaks(
    held_out: np.ndarray, train: np.ndarray, found: list[Overlap], n_relations: int
) -> dict[str, np.ndarray]:
    """For each of `KINDS`, whether train joins a triple's entities by a relation that overlaps its own."""
    asked, forward, backward = _links(held_out, train, n_relations)
    masks = {}
    for kind in KINDS:
        telling = _matrix([overlap for overlap in found if overlap.kind == kind], n_relations)
        joined = (forward if kind == "duplicate" else backward)[asked]
        masks[kind] = joined.multiply(telling[held_out[:, RELATION]]).sum(axis=1) > 0
    return masks


def families(found: list[Overlap], n_relations: int) -> np.ndarray:
    """A number for each relation, the same for those that overlaps connect."""
    from scipy.sparse.csgraph import connected_components

    return connected_components(_matrix(found, n_relations), directed=False)[1]


def _matrix(found: list[Overlap], n_relations: int) -> "sparse.csr_array":
    pairs = np.array([(overlap.relation, overlap.other) for overlap in found], np.int32).reshape(-1, 2)
    return _incidence(pairs[:, 0], pairs[:, 1], (n_relations, n_relations))


def _links(
    asked: np.ndarray, triples: np.ndarray, n_relations: int
) -> tuple[np.ndarray, "sparse.csr_array", "sparse.csr_array"]:
    """The number of each asked pair of entities, and which relations join each pair, forward and backward."""
    heads = np.concatenate([asked[:, HEAD], triples[:, HEAD], triples[:, TAIL]])
    tails = np.concatenate([asked[:, TAIL], triples[:, TAIL], triples[:, HEAD]])
    pairs = ranks(pack(heads, tails))
    shape = (int(pairs.max(initial=0)) + 1, n_relations)
    numbers, forward, backward = np.split(pairs, [len(asked), len(asked) + len(triples)])
    relations = triples[:, RELATION]
    return numbers, _incidence(forward, relations, shape), _incidence(backward, relations, shape)


def _incidence(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> "sparse.csr_array":
    from scipy import sparse

    return sparse.csr_array((np.ones(len(rows), np.int64), (rows, columns)), shape=shape)
