"""The rules that fire for a query, each as a record of a candidate, a kind of rule and its strengths.

Rules with a constant are counted here, for each query anew, and never stored. For the query (a, r, ?):

- `r(X, c) ← t(X, e)`: what holds for the anchor's peers, which share its link to `e`, may hold for it.
- `r(a, Y) ← t(Y, e)`: a candidate may be an answer if it shares a link with the known answers.

Every loop takes an even sample of a hub's links, so the work for a query is bounded.
"""

import math
from typing import NamedTuple

import numpy as np

from stranse_jax.rules.index import Index, all_links, stride
from stranse_jax.rules.kernels import helper, inlined
from stranse_jax.rules.paths import DOUBT, LINKED
from stranse_jax.rules.walks import MOST_STEPS, Tree, Walks

KINDS = (
    "path_1",
    "path_2",
    "path_3",
    "path_long",
    "peer_same",
    "peer_other",
    "kin_same",
    "kin_other",
    "votes",
)
"""Paths by length; the two rules with a constant, by whether `t` is `r`; and the nearest peers' votes."""

_PATH_LONG, _PEER, _KIN, _VOTES = map(KINDS.index, ("path_long", "peer_same", "kin_same", "votes"))

_ANCHOR_LINKS, _PEERS, _PEER_ANSWERS = 64, 96, 48
_KNOWN_ANSWERS, _ANSWER_LINKS, _CANDIDATE_LINKS = 96, 128, 96
MOST_FIRINGS = 4 * MOST_STEPS


class Firings(NamedTuple):
    """Room for one query's records.

    Attributes:
        confidences: The share of the rule's cases in which it is right.
        strengths: For a path, its confidence by weight times the weight of its walks. For a rule with a
            constant, the squared cosine between the entities that fit its body and those that fit its head.
    """

    entities: np.ndarray
    kinds: np.ndarray
    confidences: np.ndarray
    strengths: np.ndarray


class Tallies(NamedTuple):
    """Working space, which is all zero between calls but for the lists."""

    by_entity: np.ndarray
    likeness: np.ndarray
    by_group: np.ndarray
    touched: np.ndarray
    peers: np.ndarray

    @classmethod
    def of(cls, index: Index) -> "Tallies":
        return cls(
            np.zeros(index.entities, np.int32),
            np.zeros(index.entities, np.float32),
            np.zeros(len(index.sources), np.int32),
            np.empty(max(_PEERS * _PEER_ANSWERS, _KNOWN_ANSWERS * _ANSWER_LINKS), np.int32),
            np.empty(_ANCHOR_LINKS * _PEERS, np.int32),
        )


def room() -> Firings:
    return Firings(*(np.empty(MOST_FIRINGS, kind) for kind in (np.int32, np.int32, np.float32, np.float32)))


@inlined
def _fire(firings: Firings, count: int, entity: int, kind: int, confidence: float, strength: float) -> int:
    firings.entities[count], firings.kinds[count] = entity, kind
    firings.confidences[count], firings.strengths[count] = confidence, strength
    return min(count + 1, MOST_FIRINGS - 1)


@helper
def of_paths(
    tree: Tree, confidences: np.ndarray, walks: Walks, marks: np.ndarray, places: np.ndarray, firings: Firings
) -> int:
    """One record for each path and each entity that it reaches. Returns how many there are."""
    count = 0
    for node in range(1, len(tree.parents)):
        if (
            walks.starts[node] == walks.starts[node + 1]
            or confidences[node, 0, 0] + confidences[node, 1, 0] == 0
        ):
            continue
        first, kind, above = count, 0, tree.parents[node]
        while above and kind < _PATH_LONG:
            kind, above = kind + 1, tree.parents[above]
        for walk in range(walks.starts[node], walks.starts[node + 1]):
            end = walks.ends[walk]
            linked = marks[end] // LINKED
            strength = confidences[node, linked, 1] * walks.weights[walk]
            if places[end] > first:
                firings.strengths[places[end] - 1] += strength
            else:
                count = places[end] = _fire(firings, count, end, kind, confidences[node, linked, 0], strength)
    for record in range(count):
        places[firings.entities[record]] = 0
    return count


