"""Models that become others at some values of their parameters, and stages that hand parameters on."""

import jax
import numpy as np
import pytest
import quick
import reference

import stranse_jax
from stranse_jax.config import choices, stages
from stranse_jax.scorers import clusters, models
from stranse_jax.scorers.clustering import with_clusters
from stranse_jax.training.stage import Stage

DIM = 4
EYE, ZERO = np.eye(DIM), np.zeros(DIM)
H, T, R, P, Q = np.random.default_rng(0).normal(size=(5, DIM))
W, V = np.random.default_rng(1).normal(size=(2, DIM, DIM))
UNIT = P / np.linalg.norm(P)


def at(scorer, entity=lambda e: {"entity": e}, **relation):
    """The scorer and the rows of one triple."""
    return scorer, (entity(H), relation, entity(T))


def beside(name, value):
    return lambda e: {"entity": e, name: value(e)}


def real(e):
    return {"entity": np.append(e, ZERO)}


def translating(norm):
    def stranse(head, tail, translation=R):
        return at(models.stranse(DIM, norm), head_matrix=head, tail_matrix=tail, translation=translation)

    def transr(matrix):
        return at(models.transr(DIM, norm), matrix=matrix, translation=R)

    def transd(own, projection):
        entity = beside("entity_projection", lambda e: own)
        return at(models.transd(DIM, norm), entity, projection=projection, translation=R)

    def ctransr(translation, shift):
        relation = {
            "cluster_centres": W,
            "cluster_shifts": np.tile(shift, (4, 1)),
            "translation": translation,
        }
        return at(models.ctransr(DIM, norm), beside("cluster_space", np.sin), matrix=W, **relation)

    transe = at(models.transe(DIM, norm), translation=R)
    transh = at(models.transh(DIM, norm), normal=UNIT, translation=R)
    unstructured = at(models.unstructured(DIM, norm))
    found = {
        "stranse at identity is transe": (stranse(EYE, EYE), transe),
        "stranse without translation is se": (
            stranse(W, V, ZERO),
            at(models.se(DIM, norm), head_matrix=W, tail_matrix=V),
        ),
        "stranse with tied matrices is transr": (stranse(W, W), transr(W)),
        "transe without translation is unstructured": (at(transe[0], translation=ZERO), unstructured),
        "se at identity is unstructured": (
            at(models.se(DIM, norm), head_matrix=EYE, tail_matrix=EYE),
            unstructured,
        ),
        "transr at identity is transe": (transr(EYE), transe),
        "transr with a projection is transh": (transr(EYE - np.outer(UNIT, UNIT)), transh),
        "transh without a normal is transe": (at(transh[0], normal=ZERO, translation=R), transe),
        "transd without projections is transe": (transd(Q, ZERO), transe),
        "transd with one entity projection is transr": (transd(Q, P), transr(EYE + np.outer(P, Q))),
        "transd with opposite unit projections is transh": (transd(-UNIT, UNIT), transh),
        "ctransr without shifts is transr": (ctransr(R, ZERO), transr(W)),
        "ctransr with equal shifts is transr": (ctransr(R - P, P), transr(W)),
    }
    return {f"{name} in L{norm}": pair for name, pair in found.items()}


def tatec(diagonal=ZERO, matrix=0 * W, head=ZERO, tail=ZERO):
    relation = {"diagonal": diagonal, "matrix": matrix, "head_weights": head, "tail_weights": tail}
    return at(models.tatec(DIM, DIM), beside("entity_three_way", lambda e: e), **relation)


DISTMULT = at(models.distmult(DIM), diagonal=R)
NTN = {"head_weights": P[None], "tail_weights": Q[None], "tensor": W[None], "bias": np.zeros(1)}
REDUCTIONS = {
    **translating(1),
    **translating(2),
    "tatec with its diagonal alone is distmult": (tatec(diagonal=R), DISTMULT),
    "tatec with a diagonal matrix is distmult": (tatec(matrix=np.diag(R)), DISTMULT),
    "tatec without matrices is its two-way part": (
        tatec(R, head=P, tail=Q),
        at(models.two_way(DIM), diagonal=R, head_weights=P, tail_weights=Q),
    ),
    "tatec with matrices alone is its three-way part": (
        tatec(matrix=W),
        at(models.three_way(DIM), lambda e: {"entity_three_way": e}, matrix=W),
    ),
    "ntn near zero is tatec": (
        at(models.ntn(DIM, 1), output=np.full(1, 1e4), **{name: x / 1e4 for name, x in NTN.items()}),
        tatec(matrix=W, head=P, tail=Q),
    ),
    "complex over real entities is distmult": (
        at(models.complex_(DIM), real, factor=np.append(R, P)),
        DISTMULT,
    ),
    "complex with a real factor is distmult": (
        at(models.complex_(2), factor=np.append(R[:2], ZERO[:2])),
        at(models.distmult(DIM), diagonal=np.tile(R[:2], 2)),
    ),
    "rotate without a turn, over real entities, is unstructured": (
        at(models.rotate(DIM), real, angles=ZERO),
        at(models.unstructured(DIM, 1)),
    ),
    "rotate by half a turn, over real entities, is se": (
        at(models.rotate(DIM), real, angles=ZERO + np.pi),
        at(models.se(DIM, 1), head_matrix=-EYE, tail_matrix=EYE),
    ),
}


def scores(pairs):
    scorers, rows = zip(*pairs, strict=True)
    return quick.jit(lambda rows: [x.score(*row) for x, row in zip(scorers, rows, strict=True)])(rows)


@pytest.fixture(scope="module")
def found():
    with jax.numpy_rank_promotion("raise"):
        values = scores([each for pair in REDUCTIONS.values() for each in pair])
    return dict(zip(REDUCTIONS, np.reshape(values, (-1, 2)).tolist(), strict=True))


