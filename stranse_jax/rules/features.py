"""A query's shortlist, and the numbers that describe each candidate on it."""

from typing import NamedTuple

import numpy as np

from stranse_jax.rules import firings as fired
from stranse_jax.rules.firings import KINDS, Firings, Tallies
from stranse_jax.rules.index import Index, all_links, links, stride
from stranse_jax.rules.kernels import helper, inlined, kernel
from stranse_jax.rules.paths import KNOWN, LINKED, mark_neighbours
from stranse_jax.rules.profiles import Profile
from stranse_jax.rules.walks import Tree, Walks, follow, room_for

SHORTLIST = 128
_BY_EMBEDDING, _BY_RULES = SHORTLIST * 3 // 8, SHORTLIST * 5 // 16
_COMPARED = 12
_NEIGHBOUR_LINKS = 96

_PLAIN = (
    *("score", "gap_to_best", "gap_to_tenth", "gap_to_known"),
    *("like_anchor", "most_like_answers", "mean_like_answers", "most_like_askers", "mean_like_askers"),
    *("is_anchor", "is_linked"),
)
_COUNTS = (
    *("embedding_place", "rule_place", "degree", "types", "uses", "own_answers", "expected_uses"),
    *("anchor_degree", "anchor_answers", "anchor_uses", "expected_answers"),
    *("facts", "answers_per_anchor", "anchors_per_answer"),
)
_SHARES = (
    *("single_use", "shared_neighbours", "best_type", "mean_type", "anchor_best_type", "anchor_mean_type"),
    *(f"{kind}_{x}" for kind in KINDS for x in ("best", "second", "sum", "strongest", "strength")),
)
FEATURES = (*_PLAIN, *_COUNTS, *_SHARES)
"""Counts and shares enter the network as logarithms."""

_OFFSETS = np.array([0.5] * len(_COUNTS) + [1e-3] * len(_SHARES), np.float32)
_OFFSETS[
    [(name.startswith("path") and "stre" in name) or "strong" in name for name in (*_COUNTS, *_SHARES)]
] = 1e-5
_RULES = FEATURES.index("path_1_best")
SCORE, GAP, EMBEDDING_PLACE, RULE_PLACE = map(
    FEATURES.index, ("score", "gap_to_best", "embedding_place", "rule_place")
)


class Scratch(NamedTuple):
    """One thread's working space. What goes by entity is all zero between queries."""

    walks: Walks
    firings: Firings
    tallies: Tallies
    marks: np.ndarray
    slots: np.ndarray
    proposals: np.ndarray
    proposed: np.ndarray
    best: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, index: Index, tree: Tree) -> "Scratch":
        by_entity = (np.zeros(index.entities, kind) for kind in (np.int8, np.int32, np.float32, np.int32))
        best = np.empty(SHORTLIST, np.int32), np.empty(SHORTLIST, np.float32)
        return cls._make([room_for(tree), fired.room(), Tallies.of(index), *by_entity, *best])


class Asked(NamedTuple):
    """What the queries of one type share.

    Attributes:
        confidences: `PathRules.confidences`.
        pool: The entities that may be shortlisted, and `in_pool` the same as a mask.
        unused: Those of them that answer no query of this type in train.
        vectors: The entities' vectors, at unit length.
    """

    profile: Profile
    tree: Tree
    confidences: np.ndarray
    pool: np.ndarray
    in_pool: np.ndarray
    unused: np.ndarray
    vectors: np.ndarray
    direct_links: bool


def describe(
    index: Index, asked: Asked, anchors: np.ndarray, scores: np.ndarray, scratch: Scratch
) -> tuple[np.ndarray, np.ndarray]:
    """[anchors, SHORTLIST] candidates, with −1 past the last, and [anchors, SHORTLIST, FEATURES].

    Args:
        scores: [anchors, entities], the embedding's.
    """
    candidates = np.full((len(anchors), SHORTLIST), -1, np.int32)
    features = np.zeros((len(anchors), SHORTLIST, len(FEATURES)), np.float32)
    _describe(index, asked, anchors.astype(np.int32), scores, scratch, candidates, features)
    logged = features[..., len(_PLAIN) :]
    np.log(np.add(logged, _OFFSETS, out=logged), out=logged)
    return candidates, features


