"""Scores against PyKEEN's, from the same parameters. docs/models.md lists where the definitions differ."""

import formulas
import jax
import numpy as np
import pytest
import quick
import reference

from stranse_jax.scorers.models import MODELS

peer = pytest.importorskip("pykeen.nn.modules", reason="the peers extra is not installed")
torch = pytest.importorskip("torch")

DIM = 6
GRAPH = reference.random_graph()


def both(name, interaction, entity, relation, scale=1.0, convert=None, **options):
    """Our scores and the interaction's, which gets the named parameters in that order."""
    scorer = MODELS[name].build(DIM, **options)
    params = reference.any_params(scorer, GRAPH)
    params["entity"]["entity"] *= scale
    h, r, t = (
        {own: x[ids] for own, x in params[kind].items()}
        for kind, ids in zip(("entity", "relation", "entity"), GRAPH.train.T, strict=True)
    )

    def tensors(rows, names):
        found = tuple(torch.tensor((convert or {}).get(own, np.asarray)(rows[own])) for own in names.split())
        return found[0] if len(found) == 1 else found

    theirs = interaction(h=tensors(h, entity), r=tensors(r, relation), t=tensors(t, entity)).numpy()
    return (
        np.asarray(quick.jit(jax.vmap(scorer.score, axis_size=len(GRAPH.train)))(h, r, t)),
        theirs,
        (h, r, t),
    )


def assert_close(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("norm", [1, 2])
@pytest.mark.parametrize(
    ("name", "interaction", "entity", "relation", "options"),
    [
        ("unstructured", "UMInteraction", "entity", "", {}),
        ("se", "SEInteraction", "entity", "head_matrix tail_matrix", {}),
        ("transe", "TransEInteraction", "entity", "translation", {}),
        ("transh", "TransHInteraction", "entity", "normal translation", {}),
        ("transr", "TransRInteraction", "entity", "translation matrix", {"relation_dim": 4}),
        ("transd", "TransDInteraction", "entity entity_projection", "translation projection", {}),
        (
            "transd",
            "TransDInteraction",
            "entity entity_projection",
            "translation projection",
            {"relation_dim": 8},
        ),
    ],
)
def test_distances_agree_where_mapped_entities_are_short(name, interaction, entity, relation, options, norm):
    interaction, scale = (
        getattr(peer, interaction)(p=norm, power_norm=False),
        0.05 if name in ("transr", "transd") else 1,
    )
    assert_close(
        *both(
            name, interaction, entity, relation, scale, {"matrix": np.matrix_transpose}, norm=norm, **options
        )[:2]
    )


def test_pykeen_clips_long_mapped_entities_where_it_scores():
    interaction = peer.TransRInteraction(p=2, power_norm=False)
    ours, theirs, (h, r, t) = both(
        "transr", interaction, "entity", "translation matrix", 1, {"matrix": np.matrix_transpose}, norm=2
    )
    head, tail = (reference.ball(np.einsum("nij,nj->ni", r["matrix"], e["entity"])) for e in (h, t))
    assert_close(-np.linalg.norm(head + r["translation"] - tail, axis=1), theirs)
    assert np.abs(ours - theirs).max() > 1


def test_distmult_agrees():
    assert_close(*both("distmult", peer.DistMultInteraction(), "entity", "diagonal")[:2])


def test_complex_agrees():
    convert = dict.fromkeys(["entity", "factor"], formulas.as_complex)
    assert_close(*both("complex", peer.ComplExInteraction(), "entity", "factor", convert=convert)[:2])


def test_ntn_agrees():
    assert_close(
        *both("ntn", peer.NTNInteraction(), "entity", "tensor head_weights tail_weights bias output")[:2]
    )


def test_kg2es_divergence_agrees():
    interaction = peer.KG2EInteraction("NegativeKullbackLeiblerDivergence")
    assert_close(*both("kg2e", interaction, "entity entity_variance", "mean variance")[:2])


def test_pykeens_expected_likelihood_is_minus_twice_ours_but_for_a_constant():
    interaction = peer.KG2EInteraction("ExpectedLikelihood", {"exact": False})
    ours, theirs, _ = both(
        "kg2e", interaction, "entity entity_variance", "mean variance", expected_likelihood=True
    )
    assert_close(-2 * ours - DIM * np.log(2 * np.pi), theirs)


def test_rotate_adds_the_moduli_of_which_pykeen_takes_the_l2_norm():
    convert = {"entity": formulas.as_complex, "angles": lambda x: np.exp(1j * x)}
    ours, _, (h, r, t) = both("rotate", peer.RotatEInteraction(), "entity", "angles", convert=convert)
    rows = convert["entity"](h["entity"]), convert["angles"](r["angles"]), convert["entity"](t["entity"])
    by_coordinate = peer.RotatEInteraction()(*(torch.tensor(x[..., None]) for x in rows)).numpy()
    assert_close(ours, by_coordinate.sum(axis=1))
    assert_close(peer.RotatEInteraction()(*map(torch.tensor, rows)), -np.linalg.norm(by_coordinate, axis=1))
