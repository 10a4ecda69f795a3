"""Whether link and path evidence suit a graph, judged from its statistics."""

import numpy as np

from stranse_jax.graph.graph import Graph
from stranse_jax.graph.keys import HEAD, RELATION, TAIL
from stranse_jax.graph.links import Links

_MOST_TRIPLES_FOR_LINKS, _MOST_TRIPLES_FOR_PATHS = 1_000_000, 200_000
_MOST_MET_LINKS = 1_000_000
_LEAST_LINKED = 0.02
_SAMPLE = 20_000


def links_suit(graph: Graph) -> bool:
    """Whether the direct links between a triple's ends are cheap enough to look up, and say something."""
    links = _affordable_links(graph, _MOST_TRIPLES_FOR_LINKS)
    return links is not None and _links_tell(graph, links)


def paths_suit(graph: Graph) -> bool:
    """Whether paths of two steps are cheap enough to follow."""
    return _affordable_links(graph, _MOST_TRIPLES_FOR_PATHS) is not None


def _affordable_links(graph: Graph, most_triples: int) -> Links | None:
    if len(graph.train) > most_triples:
        return None
    links = Links(graph.train, len(graph.entities), len(graph.relations))
    return links if len(graph.train) * _crowding(graph, links) <= _MOST_MET_LINKS else None


def _crowding(graph: Graph, links: Links) -> float:
    """The mean number of links between a triple's head and the tail of another of its relation.

    Hubs that are joined in many ways make it large, and with it the work of links and of paths.
    """
    some = graph.train[:: -(-len(graph.train) // _SAMPLE)]
    first, past = (
        np.searchsorted(graph.train[:, RELATION], some[:, RELATION], end) for end in ("left", "right")
    )
    others = graph.train[np.random.default_rng(0).integers(first, past)]
    return len(links.between(some[:, HEAD], others[:, TAIL])[0]) / len(some)


def _links_tell(graph: Graph, links: Links) -> bool:
    """Whether training triples often have a second link between their ends, and validation triples do too.

    Some benchmarks hold out no such triple. Weights learnt from train would mislead there.
    """

    def linked(triples: np.ndarray) -> float:
        some = triples[:: -(-len(triples) // _SAMPLE)]
        rows, numbers = links.between(some[:, HEAD], some[:, TAIL])
        return len(np.unique(rows[links.types[numbers] != some[rows, RELATION]])) / len(some)

    share, valid = linked(graph.train), graph.splits["valid"]
    return share >= _LEAST_LINKED and (not len(valid) or linked(valid) >= share / 2)