@kernel
def _describe(
    index: Index,
    asked: Asked,
    anchors: np.ndarray,
    scores: np.ndarray,
    scratch: Scratch,
    candidates: np.ndarray,
    features: np.ndarray,
) -> None:
    link_type, spans, marks = asked.profile.link_type, asked.profile.spans, scratch.marks
    firings, tallies = scratch.firings, scratch.tallies
    for query in range(len(anchors)):
        anchor, listed, rows = np.int64(anchors[query]), candidates[query], features[query]
        follow(index, asked.tree, anchor, scratch.walks)
        mark_neighbours(index, anchor, link_type, marks, np.bool_(True))
        count = fired.of_paths(
            asked.tree, asked.confidences, scratch.walks, marks, tallies.by_entity, firings
        )
        count = fired.of_peers(index, anchor, link_type, spans, tallies, firings, count)
        length = _shortlist(asked, scores[query], scratch, count, listed, rows)
        count = fired.of_kin(index, anchor, link_type, spans, listed, tallies, firings, count)
        _sum_up(firings, count, scratch.slots, rows)
        _compare(index, asked, anchor, scores[query], marks, listed[:length], rows)
        mark_neighbours(index, anchor, link_type, marks, np.bool_(False))
        for slot in range(length):
            scratch.slots[listed[slot]] = 0
        for slot in range(length, SHORTLIST):  # Padding repeats a row, so that it moves no maximum.
            for column in range(rows.shape[1]):
                rows[slot, column] = rows[0, column]


@helper
def _best(values: np.ndarray, among: np.ndarray, most: int, scratch: Scratch) -> int:
    """Puts the entities of highest value into `scratch.best`, but for known answers. Ties keep order."""
    best, kept, count, least = scratch.best, scratch.values, 0, -np.inf
    for number in range(len(among) * (most > 0)):
        entity = among[number]
        if values[entity] > least and not scratch.marks[entity] & KNOWN:
            count = min(count + 1, most)
            place = count - 1
            while place and kept[place - 1] < values[entity]:
                best[place], kept[place] = best[place - 1], kept[place - 1]
                place -= 1
            best[place], kept[place] = entity, values[entity]
            least = kept[most - 1] if count == most else least
    return count


@inlined
def _take(scratch: Scratch, found: int, most: int, listed: np.ndarray, length: int) -> int:
    """Adds entities of `scratch.best` to the shortlist until it has `most`."""
    for place in range(found):
        if length < most and not scratch.slots[scratch.best[place]]:
            listed[length] = scratch.best[place]
            length = scratch.slots[scratch.best[place]] = length + 1
    return length


@helper
def _shortlist(
    asked: Asked, scores: np.ndarray, scratch: Scratch, count: int, listed: np.ndarray, rows: np.ndarray
) -> int:
    """Takes the best by rules, then by the embedding, and notes their places. Returns the list's length.

    Where a relation's answers are mostly used once, as in (?, gender, male), an answer that is missing is
    likely one that train never uses, and those get a part of the list to themselves.
    """
    proposals, proposed, firings, reached = scratch.proposals, scratch.proposed, scratch.firings, 0
    for record in range(count):
        entity, confidence = firings.entities[record], firings.confidences[record]
        if asked.in_pool[entity] and confidence > 0:
            if proposals[entity] == 0:
                proposed[reached], reached = entity, reached + 1
            proposals[entity] += confidence * confidence + 1e-20
    for place in range(len(asked.profile.popular)):
        entity = asked.profile.popular[place]
        if asked.in_pool[entity]:
            if proposals[entity] == 0:
                proposed[reached], reached = entity, reached + 1
            proposals[entity] += (asked.profile.spans[entity, 2] / asked.profile.statistics[0]) ** 2 / 4
    found = _best(proposals, proposed[:reached], _BY_RULES, scratch)
    length = _take(scratch, found, _BY_RULES, listed, 0)
    for place in range(reached):
        proposals[proposed[place]] = 0
    for slot in range(SHORTLIST):
        rows[slot, EMBEDDING_PLACE], rows[slot, RULE_PLACE] = SHORTLIST, slot if slot < length else SHORTLIST
    wanted = int((SHORTLIST - _BY_EMBEDDING - _BY_RULES) * min(1.5 * asked.profile.statistics[3], 1))
    length = _take(scratch, _best(scores, asked.unused, wanted, scratch), SHORTLIST, listed, length)
    found = _best(scores, asked.pool, np.int64(SHORTLIST), scratch)
    length = _take(scratch, found, SHORTLIST, listed, length)
    for place in range(found):
        if scratch.slots[scratch.best[place]]:
            rows[scratch.slots[scratch.best[place]] - 1, EMBEDDING_PLACE] = place
    for slot in range(length):
        score = scores[listed[slot]]
        rows[slot, 0], rows[slot, 1] = score, score - scratch.values[0]
        rows[slot, 2] = score - scratch.values[min(found, 10) - 1]
    return length


