"""The training facts, laid out for walking.

Every fact is two links: one from its head, whose type is the relation, and one from its tail, whose type is
the relation plus R, the number of relations. So every query is (anchor, type, ?). The links of one type that
leave one entity are a group.
"""

from typing import NamedTuple

import numpy as np

from stranse_jax.graph.answers import Side
from stranse_jax.graph.keys import HEAD, RELATION, TAIL, pack, spread
from stranse_jax.rules.kernels import inlined


class Index(NamedTuple):
    """Links sorted by source, type and target. An array of starts ends with the total.

    Attributes:
        relations: R.
        group_starts: Each entity's first group.
        sources, types: Of each group.
        link_starts: Each group's first link.
        targets: Of each link.
        back: For each link, the group that holds its reverse.
        type_starts, by_type: Each type's first place in `by_type`, which lists the groups type by type.
    """

    relations: int
    group_starts: np.ndarray
    sources: np.ndarray
    types: np.ndarray
    link_starts: np.ndarray
    targets: np.ndarray
    back: np.ndarray
    type_starts: np.ndarray
    by_type: np.ndarray

    @property
    def entities(self) -> int:
        return len(self.group_starts) - 1

    def degrees(self) -> np.ndarray:
        """How many links leave each entity."""
        return np.diff(self.link_starts[self.group_starts])

    def sizes(self, groups: np.ndarray) -> np.ndarray:
        return self.link_starts[groups + 1] - self.link_starts[groups]

    def groups_of(self, entities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Their groups, as pairs: a position among the entities, and a group."""
        return spread(
            self.group_starts[entities], self.group_starts[entities + 1] - self.group_starts[entities]
        )

    def groups_of_type(self, link_type: int) -> np.ndarray:
        return self.by_type[self.type_starts[link_type] : self.type_starts[link_type + 1]]

    def neighbours(self, entity: int, link_type: int) -> np.ndarray:
        """The targets of an entity's links of one type, ascending."""
        first, past = self.group_starts[entity : entity + 2]
        low, high = first + np.searchsorted(self.types[first:past], [link_type, link_type + 1])
        return self.targets[self.link_starts[low] : self.link_starts[high]]

    def answers(self, anchors: np.ndarray, link_type: int) -> tuple[np.ndarray, np.ndarray]:
        """The same for several entities, as pairs: a position among them, and a target."""
        owners, groups = self.groups_of(anchors)
        kept = self.types[groups] == link_type
        which, found = spread(self.link_starts[groups[kept]], self.sizes(groups[kept]))
        return owners[kept][which], self.targets[found]

    def type_of(self, relation: int, side: Side) -> int:
        """The type of link that leads from a query's anchor to its answers."""
        return int(relation) + (self.relations if side == Side.HEAD else 0)

    def query_of(self, link_type: int) -> tuple[int, Side]:
        """The other way round."""
        backwards, relation = divmod(int(link_type), self.relations)
        return relation, Side.HEAD if backwards else Side.TAIL

    def reverse(self, link_type: int) -> int:
        return (int(link_type) + self.relations) % (2 * self.relations)

    def fact(self, source: int, link_type: int, target: int) -> tuple[int, int, int]:
        """The triple that a link stands for."""
        if link_type < self.relations:
            return source, link_type, target
        return target, link_type - self.relations, source


def build(train: np.ndarray, entities: int, relations: int) -> Index:
    """The index of distinct triples."""
    sources = np.concatenate([train[:, HEAD], train[:, TAIL]])
    targets = np.concatenate([train[:, TAIL], train[:, HEAD]])
    types = np.concatenate([train[:, RELATION], train[:, RELATION] + relations])
    order = np.argsort(pack(sources, types, targets))
    sources, types, targets = sources[order], types[order], targets[order]
    opens_group = (np.diff(sources, prepend=-1) != 0) | (np.diff(types, prepend=-1) != 0)
    firsts = np.flatnonzero(opens_group)
    group_of = np.empty(len(order), np.int32)
    group_of[order] = np.cumsum(opens_group, dtype=np.int32) - 1
    sources, types = sources[firsts], types[firsts]
    arrays = (
        _starts(sources, entities),
        sources,
        types,
        np.append(firsts, len(order)),
        targets,
        np.roll(group_of, len(train))[order],
        _starts(types, 2 * relations),
        np.argsort(types, kind="stable"),
    )
    return Index(relations, *(array.astype(np.int32, copy=False) for array in arrays))


def _starts(keys: np.ndarray, count: int) -> np.ndarray:
    return np.append(0, np.cumsum(np.bincount(keys, minlength=count)))


@inlined
def links(index: Index, entity: int, link_type: int) -> tuple[int, int]:
    """The first of an entity's links of one type, and the one past the last."""
    low, past = index.group_starts[entity], index.group_starts[entity + 1]
    high = past
    while low < high:
        middle = (low + high) >> 1
        if index.types[middle] < link_type:
            low = middle + 1
        else:
            high = middle
    return index.link_starts[low], index.link_starts[low + (low < past and index.types[low] == link_type)]


@inlined
def all_links(index: Index, entity: int) -> tuple[int, int]:
    """The same for links of any type."""
    return index.link_starts[index.group_starts[entity]], index.link_starts[index.group_starts[entity + 1]]


@inlined
def stride(count: int, most: int) -> int:
    """The step that takes an even sample of at most `most` out of `count`."""
    return 1 + (count - 1) // most if count > most else 1
