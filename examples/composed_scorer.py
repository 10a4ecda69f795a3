"""A scorer composed from parts: `−‖w₁ ∘ h + r − w₂ ∘ t‖`, which is STransE with diagonal matrices.

stranse train --config=examples/composed_scorer.py --data=examples/cities.csv --workdir=runs/diagonal
"""

import stranse_jax
from stranse_jax.scorers import Map, Param, Scorer, comparisons, maps, params


def diagonal_stranse(dim: int, norm: int = 1, start: float = 1.0) -> Scorer:
    def scaled(name: str) -> Map:
        return Map(
            lambda entity, relation: relation[name] * entity["entity"],
            entity={"entity": params.vector(dim)},
            relation={name: Param((dim,), params.filled(start))},
        )

    return Scorer(
        scaled("head_scale"), scaled("tail_scale"), comparisons.distance(norm), maps.translation(dim)
    )


def get_config():
    config = stranse_jax.get_config("plain")
    config.scorer = diagonal_stranse
    return config
