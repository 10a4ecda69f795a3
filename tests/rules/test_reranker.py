import dataclasses

import numpy as np
import pytest

from stranse_jax.evaluation.ranks import rank
from stranse_jax.evaluation.scores import score_triples
from stranse_jax.graph.answers import Answers, Side
from stranse_jax.graph.keys import among, distinct
from stranse_jax.rules import examples, fitting, slices
from stranse_jax.rules.book import RuleBook
from stranse_jax.rules.features import FEATURES, SHORTLIST
from stranse_jax.rules.reranker import KNOWN, LOWEST
from stranse_jax.rules.shortlists import Shortlister

MEETS = 2


def known(graph):
    return [Answers(graph.known(), side, len(graph.entities)) for side in Side]


def nothing(anchors):
    return anchors[:0], anchors[:0]


def completed(graph, triple, side):
    """The triple with every entity on one side."""
    triples = np.tile(triple, (len(graph.entities), 1))
    triples[:, side.answer] = np.arange(len(triples))
    return triples


def test_rules_find_what_the_embedding_cannot(lawful, reranked):
    test = lawful.splits["test"]
    test = test[test[:, 1] == MEETS]
    assert np.mean(1 / rank(reranked.fitted, test, known(lawful))["filtered"].mean) < 0.05
    assert np.mean(1 / reranked.rank(test, known(lawful))["filtered"].mean) > 0.6


def test_a_random_graph_gets_no_reranker(lawless, untrained, log):
    assert fitting.fit(untrained(lawless), lawless, untrained) is None
    assert "does not clearly help" in log.text


def test_too_few_validation_triples_give_no_reranker(lawful, untrained):
    small = dataclasses.replace(lawful, splits={**lawful.splits, "valid": lawful.splits["valid"][:20]})
    assert fitting.fit(untrained(small), small, untrained) is None


def test_a_held_out_fact_is_never_its_own_evidence(lawful, untrained, monkeypatch):
    """Neither the stand-in nor the index has a fact that the network learns from, or one of valid or test."""
    trained_on, learnt_from = [], []

    def collect(shortlister, held, seed):
        index = shortlister.book.index
        assert not any(t in index.neighbours(h, r) for h, r, t in np.vstack([held, lawful.splits["valid"]]))
        learnt_from.append(held)
        return []

    monkeypatch.setattr(fitting, "collect", collect)
    fitting.fit(untrained(lawful), lawful, lambda rest: trained_on.append(rest.known()) or untrained(rest))
    assert len(learnt_from) > 1
    for rest, held in zip(trained_on, learnt_from, strict=True):
        assert not among(held, rest).any()
        np.testing.assert_array_equal(distinct(np.vstack([rest, held])), lawful.train)


def test_the_test_split_decides_nothing(lawful, reranked, untrained):
    other = dataclasses.replace(lawful, splits={**lawful.splits, "test": lawful.splits["test"][:3]})
    reranker = fitting.fit(untrained(other), other, untrained)
    np.testing.assert_equal(vars(reranker), vars(reranked.reranker))


@pytest.mark.parametrize("side", Side)
def test_the_three_operations_agree_exactly(lawful, reranked, side):
    test, everyone = lawful.splits["test"], np.arange(len(lawful.entities), dtype=np.int32)
    ranks, together = reranked.rank(test, known(lawful)), reranked.score_triples(test, side)
    for row in range(0, len(test), 20):
        triple, triples = test[row], completed(lawful, test[row], side)
        scores = reranked.score_triples(triples, side)
        own, others = scores[triple[side.answer]], everyone != triple[side.answer]
        assert own == together[row]
        for protocol, rivals in ("raw", others), ("filtered", others & ~known(lawful)[side].has(triples)):
            counts = [np.sum(scores[rivals] > own), np.sum(scores[rivals] == own), rivals.sum()]
            assert [each[row, side] for each in vars(ranks[protocol]).values()] == counts
        anchors = np.append(everyone[:21], triple[side.anchor])
        entities, best = reranked.best_answers(triple[1], side, anchors, everyone[:-1], nothing, 200)
        np.testing.assert_array_equal(best[-1], scores[entities[-1]])
        np.testing.assert_array_equal(best[-1], -np.sort(-scores[:-1])[:200])


def test_facts_come_first_then_the_shortlist_then_the_embeddings_order(lawful, reranked):
    triples = completed(lawful, lawful.train[-1], Side.TAIL)
    scores, plain = reranked.score_triples(triples), score_triples(reranked.fitted, triples)
    np.testing.assert_array_equal(scores >= KNOWN, among(triples, lawful.train))
    assert np.sum((scores > LOWEST) & (scores < KNOWN)) == SHORTLIST
    unlisted = scores < LOWEST
    assert unlisted[-1]  # Train lacks this entity.
    assert np.all(np.diff(scores[unlisted][np.argsort(plain[unlisted])]) > -1e-4)


