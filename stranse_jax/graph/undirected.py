"""Relations whose facts have no direction, such as "resembles", which files often hold one way round."""

import csv
import dataclasses
from collections.abc import Mapping

import numpy as np

from stranse_jax import tiling
from stranse_jax.errors import UserError
from stranse_jax.graph.graph import NO_TRIPLES, SPLITS, Graph
from stranse_jax.graph.keys import HEAD, RELATION, TAIL, among, find, pair_keys
from stranse_jax.graph.vocabulary import UNKNOWN

_LEAST_FACTS = 30
_LEAST_SHARE_OF_WEDGES = 0.12
_WEDGES = 2000
_LEAST_CLOSED, _TIMES_CHANCE = 10, 2


def with_undirected(graph: Graph, named: str) -> Graph:
    """The graph with the facts of some relations both ways round, in the first split that has either.

    Args:
        named: A label or a name, or several with commas between them, quoted as in a CSV file if need be.
    """
    if not named:
        return graph
    words = graph.relations
    texts = [named] if words.ids([named])[0] != UNKNOWN else next(csv.reader([named], skipinitialspace=True))
    try:
        labels = {words.labels[words.id(text)].as_py() for text in texts}
    except UserError as error:
        raise UserError(f"config.undirected: {error}") from None
    graph = dataclasses.replace(graph, undirected=tuple(sorted(labels | set(graph.undirected))))
    true, false = _mirrored(graph, graph.splits), _mirrored(graph, graph.false)
    denied = np.concatenate([NO_TRIPLES, *graph.false.values()])
    denied = denied[graph.is_undirected[denied[:, RELATION]]]
    for head, relation, tail in denied[among(denied[:, ::-1], graph.known())][:1]:
        ends = [graph.entities.labels[end].as_py() for end in (head, tail)]
        raise UserError(
            f"{words.labels[relation].as_py()!r} is undirected, but from {ends[0]!r} to {ends[1]!r} it is "
            "marked false, and the other way round it is true"
        )
    return dataclasses.replace(graph, splits=true, false={split: x for split, x in false.items() if len(x)})


def _mirrored(graph: Graph, parts: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    found: dict[str, np.ndarray] = {}
    for split in SPLITS:
        both = graph.mirrored(parts.get(split, NO_TRIPLES))
        earlier = np.concatenate([NO_TRIPLES, *found.values()])
        found[split] = both[~(graph.is_undirected[both[:, RELATION]] & among(both, earlier))]
    return found


def likely_undirected(triples: np.ndarray) -> list[int]:
    """The relations that look undirected, and lack the reverse of some facts. The largest come first."""
    triples = triples[triples[:, HEAD] != triples[:, TAIL]]
    found = [
        (-len(rows), relation)
        for relation, rows in tiling.groups(triples[:, RELATION])
        if len(rows) >= _LEAST_FACTS and _looks_undirected(triples[rows])
    ]
    return [relation for _, relation in sorted(found)]


def _looks_undirected(facts: np.ndarray) -> bool:
    """Most facts stand both ways; or direction seems to mean nothing, and neighbours are often joined.

    Two facts that meet at an entity both leave it, both enter it, or pass through it. With arbitrary
    directions each is common, while a hierarchy or a relation between two kinds of thing lacks one.
    """
    if (both_ways := among(facts[:, ::-1], facts).mean()) >= 0.5:
        return bool(both_ways < 1)
    entities, ends = np.unique(facts[:, [HEAD, TAIL]], return_inverse=True)
    size, (heads, tails) = len(entities), ends.reshape(-1, 2).T
    leaving, entering = (np.bincount(end, minlength=size).astype(float) for end in (heads, tails))
    wedges = np.array([leaving @ (leaving - 1) / 2, entering @ (entering - 1) / 2, leaving @ entering])
    if wedges.min() <= _LEAST_SHARE_OF_WEDGES * wedges.sum():
        return False
    links = np.unique(pair_keys(np.append(heads, tails), np.append(tails, heads), size))
    starts, rng = np.searchsorted(links, np.arange(size + 1) * size), np.random.default_rng(0)
    middles, firsts = np.divmod(rng.choice(links, _WEDGES), size)
    seconds = links[rng.integers(starts[middles], starts[middles + 1])] % size
    wedge = np.unique(pair_keys(firsts, seconds, size)[firsts != seconds])
    closed = np.count_nonzero(find(links, wedge)[1])
    return int(closed) >= max(_LEAST_CLOSED, _TIMES_CHANCE * len(wedge) * len(links) / size**2)
