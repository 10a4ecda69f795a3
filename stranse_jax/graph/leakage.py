"""Relations that repeat or reverse one another, and the held-out triples that they give away."""

import dataclasses
from typing import TYPE_CHECKING

import numpy as np

from stranse_jax.graph.keys import HEAD, RELATION, TAIL, among, pack, pair_keys, ranks, sort_distinct, spread

if TYPE_CHECKING:
    from scipy import sparse

LEAKY = 0.8
KINDS = ("duplicate", "inverse", "symmetric")
_CROWDED = 64
_NEIGHBOURS = 4
_PAIRS_AT_ONCE = 4096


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
    """The overlaps among distinct triples whose share is `threshold` or more. Loops count for none.

    Every share is exact. Where over 64 relations join one pair of entities, that pair alone brings each of
    them together with only a few of the others, so that the work and the list do not grow with their square.
    """
    triples = triples[triples[:, HEAD] != triples[:, TAIL]]
    sizes = np.bincount(triples[:, RELATION], minlength=n_relations)
    by_size = np.argsort(-sizes, kind="stable")
    forward, backward = _links(triples, np.argsort(by_size)[triples[:, RELATION]], n_relations)
    found = []
    for kinds, links in (("duplicate", ""), forward), (("inverse", "symmetric"), backward):
        common = _common_pairs(forward, links)
        shares = common.data / sizes[by_size[common.row]]
        for at in np.flatnonzero(shares >= threshold):
            relation, other = int(by_size[common.row[at]]), int(by_size[common.col[at]])
            if kind := kinds[relation == other]:
                found.append(Overlap(kind, relation, other, float(shares[at])))
    return sorted(found, key=lambda overlap: (-sizes[overlap.relation], overlap.relation, overlap.other))


def leaks(
    held_out: np.ndarray, train: np.ndarray, found: list[Overlap], n_relations: int
) -> dict[str, np.ndarray]:
    """For each of `KINDS`, whether train joins a triple's entities by a relation that overlaps its own."""
    masks = {}
    for kind in KINDS:
        overlapping = _matrix([overlap for overlap in found if overlap.kind == kind], n_relations)
        relations = held_out[:, RELATION]
        rows, at = spread(overlapping.indptr[relations], np.diff(overlapping.indptr)[relations])
        telling = held_out[rows] if kind == "duplicate" else held_out[rows, ::-1]
        telling[:, RELATION] = overlapping.indices[at]
        masks[kind] = np.bincount(rows[among(telling, train)], minlength=len(held_out)) > 0
    return masks


def families(found: list[Overlap], n_relations: int) -> np.ndarray:
    """A number for each relation, the same for those that overlaps connect."""
    from scipy.sparse.csgraph import connected_components

    return connected_components(_matrix(found, n_relations), directed=False)[1]


def _matrix(found: list[Overlap], n_relations: int) -> "sparse.csr_array":
    pairs = np.array([(overlap.relation, overlap.other) for overlap in found], np.int32).reshape(-1, 2)
    return _incidence(pairs[:, 0], pairs[:, 1], (n_relations, n_relations))


def _links(
    triples: np.ndarray, relations: np.ndarray, n_relations: int
) -> tuple["sparse.csr_array", "sparse.csr_array"]:
    """[pairs of entities, relations]: which relations join each pair forward, and which backward."""
    heads, tails = triples[:, HEAD], triples[:, TAIL]
    pairs = ranks(pack(np.append(heads, tails), np.append(tails, heads)))
    shape = (int(pairs.max(initial=0)) + 1, n_relations)
    forward, backward = np.split(pairs, 2)
    return _incidence(forward, relations, shape), _incidence(backward, relations, shape)


def _common_pairs(first: "sparse.csr_array", second: "sparse.csr_array") -> "sparse.coo_array":
    """`first.T @ second`: how many pairs of entities two relations share. Relations go from large to small.

    Relations that meet on crowded pairs alone are counted only if `_likely_partners` brings them together.
    """
    is_crowded = np.minimum(np.diff(first.indptr), np.diff(second.indptr)) > _CROWDED
    if not is_crowded.any():
        return (first.T @ second).tocoo()
    common = first[~is_crowded].T @ second[~is_crowded]
    first, second = first[is_crowded], second[is_crowded]
    counted = (common + _likely_partners(first, second)).tocoo()
    ours, theirs = first.T.tocsr(), second.T.tocsr()
    for start in range(0, counted.nnz, _PAIRS_AT_ONCE):
        some = slice(start, start + _PAIRS_AT_ONCE)
        counted.data[some] = ours[counted.row[some]].multiply(theirs[counted.col[some]]).sum(axis=1)
    return (common + counted).tocoo()


def _likely_partners(first: "sparse.csr_array", second: "sparse.csr_array") -> "sparse.csr_array":
    """Marks, for each relation of `first` on a pair, the largest of `second` there and those near in size."""
    n_relations, ours, theirs = first.shape[1], first.tocoo(), second.sorted_indices().tocoo()
    places = pair_keys(theirs.row, theirs.col, n_relations).searchsorted(
        pair_keys(ours.row, ours.col, n_relations)
    )
    start, stop = second.indptr[ours.row], second.indptr[ours.row + 1]
    near = [np.clip(places + step, start, stop - 1) for step in range(-_NEIGHBOURS, _NEIGHBOURS + 1)]
    keys = np.concatenate([pair_keys(ours.col, theirs.col[at], n_relations) for at in (start, *near)])
    return _incidence(*np.divmod(sort_distinct(keys), n_relations), (n_relations, n_relations))


def _incidence(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> "sparse.csr_array":
    from scipy import sparse

    return sparse.csr_array((np.ones(len(rows), np.int64), (rows, columns)), shape=shape)