def test_candidates_narrow_the_pool_before_the_shortlist(lawful, reranked):
    few, anchors = np.arange(0, 399, 9, dtype=np.int32), np.arange(5, dtype=np.int32)
    entities, best = reranked.best_answers(MEETS, Side.TAIL, anchors, few, nothing, 1000)
    np.testing.assert_array_equal(np.sort(entities), np.tile(few, (5, 1)))
    assert np.all(best[reranked.book.trained[entities]] > LOWEST)
    answer = next(x for x in entities[0, 3:] if x not in reranked.book.index.neighbours(0, MEETS))
    ranks = reranked.rank(np.array([[0, MEETS, answer]]), known(lawful), lambda relation, side: few)["raw"]
    assert (ranks.above[0, Side.TAIL], ranks.rivals[0, Side.TAIL]) == (
        list(entities[0]).index(answer),
        len(few) - 1,
    )


def test_hidden_answers_change_no_other_score(reranked):
    everyone, anchors = np.arange(400, dtype=np.int32), np.array([3], np.int32)
    entities, best = reranked.best_answers(MEETS, Side.TAIL, anchors, everyone, nothing, 6)
    rest = reranked.best_answers(MEETS, Side.TAIL, anchors, everyone, lambda _: ([0], entities[0, :1]), 5)
    np.testing.assert_equal(rest, (entities[:, 1:], best[:, 1:]))


def test_logits_compare_across_queries(lawful, reranked):
    """The best suggestions of a whole relation are held-out facts, though most queries have none missing."""
    everyone = np.arange(399, dtype=np.int32)
    entities, best = reranked.best_answers(MEETS, Side.TAIL, everyone, everyone, nothing, 20)
    heads, places = np.unravel_index(
        np.argsort(np.where(best < KNOWN, -best, np.inf), axis=None)[:50], best.shape
    )
    assert (
        among(np.stack([heads, 0 * heads + MEETS, entities[heads, places]], axis=1), lawful.known()).mean()
        > 0.8
    )


@pytest.mark.parametrize("direct_links", [True, False])
def test_the_features_of_a_direct_link_can_be_left_out(lawful, untrained, direct_links):
    echoes = lawful.train[lawful.train[:, 1] == 0][::2, ::-1] + np.array([0, 1, 0], np.int32)
    book = RuleBook(distinct(np.vstack([lawful.train, echoes])), 400, 3)
    shortlister = Shortlister(untrained(lawful), book, direct_links)
    features = np.vstack(list(shortlister.map(lambda x: x.features, np.ones(64, int), np.arange(64))))
    for name in "is_linked", "path_1_best", "path_1_strength":
        assert (np.ptp(features[..., FEATURES.index(name)]) > 0) == direct_links


def test_a_sampled_list_stands_for_the_whole():
    features = (
        np.zeros((2000, SHORTLIST, len(FEATURES)), np.float32) + np.log(np.arange(SHORTLIST) + 0.5)[:, None]
    )
    listed, true = (np.tile(x, (2000, 1)) for x in (np.arange(SHORTLIST) < 100, np.arange(SHORTLIST) == 70))
    kept = examples.sampled(features, listed, true, np.zeros(2000), np.ones(2000), np.random.default_rng(0))
    assert np.all((kept.weights * kept.true).sum(axis=1) == 1)
    assert (kept.weights * ~kept.true).sum(axis=1).mean() == pytest.approx(99, rel=0.02)


@pytest.mark.parametrize("situation", ["alone", "linked", "together"])
def test_a_slice_resembles_valid(situation):
    """Half of train's pairs are linked both ways, and valid holds one kind of pair only."""
    rng = np.random.default_rng(0)
    triples = distinct(rng.integers([2000, 1, 2000], size=(20_000, 3)).astype(np.int32))
    triples = rng.permutation(triples[triples[:, 0] < triples[:, 2]])
    new, single, double = triples[:300], triples[300:5000], triples[5000:]
    train = distinct(np.vstack([single, double, double[:, ::-1]]))
    valid = {"alone": new, "linked": single[:300, ::-1], "together": np.vstack([new, new[:, ::-1]])}[
        situation
    ]
    held, second = (slices.held_out(train, valid, 2000, 600, number) for number in (0, 1))
    assert held.sum() == pytest.approx(600, rel=0.15)
    assert not (held & second).any() or situation == "together"
    linked, together = (among(train[held, ::-1], train[rest]).mean() for rest in (~held, held))
    assert (linked, together) == pytest.approx(
        (float(situation == "linked"), float(situation == "together")), abs=0.1
    )
