"""Checking a user's scorer: its shapes before anything is compiled, and its fast form when a run starts."""

import contextlib
import functools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from stranse_jax.errors import UserError
from stranse_jax.graph.answers import Side
from stranse_jax.parallel import compiling
from stranse_jax.scorers import kernels, queries
from stranse_jax.scorers.base import Param, Row, Scorer

_CHECKED_ENTITIES = 6
_NOISE = (0.1, 0.5, 2.0)


class ContractError(UserError, AssertionError):
    """chex's error, as a user's mistake. It names the parameter or the part whose shape is wrong."""


def check(scorer: Scorer) -> None:
    """Raises a `ContractError` unless the parts fit the parameters and give a number with a gradient.

    Nothing is computed, so no device starts.
    """
    try:
        _check_declarations(scorer)
        entity, *others = (
            {name: _checked_row(name, param) for name, param in declared.items()}
            for declared in scorer.params.values()
        )
        relation = {name: row for rows in others for name, row in rows.items()}
        jax.eval_shape(lambda *rows: _check_parts(scorer, *rows), entity, relation)
    except AssertionError as error:
        raise ContractError(str(error)) from error


@functools.cache
def check_fast_form(scorer: Scorer) -> None:
    """Raises a `ContractError` unless blocks of queries get the plain scores, on both sides.

    The parameters are starting values with noise of several sizes, since identity matrices and short vectors
    hide most mistakes.
    """
    if scorer.compare.bulk is None:
        return
    rng, both_ways = np.random.default_rng(0), _both_ways(scorer)
    start = jax.jit(lambda: scorer.init(jax.random.key(0), 2 * _CHECKED_ENTITIES, 1))()
    for size in _NOISE:
        noisy = jax.tree.map(lambda x, s=size: x + rng.normal(0, s, x.shape).astype(np.float32), start)
        plain, *blocks = map(np.asarray, both_ways(noisy))
        if not (finite := np.isfinite(plain)).any():
            continue
        tolerance = 1e-3 * np.ptp(plain[finite]) + 1e-4 * np.abs(plain[finite]).max() + 1e-6
        for fast in blocks:
            for place in np.argwhere(finite & ~(np.abs(fast - plain) <= tolerance))[:1]:
                is_folded = kernels.for_ranking(scorer.compare).heads is not None
                cause = (
                    "the form given to bilinear is not affine in each side; use Comparison(form) instead"
                    if is_folded
                    else "the comparison's bulk differs from its apply; mend it or leave it out"
                )
                scores = f"{fast[*place]:.4g} where the plain score is {plain[*place]:.4g}"
                raise ContractError(f"the scorer's fast form gives {scores}: {cause}")


def _both_ways(scorer: Scorer) -> Callable[..., list[Array]]:
    """From parameters, [heads, tails] scores: by the definition, and by a block of each side's queries."""
    kernel = kernels.for_ranking(scorer.compare)

    def by_block(side: Side, anchors: Row, candidates: Row, r: Row) -> Array:
        anchor_map, answer_map = queries.maps_of(scorer, side)
        asked = jax.vmap(lambda e: queries.encode_query(scorer, kernel, side, anchor_map(e, r), r))(anchors)
        block = jax.vmap(
            lambda e: queries.encode_candidate(scorer, kernel, side, answer_map(e, r), r),
            out_axes=kernel.candidate_axis,
        )(candidates)
        return queries.score_block(kernel, side, asked, block, r)

    def scores(params: Any) -> list[Array]:
        rows = jax.vmap(functools.partial(scorer.project, "entity"))(params["entity"])
        heads, tails = (jax.tree.map(lambda x, i=first: x[i::2], rows) for first in (0, 1))
        r = scorer.project("relation", jax.tree.map(lambda x: x[0], params["relation"]))
        r |= scorer.project("shared", params.get("shared", {}))
        plain = jax.vmap(jax.vmap(scorer.score, (None, None, 0)), (0, None, None))(heads, r, tails)
        return [plain, by_block(Side.TAIL, heads, tails, r), by_block(Side.HEAD, tails, heads, r).T]

    return jax.jit(compiling.highest_precision(scores))


def in_one_line(error: Exception) -> str:
    """An exception's type and the first line of its message.

    >>> in_one_line(ValueError("too long\\nfor one line"))
    'ValueError: too long'
    """
    return ": ".join([type(error).__name__, *str(error).strip().splitlines()[:1]])


