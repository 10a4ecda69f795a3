import numpy as np
import pytest
import reference
from hypothesis import given
from hypothesis import strategies as st

from stranse_jax.graph.answers import Answers, Side
from stranse_jax.scorers import models
from stranse_jax.training.batches import Corruption, Layout
from stranse_jax.training.layout import choose_layout, cpu_devices, max_triples_per_update
from stranse_jax.training.negatives import Negatives
from stranse_jax.training.sampler import Sampler


@given(st.integers(0, 99), st.integers(2, 12), st.integers(1, 9), st.integers(1, 5), st.integers(1, 3))
def test_an_epoch_has_each_triple_once_and_no_true_negative(seed, entities, tile_size, tiles, negatives):
    graph = reference.random_graph(seed, entities)
    sampler = Sampler(graph, Layout(tile_size, tiles, tile_size), Corruption("bernoulli", negatives))
    pairs = reference.pairs(*sampler.epoch([seed]), entities, every_slot=True)
    train = set(map(tuple, graph.train.tolist()))
    assert sorted(true for true, _ in pairs) == sorted(negatives * list(train))
    assert not train & {false for _, false in pairs}


@pytest.mark.parametrize(("sampling", "expected"), [("bernoulli", [0.8, 0.2, 0.5]), ("even", [0.5] * 3)])
def test_heads_are_corrupted_at_the_right_rate(sampling, expected):
    one_to_four = [(i // 4, 0, 100 + i) for i in range(40)]
    train = [*one_to_four, *((t, 1, h) for h, _, t in one_to_four), *((i, 2, i + 1) for i in range(40))]
    sampler = Sampler(reference.graph_of(200, 3, train), Layout(4, 3, 4), Corruption(sampling))
    pairs = np.array([pair for seed in range(200) for pair in reference.pairs(*sampler.epoch([seed]), 200)])
    heads = pairs[:, 0, 0] != pairs[:, 1, 0]
    assert [heads[pairs[:, 0, 1] == r].mean() for r in range(3)] == pytest.approx(expected, abs=0.03)


def test_negatives_are_uniform_over_the_false_answers():
    triples = np.array([(0, 0, tail) for tail in (0, 2, 3, 4, 7, 9)] + [(1, 0, 1)])
    drawn = Negatives(triples, Side.TAIL, 10).draw(np.random.default_rng(0), *triples[:1, [1, 0]].T, 40_000)[
        0
    ]
    shares = np.bincount(drawn, minlength=10) / len(drawn)
    assert np.flatnonzero(shares).tolist() == [1, 5, 6, 8]
    assert shares[[1, 5, 6, 8]] == pytest.approx(0.25, abs=0.01)


def test_a_query_whose_every_candidate_is_true_gets_padding():
    triples = np.array([(0, 0, 0), (0, 0, 1), (0, 0, 2), (1, 0, 0), (1, 0, 2)])
    drawn = Negatives(triples, Side.TAIL, 3).draw(np.random.default_rng(0), triples[:, 1], triples[:, 0], 1)
    assert drawn.ravel().tolist() == [3, 3, 3, 1, 1]


def test_keys_do_not_wrap_on_a_huge_graph():
    last = 2**31 - 2
    triples = np.array([(last, 99_999, last), (last, 99_999, 5), (0, 0, last)], np.int32)
    answers = Answers(triples, Side.TAIL, last + 1)
    assert answers.of(triples[:1, 1], triples[:1, 0])[1].tolist() == [5, last]
    assert answers.has(np.array([(last, 99_999, 5), (last, 99_998, 5)], np.int32)).tolist() == [True, False]


def test_tiles_follow_the_sizes_of_the_relations():
    scorer, open_layout = models.stranse(8), Layout(0, 0, 0)
    rare, common = (
        choose_layout(scorer, np.full(n, 100_000 // n), Corruption(), True, open_layout) for n in (20_000, 3)
    )
    assert rare.tile_size == 8 < common.tile_size
    assert choose_layout(scorer, np.array([9]), Corruption(), True, Layout(5, 6, 2)) == Layout(5, 6, 2)


def test_only_heavy_batches_of_a_small_model_take_two_cpu_devices():
    def devices(scorer, corruption, sparse=False, values=1000):
        layout = choose_layout(scorer, np.full(50, 2000), corruption, sparse, Layout(0, 0, 0))
        return cpu_devices(layout, scorer, corruption, values)

    stranse, transe, own, shared = (
        models.stranse(8),
        models.transe(8),
        Corruption(),
        Corruption(negatives=0, uniform=64),
    )
    assert [devices(stranse, own, True), devices(transe, own, True), devices(stranse, own)] == [2, 1, 1]
    assert [devices(transe, shared), devices(transe, shared, values=10**9)] == [2, 1]


def test_an_update_is_wide_only_without_a_common_relation():
    def unscreened(relations):
        counts = np.full(relations, 10_000)
        layout = choose_layout(models.stranse(8), counts, Corruption(), True, Layout(64, 0, 64))
        assert layout.tiles * layout.tile_size == max_triples_per_update(counts)
        return max_triples_per_update(counts)

    assert [unscreened(100), unscreened(12)] == [4096, 512]