@helper
def of_peers(
    index: Index,
    anchor: int,
    link_type: int,
    spans: np.ndarray,
    tallies: Tallies,
    firings: Firings,
    count: int,
) -> int:
    """Adds the records of `r(X, c) ← t(X, e)`, and the votes of peers, weighted by how much they share.

    Args:
        spans: [entities, 3]: each entity's first link of type `r`, the one past its last, and how many
            links of that type lead to it.
    """
    votes, likeness, peers = tallies.by_entity, tallies.likeness, 0
    first, past = all_links(index, anchor)
    for link in range(first, past, stride(past - first, _ANCHOR_LINKS)):
        group = index.back[link]
        low, high = index.link_starts[group], index.link_starts[group + 1]
        step, cases, touched = stride(high - low, _PEERS), 0, 0
        for place in range(low, high, step):
            peer = index.targets[place]
            cases += peer != anchor
            if peer == anchor or spans[peer, 0] == spans[peer, 1]:
                continue
            tallies.peers[peers] = peer
            peers += likeness[peer] == 0
            likeness[peer] += 1 / math.sqrt(high - low)
            for answer in range(spans[peer, 0], min(spans[peer, 1], spans[peer, 0] + _PEER_ANSWERS)):
                tallies.touched[touched] = index.targets[answer]
                touched += votes[index.targets[answer]] == 0
                votes[index.targets[answer]] += 1
        kind = _PEER + (abs(index.types[group] - link_type) != index.relations)
        for place in range(touched):
            entity = tallies.touched[place]
            support, votes[entity] = votes[entity], 0
            if entity != index.targets[link] and (support > 1 or cases < 16):
                overlap = support * support * step / ((cases + 1) * (spans[entity, 2] + 1))
                count = _fire(firings, count, entity, kind, support / (cases + DOUBT), overlap)
    total = 1e-9
    for place in range(peers):
        peer = tallies.peers[place]
        low, high = all_links(index, peer)
        likeness[peer] = likeness[peer] ** 2 / math.sqrt(high - low)
        total += likeness[peer]
    for place in range(peers):
        peer = tallies.peers[place]
        share, likeness[peer] = likeness[peer] / total, 0
        if share > 1e-3:
            for answer in range(spans[peer, 0], min(spans[peer, 1], spans[peer, 0] + _PEER_ANSWERS)):
                count = _fire(firings, count, index.targets[answer], _VOTES, share, share * total)
    return count


@helper
def of_kin(
    index: Index,
    anchor: int,
    link_type: int,
    spans: np.ndarray,
    candidates: np.ndarray,
    tallies: Tallies,
    firings: Firings,
    count: int,
) -> int:
    """Adds the records of `r(a, Y) ← t(Y, e)` for some candidates, of which −1 is none."""
    first, past, shared, touched = spans[anchor, 0], spans[anchor, 1], tallies.by_group, 0
    step = stride(past - first, _KNOWN_ANSWERS)
    for answer in range(first, past, step):
        low, high = all_links(index, index.targets[answer])
        for link in range(low, high, stride(high - low, _ANSWER_LINKS)):
            if index.targets[link] != anchor:
                tallies.touched[touched] = index.back[link]
                touched += shared[index.back[link]] == 0
                shared[index.back[link]] += 1
    for place in range(len(candidates) * (touched > 0)):
        entity = candidates[place]
        low, high = all_links(index, entity) if entity >= 0 else (0, 0)
        for link in range(low, high, stride(high - low, _CANDIDATE_LINKS)):
            group = index.back[link]
            if shared[group]:
                cases = index.link_starts[group + 1] - index.link_starts[group] - 1
                support = min(1 + (shared[group] - 1) * step, cases)
                overlap = support * support / ((cases + 1) * (past - first + 1))
                kind = _KIN + (index.types[group] != link_type)
                count = _fire(firings, count, entity, kind, support / (cases + DOUBT), overlap)
    for place in range(touched):
        shared[tallies.touched[place]] = 0
    return count