@helper
def _sum_up(firings: Firings, count: int, slots: np.ndarray, rows: np.ndarray) -> None:
    for record in range(count):
        slot = slots[firings.entities[record]] - 1
        if slot >= 0:
            column = _RULES + 5 * firings.kinds[record]
            confidence, strength = firings.confidences[record], firings.strengths[record]
            rows[slot, column + 1] = max(rows[slot, column + 1], min(rows[slot, column], confidence))
            rows[slot, column] = max(rows[slot, column], confidence)
            rows[slot, column + 2] += confidence
            rows[slot, column + 3] = max(rows[slot, column + 3], strength)
            rows[slot, column + 4] += strength


@helper
def _likeness(vectors: np.ndarray, entity: int, others: np.ndarray) -> tuple[float, float]:
    """The largest and the mean cosine with a sample of other entities, or zeros."""
    most, total, count = -1.0, 0.0, 0
    for place in range(0, len(others), stride(len(others), _COMPARED)):
        cosine = np.float32(0)
        for column in range(vectors.shape[1]):
            cosine += vectors[entity, column] * vectors[others[place], column]
        most, total, count = max(most, cosine), total + cosine, count + 1  # type: ignore[assignment]
    return (most, total / count) if count else (0.0, 0.0)


@helper
def _fit_of_types(index: Index, entity: int, rules: np.ndarray, ignored: int) -> tuple[float, float, float]:
    """By the entity's other types of link: the best and mean chance that it has one type, and how often."""
    first, past = index.group_starts[entity], index.group_starts[entity + 1]
    best, total, expected, weights, count = 0.0, 0.0, 0.0, 1e-3, 1e-3
    for group in range(first, min(past, first + _NEIGHBOUR_LINKS)):
        if index.types[group] != ignored:
            share, ratio = rules[index.types[group], 0], rules[index.types[group], 1]
            best, total, count, weight = max(best, share), total + share, count + 1, share**4
            expected += weight * ratio * (index.link_starts[group + 1] - index.link_starts[group])
            weights += weight
    return best, total / count, expected / weights


@helper
def _compare(
    index: Index,
    asked: Asked,
    anchor: int,
    scores: np.ndarray,
    marks: np.ndarray,
    listed: np.ndarray,
    rows: np.ndarray,
) -> None:
    """The features that need no rule. The columns are those of `FEATURES`."""
    profile, spans, vectors = asked.profile, asked.profile.spans, asked.vectors
    reverse = (profile.link_type + index.relations) % (2 * index.relations)
    answers, known_score = index.targets[spans[anchor, 0] : spans[anchor, 1]], 0.0
    for place in range(len(answers)):
        known_score += scores[answers[place]] / len(answers)
    first, past = all_links(index, anchor)
    anchor_best, anchor_mean, anchor_expected = _fit_of_types(
        index, anchor, profile.askers, profile.link_type
    )
    for slot in range(len(listed)):
        entity, row = np.int64(listed[slot]), rows[slot]
        low, high = links(index, entity, reverse)
        row[3] = scores[entity] - known_score if len(answers) else 0
        row[4] = _likeness(vectors, anchor, listed[slot : slot + 1])[0]
        row[5], row[6] = _likeness(vectors, entity, answers)
        row[7], row[8] = _likeness(vectors, anchor, index.targets[low:high])
        row[9], row[10] = entity == anchor, asked.direct_links and marks[entity] & LINKED != 0
        low, high = all_links(index, entity)
        row[13], row[14] = high - low, index.group_starts[entity + 1] - index.group_starts[entity]
        row[15], row[16] = spans[entity, 2], spans[entity, 1] - spans[entity, 0]
        row[27], row[28], row[17] = _fit_of_types(index, entity, profile.answerers, reverse)
        row[18], row[19], row[20], row[21] = past - first, len(answers), spans[anchor, 2], anchor_expected
        for place in range(len(profile.statistics)):
            row[22 + place] = profile.statistics[place]
        row[29], row[30] = anchor_best, anchor_mean
        step = stride(high - low, _NEIGHBOUR_LINKS)
        for link in range(low, high, step):
            if marks[index.targets[link]] and index.targets[link] != anchor:
                begin, end = all_links(index, index.targets[link])
                row[26] += step / (end - begin)
