"""What the update is given, and its shape."""

import dataclasses
from typing import Any, NamedTuple


class Batch(NamedTuple):
    """G tiles of T triples. A tile shares a relation, so its matrices are fetched once and multiply in bulk.

    An id equal to its table's length is padding.

    Attributes:
        side: The `Side` that is corrupted, in all tiles. None for a reciprocal model, which is asked for
            tails only, under relation ids that count its inverses too.
        relation: [G].
        anchor: [G, T], the entity that stays.
        answers: [G, T, 1 + N], the true entity of the other side and N false ones.
        pool: [M], false answers for every triple, or None.
        others: [G, ...], the ids of more relations, under the name of the loss term that reads their rows.
        extras: [G, ...], whatever else a tile needs, by name.
    """

    side: Any
    relation: Any
    anchor: Any
    answers: Any
    pool: Any = None
    others: Any = None
    extras: Any = None


@dataclasses.dataclass(frozen=True)
class Layout:
    """The shape of a batch.

    Attributes:
        tile_size: T, the triples in a tile.
        tiles: G, the tiles in a batch, over all devices.
        update_size: The triples of a tile that one update takes, when those without loss are left out.
    """

    tile_size: int
    tiles: int
    update_size: int


@dataclasses.dataclass(frozen=True)
class Corruption:
    """Where false answers come from.

    Attributes:
        sampling: One of `HEAD_RATES`, which decides the side.
        negatives: Drawn for each triple, among the entities that make no training triple.
        own: The query's own entity is one more.
        uniform, frequent: Drawn once for a whole batch: distinct ones, and ones by their number of triples.
        tile: The true answers of a tile's other triples, which cost nothing to fetch or map.
        mask: A shared negative is left out for a query that train has it as an answer to.
    """

    sampling: str = "even"
    negatives: int = 1
    own: bool = False
    uniform: int = 0
    frequent: int = 0
    tile: bool = False
    mask: bool = False

    @property
    def is_shared(self) -> bool:
        return bool(self.uniform or self.frequent or self.tile)