@pytest.mark.parametrize("name", REDUCTIONS)
def test_a_model_reduces_to_another(found, name):
    assert found[name][0] == pytest.approx(found[name][1], rel=1e-4)
    assert abs(found[name][0]) > 0.01


def test_kg2e_with_matching_variances_is_half_of_transes_square():
    kg2e = at(models.kg2e(DIM), beside("entity_variance", lambda e: ZERO + 0.5), mean=-R, variance=ZERO + 1)
    divergence, distance = scores([kg2e, at(models.transe(DIM, 2), translation=R)])
    np.testing.assert_allclose(divergence, -(distance**2) / 2, rtol=1e-5)


def test_ctransrs_penalty_is_the_length_of_the_pairs_own_shift():
    scorer, (h, r, t) = at(
        models.ctransr(DIM, alpha=0.5),
        beside("cluster_space", lambda e: e),
        matrix=W,
        cluster_centres=np.stack([T - H, H - T + 0.1, H - T + 0.1, ZERO]),
        cluster_shifts=V,
    )
    penalty = quick.jit(lambda: scorer.penalty(scorer.head.apply(h, r), r, scorer.tail.apply(t, r)))()
    assert penalty == pytest.approx(0.5 * np.linalg.norm(V[1]))


def test_clusters_are_found_among_the_offsets_and_then_kept():
    """Relation 0 has 20 pairs at each of two offsets, relation 1 has few, and train lacks relation 2."""
    graph = reference.graph_of(41, 3, [(e, 0, 40) for e in range(40)] + [(0, 1, 40), (39, 1, 40)])
    params = reference.any_params(models.ctransr(2, clusters=3), graph, reciprocal=True)
    vectors = np.repeat([[1, 0], [0, -1], [0.5, 0.5]], [20, 20, 1], axis=0).astype(np.float32)
    params["entity"]["entity"], params["relation"][clusters.CENTRES][:] = vectors, 0
    found = jax.device_get(with_clusters(params, graph.train, True))
    many, few, absent = found["relation"][clusters.CENTRES][:3].tolist()
    assert (sorted(many[:2]), many[2]) == ([[-0.5, -1.5], [0.5, -0.5]], many[0])
    assert (few, absent) == (3 * [[0, -1]], 3 * [[0, 0]])
    np.testing.assert_array_equal(
        found["relation"][clusters.CENTRES][3:], -found["relation"][clusters.CENTRES][:3]
    )
    np.testing.assert_array_equal(found["entity"][clusters.SPACE], vectors)
    found["entity"]["entity"] = 2 * vectors
    jax.tree.map(np.testing.assert_array_equal, with_clusters(found, graph.train, True), found)


GRAPH = reference.random_graph(entities=7, triples=70)


def through_the_stages(monkeypatch, **settings):
    """Each stage's name and its parameters at the start and at the end. For training, 1 is added to all that
    the stage does not freeze."""
    settings |= {"dim": DIM, "pretrain_epochs": 1, "warm_start.epochs": 1, "evidence.own": True}
    config = stranse_jax.get_config("plain", settings)
    monkeypatch.setattr(Stage, "fresh", lambda self, graph: fresh(self.scorer))
    params, found = None, {}
    for stage in stages.plan(choices.resolve(config, GRAPH), GRAPH):
        start = stage.init(GRAPH, params).whole_params()
        params = {
            kind: {name: x + (not stage.scorer.params[kind][name].frozen) for name, x in arrays.items()}
            for kind, arrays in start.items()
        }
        found[stage.name] = [
            {name: x for group in each.values() for name, x in group.items()} for each in (start, params)
        ]
    return found


def fresh(scorer):
    params = reference.any_params(scorer, GRAPH)
    params["relation"].get(clusters.CENTRES, np.zeros(1))[:] = 0
    return jax.device_put(params)


def moved(stage):
    return {name for name, x in stage[0].items() if not np.array_equal(x, stage[1][name])}


def assert_handed_on(found):
    for (_, end), (start, _) in zip(found.values(), list(found.values())[1:], strict=False):
        assert all(np.array_equal(end[name], start[name]) for name in end.keys() & start.keys())


def test_ctransr_takes_its_clusters_from_transe_and_the_rest_from_transr(monkeypatch):
    found = through_the_stages(monkeypatch, model="ctransr")
    assert list(found) == ["warm_start", "transr", "ctransr"]
    assert_handed_on(found)
    assert moved(found["transr"]) == {"entity", "translation", "matrix"}
    assert moved(found["ctransr"]) == {"entity", "translation", "matrix", "cluster_shifts", "evidence_own"}
    transe, last = found["warm_start"][1]["entity"], found["ctransr"][1]
    np.testing.assert_array_equal(last[clusters.SPACE], transe)
    heads, _, tails = GRAPH.train[GRAPH.train[:, 1] == 0].T
    np.testing.assert_allclose(
        last[clusters.CENTRES][0, 0], (transe[heads] - transe[tails]).mean(axis=0), atol=1e-6
    )


def test_tatecs_parts_train_apart_and_each_is_carried_through_the_other(monkeypatch):
    found = through_the_stages(monkeypatch, model="tatec")
    assert list(found) == ["warm_start", "two_way", "three_way", "tatec"]
    assert_handed_on(found)
    assert moved(found["two_way"]) == {"entity", "head_weights", "tail_weights", "diagonal"}
    assert moved(found["three_way"]) == {"entity_three_way", "matrix"}
    assert moved(found["tatec"]) == moved(found["two_way"]) | moved(found["three_way"]) | {"evidence_own"}
    assert (
        found["two_way"][0].keys()
        == found["three_way"][0].keys()
        == found["tatec"][0].keys() - {"evidence_own"}
    )
