"""Why a triple may be true: the rules that lead to it, with the training facts that fire them."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from stranse_jax.graph.graph import Graph
from stranse_jax.parallel.cores import in_parallel
from stranse_jax.rules import paths, words
from stranse_jax.rules.book import RuleBook
from stranse_jax.rules.index import Index, all_links, stride
from stranse_jax.rules.kernels import kernel
from stranse_jax.rules.paths import CASES, DOUBT, SUPPORT
from stranse_jax.rules.similarity import unit_vectors
from stranse_jax.rules.walks import MOST_STEPS, Path, follow, room_for, tree_of

_LEAST_SUPPORT = 2
_LEAST_CONFIDENCE = 0.02
_RECOUNTED = 5
_COUNTED_WALKS = 50_000
_COUNTED_LINKS, _COUNTED_PEERS = 256, 2048
_SIMILAR, _COMPARED = 3, 4096
_ONLY_EMBEDDING = "only the embedding supports this"


@dataclasses.dataclass(frozen=True, eq=False)
class Reason:
    """A rule that leads to a triple, or else a note that only the embedding does.

    Attributes:
        rule: In words.
        cases: How often the rule's conditions hold in train. A rule with very many is counted on a sample.
        support: In how many of those its conclusion is a training fact.
        confidence: `support / (cases + 5)`, or None without a rule.
        facts: [n, 3] ids: the training facts that fire the rule, or else the most similar known answers.
        why: All this in one line.
    """

    rule: str
    cases: int
    support: int
    confidence: float | None
    facts: np.ndarray
    why: str


class Explainer:
    """Gives reasons under any model. A triple is never a reason for itself.

    Args:
        vectors: A row for each entity, by which similar answers are found.
    """

    def __init__(self, book: RuleBook, graph: Graph, vectors: np.ndarray) -> None:
        self._book, self._index, self._graph, self._vectors = book, book.index, graph, vectors
        self._counted = functools.lru_cache(1 << 16)(self._count)
        self._entity = functools.lru_cache(1 << 16)(functools.partial(words.name, graph.entities))

    def reasons(self, triple: Sequence[int] | np.ndarray, top: int = 5) -> list[Reason]:
        """The best rules for a triple of ids, by confidence. Where none fires, one note on the embedding."""
        head, relation, tail = map(int, triple)
        found = [
            *self._by_paths(head, relation, tail, max(top, _RECOUNTED)),
            *self._by_constant(head, relation, tail, "X", top),
            *self._by_constant(tail, self._index.reverse(relation), head, "Y", top),
        ]
        found = [x for x in found if x.support >= _LEAST_SUPPORT and (x.confidence or 0) >= _LEAST_CONFIDENCE]
        found.sort(key=lambda reason: -(reason.confidence or 0))
        return found[:top] or [self._by_embedding(head, relation, tail)]

    def why(self, triples: np.ndarray) -> list[str]:
        """The best reason for each triple, in one line."""
        relations = np.unique(triples[:, 1]).tolist()
        self._book.many([*relations, *map(self._index.reverse, relations)])
        return [self.reasons(triple, 1)[0].why for triple in triples]

    def best_rules(self, relations: Sequence[int] | None = None, top: int = 10) -> pa.Table:
        """The best path rules of some or all relations: relation, rule, confidence, support and cases."""

        def of(relation: int) -> list[dict[str, object]]:
            tree, counts = self._book.rules(relation)
            totals, label = counts.sum(axis=1), self._graph.relations.labels[relation].as_py()
            nodes = np.argsort(-totals[:, SUPPORT] / (totals[:, CASES] + DOUBT), kind="stable")[
                : top + _RECOUNTED
            ]
            found = [self._of_path(relation, tree.path(node)) for node in nodes if totals[node, SUPPORT]]
            found.sort(key=lambda reason: -(reason.confidence or 0))
            return [{"relation": label, **vars(x)} for x in found if x.support >= _LEAST_SUPPORT][:top]

        asked = range(self._index.relations) if relations is None else list(map(int, relations))
        texts, counts = (("relation", "rule"), pa.string()), (("support", "cases"), pa.int64())
        kinds = [(x, kind) for names, kind in (texts, (("confidence",), pa.float64()), counts) for x in names]
        return pa.Table.from_pylist(
            [row for rows in in_parallel(of, asked) for row in rows], pa.schema(kinds)
        )

    def _by_paths(self, head: int, relation: int, tail: int, most: int) -> list[Reason]:
        """Walks start from both ends, since each direction passes over hubs that the other does not meet."""
        index = self._index
        found = list(self._walks(head, relation, tail, most))
        for confidence, path, stops in self._walks(tail, index.reverse(relation), head, most):
            found.append((confidence, tuple(map(index.reverse, path[::-1])), stops[::-1]))
        best: dict[Path, list[int]] = {}
        for _, path, stops in sorted(found, reverse=True):
            best.setdefault(path, stops)
        return [self._of_path(relation, path, stops) for path, stops in list(best.items())[:most]]

    def _walks(
        self, anchor: int, link_type: int, end: int, most: int
    ) -> Iterator[tuple[float, Path, list[int]]]:
        """For each of the best paths from the anchor to this end, its confidence and its likeliest walk."""
        tree, counts = self._book.rules(link_type)
        walks, totals = room_for(tree), counts.sum(axis=1)
        follow(self._index, tree, anchor, walks)
        arrived = 1 + np.flatnonzero(walks.ends[1 : walks.starts[-1]] == end)
        arrived = arrived[np.argsort(-walks.weights[arrived], kind="stable")]
        nodes, firsts = np.unique(np.searchsorted(walks.starts, arrived, "right") - 1, return_index=True)
        confidences = totals[nodes, SUPPORT] / (totals[nodes, CASES] + DOUBT)
        for place in np.argsort(-confidences, kind="stable")[: min(most, np.count_nonzero(confidences))]:
            yield float(confidences[place]), tree.path(nodes[place]), walks.entities(arrived[firsts[place]])

    def _count(self, relation: int, path: Path) -> tuple[int, int]:
        """A rule's cases and support, over all entities. Mining counts only those that have the relation."""
        index, tree = self._index, tree_of([path], (MOST_STEPS,))
        anchors = np.random.default_rng(0).permutation(index.sources[index.groups_of_type(path[0])])
        totals = paths.count(index, tree, relation, anchors, _COUNTED_WALKS)[-1].sum(axis=0)
        return int(totals[CASES]), int(totals[SUPPORT])

    def _of_path(self, relation: int, path: Path, stops: Sequence[int] = ()) -> Reason:
        relations = self._graph.relations
        rule = words.rule(words.clause(relations, "X", relation, "Y"), words.chain(relations, path))
        facts = list(map(self._index.fact, stops, path, stops[1:]))
        return self._reason(rule, *self._counted(relation, path), facts)

    def _by_constant(
        self, anchor: int, link_type: int, answer: int, variable: str, most: int
    ) -> Iterator[Reason]:
        """The rules `link_type(variable, answer) ← t(variable, e)` that the anchor fits."""
        index, relations = self._index, self._graph.relations
        holds, counted = np.zeros(index.entities, bool), np.zeros((_COUNTED_LINKS, 3), np.int64)
        holds[index.neighbours(answer, index.reverse(link_type))] = True
        _count_peers(index, anchor, answer, holds, counted)
        best = np.argsort(
            -counted[:, 2] * (counted[:, 2] >= _LEAST_SUPPORT) / (counted[:, 1] + DOUBT), kind="stable"
        )
        for link, cases, support in counted[best[:most]].tolist():
            if support:
                shared, other = index.reverse(index.types[index.back[link]]), int(index.targets[link])
                conclusion = words.clause(relations, variable, link_type, self._entity(answer))
                rule = words.rule(
                    conclusion, [words.clause(relations, variable, shared, self._entity(other))]
                )
                yield self._reason(rule, cases, support, [index.fact(anchor, shared, other)])

    def _by_embedding(self, head: int, relation: int, tail: int) -> Reason:
        """The facts of the relation that keep one end of the triple, and whose other end is most like its."""
        index, found = self._index, []
        for anchor, link_type, answer in (head, relation, tail), (tail, index.reverse(relation), head):
            known = index.neighbours(anchor, link_type)[:_COMPARED]
            known = known[known != answer]
            vectors = unit_vectors(self._vectors[np.append(known, answer)])
            cosines = vectors[:-1] @ vectors[-1]
            for place in np.argsort(-cosines, kind="stable")[:_SIMILAR]:
                found.append((float(cosines[place]), index.fact(anchor, link_type, int(known[place]))))
        facts = list(dict.fromkeys(fact for _, fact in sorted(found, reverse=True)))[:_SIMILAR]
        similar = f"; the most similar known answer is that {self._story(facts[:1])}" if facts else ""
        return Reason(
            _ONLY_EMBEDDING, 0, 0, None, np.array(facts, np.int32).reshape(-1, 3), _ONLY_EMBEDDING + similar
        )

    def _reason(self, rule: str, cases: int, support: int, facts: list[tuple[int, int, int]]) -> Reason:
        why = f"{self._story(facts) if facts else rule} (right in {support:,} of {cases:,} such cases)"
        return Reason(
            rule, cases, support, support / (cases + DOUBT), np.array(facts, np.int32).reshape(-1, 3), why
        )

    def _story(self, facts: list[tuple[int, int, int]]) -> str:
        relations, entity = self._graph.relations, self._entity
        return words.story([words.clause(relations, entity(h), r, entity(t)) for h, r, t in facts])


@kernel
def _count_peers(index: Index, anchor: int, answer: int, holds: np.ndarray, counted: np.ndarray) -> None:
    """A row for each of the anchor's links, but those to the answer: the link, how many entities have the
    same link, and how many of those `holds` marks."""
    first, past = all_links(index, anchor)
    for row, link in enumerate(range(first, past, stride(past - first, len(counted)))):
        if index.targets[link] != answer:
            low, high = index.link_starts[index.back[link]], index.link_starts[index.back[link] + 1]
            counted[row, 0] = link
            for place in range(low, high, stride(high - low, _COUNTED_PEERS)):
                counted[row, 1] += 1
                counted[row, 2] += holds[index.targets[place]]
