"""Finding the paths that often join the two ends of a relation's facts, by searching from both ends."""

import math

import numpy as np

from stranse_jax.rules.index import Index
from stranse_jax.rules.kernels import helper, kernel
from stranse_jax.rules.walks import Path, Walks, visits

_FROM_EACH_END = 768
"""The walks that are made from one end of a fact."""

_MOST_JOINS = 1024
_LEAST_FACTS = 2


def longest_path(index: Index) -> int:
    """Sparse graphs need long paths, and can afford them."""
    degree = len(index.targets) / max(int(np.count_nonzero(index.degrees())), 1)
    codable = int(62 / math.log2(2 * index.relations + 1))
    return min(6 if degree < 6 else 4 if degree < 12 else 3 if degree < 24 else 2, codable)


def discover(index: Index, links: np.ndarray, longest: int, most: int) -> list[Path]:
    """The most telling paths between the ends of these links, which are of one type, best first.

    A path tells more the more of the links it explains, and the fewer other entities it leads to.
    """
    slots = 1 << min((len(links) * _MOST_JOINS).bit_length(), 16)
    table = np.zeros(slots, np.int64), np.zeros((slots, 2), np.int32), np.zeros(slots, np.float32)
    arrivals = np.zeros(index.entities, np.int32), np.empty(_FROM_EACH_END, np.int32)
    _tally(index, links, longest, _room(), _room(), *arrivals, *table)
    codes, facts, worth = table
    found = np.flatnonzero(facts[:, 0] >= _LEAST_FACTS)
    best = found[np.lexsort((codes[found], -worth[found]))[:most]]
    return [_decoded(code, 2 * index.relations + 1) for code in codes[best].tolist()]


def _decoded(code: int, base: int) -> Path:
    """A path's code has a digit for each step: its type plus 1."""
    return (*_decoded(code // base, base), code % base - 1) if code else ()


def _room() -> tuple[Walks, np.ndarray]:
    """Walks whose `starts` go by length, and for each its last link."""
    whole = [np.empty(_FROM_EACH_END, np.int32) for _ in range(4)]
    return Walks._make([*whole[:3], np.empty(_FROM_EACH_END, np.float32)]), whole[3]


@helper
def _spread(index: Index, start: int, avoided: int, depth: int, walks: Walks, last_links: np.ndarray) -> int:
    """Walks of any type, up to `depth` steps long. Each length gets its share of the room."""
    walks.starts[0], walks.starts[1], walks.ends[0], walks.previous[0], walks.weights[0] = (
        0,
        1,
        start,
        -1,
        1.0,
    )
    count = 1
    for length in range(depth):
        first, past = walks.starts[length], count
        full = count + (_FROM_EACH_END - count) // (depth - length)
        for walk in range(first, past):
            entity = walks.ends[walk]
            low, high = index.group_starts[entity], index.group_starts[entity + 1]
            share = (full - count) // (past - walk) + 1
            for turn in range(min(high - low, share)):
                # Different walks and facts begin at different groups and links, so that all get their turn.
                group = low + (turn + walk + avoided) % (high - low)
                size = index.link_starts[group + 1] - index.link_starts[group]
                for taken in range(min(size, 2 * share // (high - low) + 1, full - count)):
                    link = index.link_starts[group] + (taken + avoided) % size
                    if index.targets[link] != avoided and not visits(walks, walk, index.targets[link]):
                        walks.ends[count], walks.previous[count] = index.targets[link], walk
                        walks.weights[count], last_links[count] = walks.weights[walk] / size, link
                        count += 1
        walks.starts[length + 2] = count
    return count


@kernel
def _tally(
    index: Index,
    links: np.ndarray,
    longest: int,
    from_source: tuple[Walks, np.ndarray],
    from_target: tuple[Walks, np.ndarray],
    arrived: np.ndarray,
    earlier: np.ndarray,
    codes: np.ndarray,
    facts: np.ndarray,
    worth: np.ndarray,
) -> None:
    """Fills a hash table of path codes, with how many links each explains, the last of those, and its worth.

    A path is a walk from the source, one step, and a walk from the target that is taken backwards.
    """
    (ahead, ahead_links), (behind, behind_links) = from_source, from_target
    relations, base = index.relations, 2 * index.relations + 1
    used = 0
    for number in range(len(links)):
        target = index.targets[links[number]]
        back = index.back[links[number]]
        own_type = (index.types[back] + relations) % (2 * relations)
        group = _group_of(index, links[number])
        source, answers = index.sources[group], index.link_starts[group + 1] - index.link_starts[group]
        if source == target:
            continue
        count = _spread(index, target, source, longest // 2, behind, behind_links)
        for walk in range(count - 1, -1, -1):
            earlier[walk], arrived[behind.ends[walk]] = arrived[behind.ends[walk]], walk + 1
        joins, looked = 0, 0
        for walk in range(_spread(index, source, target, (longest - 1) // 2, ahead, ahead_links)):
            code, place, step = 0, 1, walk
            while step:
                code += place * (
                    1 + (index.types[index.back[ahead_links[step]]] + relations) % (2 * relations)
                )
                place, step = place * base, ahead.previous[step]
            for middle in range(
                index.group_starts[ahead.ends[walk]], index.group_starts[ahead.ends[walk] + 1]
            ):
                low, high = index.link_starts[middle], index.link_starts[middle + 1]
                if joins > _MOST_JOINS or looked > 8 * _MOST_JOINS:
                    break
                if walk and high - low > 256:
                    continue
                looked += high - low
                for link in range(low, min(high, low + 4 * _MOST_JOINS)):
                    other = arrived[index.targets[link]] - 1
                    while other >= 0 and joins <= _MOST_JOINS:
                        joins += 1
                        whole, weight = (
                            code * base + index.types[middle] + 1,
                            ahead.weights[walk] / (high - low),
                        )
                        step = other
                        while step and not visits(ahead, walk, behind.ends[step]):
                            turned = index.back[behind_links[step]]
                            whole = whole * base + index.types[turned] + 1
                            weight /= index.link_starts[turned + 1] - index.link_starts[turned]
                            step = behind.previous[step]
                        other = earlier[other] - 1
                        if step or whole == own_type + 1:
                            continue
                        slot = (whole * 0x2545F4914F6CDD1D >> 32) & (len(codes) - 1)
                        while codes[slot] and codes[slot] != whole:
                            slot = (slot + 1) & (len(codes) - 1)
                        if not codes[slot] and 4 * used < 3 * len(codes):
                            codes[slot], used = whole, used + 1
                        if codes[slot] and facts[slot, 1] <= number:
                            facts[slot, 0], facts[slot, 1] = facts[slot, 0] + 1, number + 1
                            worth[slot] += math.sqrt(min(weight * answers, 1.0))
        for walk in range(count):
            arrived[behind.ends[walk]] = 0


@helper
def _group_of(index: Index, link: int) -> int:
    low, high = 0, len(index.sources)
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if index.link_starts[middle] <= link else (low, middle)
    return low
