"""The maths of one triple: the `Scorer` record, its parts and constraints, and the named models."""

from stranse_jax.scorers import comparisons, constraints, layers, maps, models, params
from stranse_jax.scorers.base import Comparison, Map, Move, Param, Scorer

__all__ = [
    "Comparison",
    "Map",
    "Move",
    "Param",
    "Scorer",
    "comparisons",
    "constraints",
    "layers",
    "maps",
    "models",
    "params",
]