def _check_declarations(scorer: Scorer) -> None:
    entity = scorer.params["entity"]
    _require(bool(entity), "the maps declare no parameter for entities")
    vectors = [name for name, param in entity.items() if np.size(param.shape) == 1]
    _require(scorer.bounded in (None, *vectors), f"bounded={scorer.bounded!r} is no vector of entities")
    for name, param in entity.items():
        _require(not param.shared, f"the parameter {name!r} is shared, so declare it among a relation's")
    parts = scorer.head, scorer.tail, scorer.move, scorer.compare
    relation = {**scorer.params["relation"], **scorer.params.get("shared", {})}
    for final, declarations in (
        (entity, [x.entity for x in parts[:2]]),
        (relation, [x.relation for x in parts]),
    ):
        for declared in declarations:
            for name, param in declared.items():
                message = f"two shapes for the parameter {name!r}"
                chex.assert_equal(param.shape, final[name].shape, custom_message=message)


def _checked_row(name: str, param: Param) -> jax.ShapeDtypeStruct:
    _require(bool(re.fullmatch(r"[\w.-]+", name)), f"the name {name!r} has more than letters, digits and _.-")
    is_shape = isinstance(param.shape, tuple) and all(size > 0 for size in param.shape)
    _require(is_shape, f"the parameter {name!r} needs a tuple of sizes above 0, not {param.shape!r}")
    row = jax.ShapeDtypeStruct(param.shape, jnp.float32)
    functions = {"init": lambda row: param.init(jax.random.key(0), param.shape), "project": param.project}
    for title, function in functions.items():
        with _blaming(f"{title} of the parameter {name!r}", {}):
            result = jax.eval_shape(function, row)
        chex.assert_shape(result, param.shape, custom_message=f"{title} of the parameter {name!r}")
    with _blaming(f"squares of the parameter {name!r}", {}):
        jax.eval_shape(lambda row: jnp.sum(param.squares(row)), row)
    return row


def _check_parts(scorer: Scorer, entity: Row, relation: Row) -> None:
    """Traces one part after another, so that an error names only the parameters that went into it."""

    def run(title: str, function: Callable[..., Any], *earlier: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        read = {name: shape for each in earlier for name, shape in each.items()}
        with _blaming(title, read):
            return function(_Noting(entity, read), _Noting(relation, read)), read

    mapped, of_map = run("the head's map", scorer.head)
    tail, of_tail = run("the tail's map", scorer.tail)
    for each in mapped, tail:
        _require(isinstance(each, jax.Array | tuple), "a map must give an array, or a tuple of arrays")
    head, of_head = run("the move", lambda _, r: scorer.move(mapped, r), of_map)
    compare = scorer.compare
    numbers: dict[str, Any] = {
        "the comparison": lambda _, r: compare.apply(head, tail, r),
        "the comparison's bulk": lambda _, r: (compare.bulk or compare.apply)(head, tail, r),
    }
    if penalty := scorer.penalty:
        numbers["the penalty"] = lambda _, r: jnp.asarray(penalty(mapped, r, tail))
    for title, function in numbers.items():
        value, read = run(title, function, of_head, of_tail)
        message = f"{title} must give one number, from the parameters {_listed(read)}"
        _require(isinstance(value, jax.Array), message)
        chex.assert_shape(value, (), custom_message=message)
    for title, part, given in (
        ("the head's map", scorer.head, entity),
        ("the tail's map", scorer.tail, entity),
        ("the move", scorer.move, mapped),
    ):
        with _blaming(f"{title}, given a key,", {}):
            in_training = part(given, relation, jax.random.key(0))
        chex.assert_trees_all_equal_shapes(in_training, part(given, relation), custom_message=title)
    with _blaming("the score's gradient", {}):
        jax.grad(scorer.score, (0, 1, 2))(entity, relation, entity)


@jax.tree_util.register_pytree_node_class
class _Noting(dict[str, Array]):
    """A row that notes the shape of each parameter that is read. JAX takes it for a plain one."""

    def __init__(self, row: Row, read: dict[str, Any]) -> None:
        super().__init__(row)
        self._read = read

    def __getitem__(self, name: str) -> Array:
        array = super().__getitem__(name)
        self._read[name] = array.shape
        return array

    def tree_flatten(self) -> tuple[Iterable[Array], tuple[str, ...]]:
        return self.values(), tuple(self)

    @classmethod
    def tree_unflatten(cls, names: tuple[str, ...], arrays: Iterable[Array]) -> Row:
        return dict(zip(names, arrays, strict=True))


def _listed(shapes: Mapping[str, Any]) -> str:
    return ", ".join(f"{name!r} {shape}" for name, shape in shapes.items()) or "(none)"


@contextlib.contextmanager
def _blaming(title: str, read: Mapping[str, Any]) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise AssertionError(f"[Chex] {title} reads {error}, which is not declared there") from error
    except Exception as error:
        given = f" on the parameters {_listed(read)}" if read else ""
        raise AssertionError(f"[Chex] {title} fails{given}: {in_one_line(error)}") from error


def _require(condition: bool, message: str) -> None:
    chex.assert_equal(condition, True, custom_message=message, include_default_message=False)
