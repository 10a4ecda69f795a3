"""Pure maths of one triple: the `Scorer` record, its parts, and the named models."""

from stranse_jax.scorers import comparisons, maps, params
from stranse_jax.scorers.base import Comparison, Map, Move, Param, Scorer

__all__ = ["Comparison", "Map", "Move", "Param", "Scorer", "comparisons", "maps", "params"]
