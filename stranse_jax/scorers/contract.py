"""Checking a scorer's shapes before anything is compiled."""

import chex
import jax
import jax.numpy as jnp

from stranse_jax.scorers.base import Declared, Scorer


def check(scorer: Scorer) -> None:
    """Raises chex's `AssertionError`, which names the parameter or the part whose shape is wrong."""
    chex.assert_scalar_positive(len(scorer.params["entity"]), custom_message="the maps' entity parameters")
    for part in scorer.head, scorer.tail:
        _assert_one_shape("entity", part.entity, scorer)
    for each in scorer.head, scorer.tail, scorer.move, scorer.compare:
        _assert_one_shape("relation", each.relation, scorer)
    rows: dict[str, dict[str, jax.ShapeDtypeStruct]] = {"entity": {}, "relation": {}}
    for kind, declared in scorer.params.items():
        for name, param in declared.items():
            row = jax.ShapeDtypeStruct(param.shape, jnp.float32)
            start = jax.eval_shape(lambda key, param=param: param.init(key, param.shape), jax.random.key(0))
            for function, result in ("init", start), ("project", jax.eval_shape(param.project, row)):
                chex.assert_shape(result, param.shape, custom_message=f"{function} of the parameter {name!r}")
            rows["entity" if kind == "entity" else "relation"][name] = row
    shapes = ", ".join(f"{name!r} {row.shape}" for group in rows.values() for name, row in group.items())
    try:
        score = jax.eval_shape(scorer.score, rows["entity"], rows["relation"], rows["entity"])
    except KeyError as error:
        raise AssertionError(f"[Chex] a part reads the parameter {error}, which is not declared") from error
    except (TypeError, ValueError) as error:
        raise AssertionError(f"[Chex] the parts do not fit the parameters {shapes}: {error}") from error
    chex.assert_shape(score, (), custom_message=f"the score of one triple, from the parameters {shapes}")


def _assert_one_shape(kind: str, declared: Declared, scorer: Scorer) -> None:
    for name, param in declared.items():
        final = scorer.params["shared" if param.shared and kind != "entity" else kind][name]
        chex.assert_equal(param.shape, final.shape, custom_message=f"two shapes for the parameter {name!r}")
