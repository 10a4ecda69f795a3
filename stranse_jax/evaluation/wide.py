"""Counting, on an accelerator, the candidates that score above a true answer, and level with it.

One call scores thousands of queries, in tiles of one relation each, against all candidates, and filters and
counts on the device. The answer's own score comes from the same computation, as it does on a CPU.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from stranse_jax import tiling
from stranse_jax.evaluation import blocks
from stranse_jax.evaluation.blocks import LANES
from stranse_jax.evaluation.fitted import Fitted
from stranse_jax.evidence import weights
from stranse_jax.graph.answers import Answers, Side
from stranse_jax.graph.keys import RELATION, find_distinct, spread
from stranse_jax.parallel import compiling, platforms, tables
from stranse_jax.parallel.placement import capacity
from stranse_jax.scorers.base import Params, Scorer
from stranse_jax.scorers.queries import (
    encode_candidate,
    encode_query,
    is_relation_independent,
    maps_of,
    score_block,
)

_TILE_SIZES = (8, 16, 32, 64, 128, 256)
_BYTES_PER_PAIR = 5
"""A score, and whether the candidate is a known answer."""
_KNOWN_AT_ONCE = 1 << 21
_SURELY_FITS = 256
"""Below this part of the working space, nobody asks the compiler what a call really takes."""


class Shape(NamedTuple):
    """One call: `tiles` of `queries` each against a `block` of candidates, and about the `bytes` of that."""

    tiles: int
    queries: int
    block: int
    bytes: int

    @classmethod
    def of(cls, scorer: Scorer, entities: int, counts: np.ndarray, room: int) -> "Shape":
        """The largest within `room` bytes, for relations that have these `counts` of queries."""
        # Mapping a candidate by a matrix costs as much as comparing it with that many queries.
        mapped = 0 if all(is_relation_independent(scorer, side) for side in Side) else scorer.width("entity")
        sizes = [size for size in _TILE_SIZES if size * LANES * _BYTES_PER_PAIR <= room] or _TILE_SIZES[:1]
        queries = tiling.cheapest_size(counts, sizes, mapped + 1)
        per_candidate = 4 * mapped + _BYTES_PER_PAIR * queries
        parts = -(-entities // max(room // (per_candidate + 4 * scorer.width("entity")), LANES))
        block = -(-entities // (parts * LANES)) * LANES
        per_tile, needed = block * per_candidate + 4 * scorer.width("relation"), (-(-counts // queries)).sum()
        tiles = min(max(room // per_tile, 1), _power_of_two(needed))
        return cls(tiles, queries, block, tiles * per_tile)


class _Task(NamedTuple):
    """The queries of one call. `rows` are their triples, and `slots` their places in the tiles."""

    side: Side
    relations: np.ndarray
    rows: np.ndarray
    slots: np.ndarray


class _Call(NamedTuple):
    """What the device is given, for G tiles of T queries and a block of C candidates.

    Attributes:
        block, real: [C] entities, and how many of them are no padding.
        columns: [G, T], where each answer is in the block, or −1. `truth` then has its score.
        firsts, ends: [G·T]. Laid end to end, each query's known answers in the block stop at its end, and
            the n-th of them all is at `n + first` in the list of known answers.
        allowed: [G, C], or None if every candidate is.
        evidence: [G, T, C], or None if it takes no links or paths.
    """

    block: Any
    real: Any
    relations: Any
    anchors: Any
    columns: Any
    truth: Any
    firsts: Any
    ends: Any
    allowed: Any = None
    evidence: Any = None


class Wide:
    """The work of ranking some triples, as `tasks` that devices like this one can `count` side by side."""

    def __init__(
        self,
        fitted: Fitted,
        triples: np.ndarray,
        known: Sequence[Answers],
        candidates: Callable[[int, Side], np.ndarray] | None,
        device: jax.Device,
        room: int | None = None,
    ) -> None:
        self._fitted, self._triples, self._known, self._candidates = fitted, triples, known, candidates
        self._entities, self._device = tables.length(fitted.params["entity"]), device
        self._keys = [_asked_keys(known[side], triples) for side in Side] if len(triples) else []
        self._sent: dict[tuple[Side, int], Array] = {}
        counts, room = np.bincount(triples[:, RELATION]), room or platforms.ranker_bytes(capacity(device))
        self.shape = Shape.of(fitted.scorer, self._entities, counts, room)
        # A comparison may hold many numbers for each pair, as one with a hidden layer does.
        while len(triples) and self.shape.bytes * _SURELY_FITS > room:
            used = max(self.program(side).memory_analysis().temp_size_in_bytes for side in Side)
            smaller = Shape.of(fitted.scorer, self._entities, counts, self.shape.bytes * room // max(used, 1))
            if used <= 1.25 * room or smaller.bytes >= self.shape.bytes:
                break
            self.shape = smaller
        self.tasks = [task for side in Side for task in self._tasks(side, counts)]

    def count(self, params: Params, ids: range, task: _Task) -> np.ndarray:
        """[2, 3, queries]: the rivals in `ids` above, tied and in all; and the known answers among them."""
        shape, side = self.shape, task.side
        truth, counts = (
            np.zeros((shape.tiles, shape.queries), np.float32),
            np.zeros((2, 3, len(task.rows)), int),
        )
        asked = self._fitted.directed(side, 0)[0]
        run = functools.partial(_count, self._fitted.scorer, asked, params, self._answers(side, params))
        candidates = np.arange(ids.start, min(ids.stop, self._entities), dtype=np.int32)
        if len(candidates) < self._entities or self._entities > shape.block:
            # Some block lacks an answer whose score it needs, so the answers are scored first.
            for block in blocks.split(np.unique(self._triples[task.rows, side.answer]), shape.block):
                truth = run(self._call(params, task, block, truth, filtered=False))[0]
        for block in blocks.split(candidates, shape.block):
            _, found, zeros = jax.device_get(run(self._call(params, task, block, truth)))
            blocks.finite(zeros.ravel()[task.slots])
            counts += found.reshape(2, 3, -1)[..., task.slots]
        return counts

    def program(self, side: Side) -> Any:
        """A call for this side, compiled. It needs only the shapes of the parameters."""
        (tiles, queries, block, _), fitted = self.shape, self._fitted
        sharding = jax.sharding.make_single_device_sharding(self._device)

        def like(shape: tuple[int, ...], dtype: Any = np.int32) -> jax.ShapeDtypeStruct:
            return jax.ShapeDtypeStruct(shape, dtype, sharding=sharding)

        by_query, flat = like((tiles, queries)), like((tiles * queries,))
        truth = like((tiles, queries), np.float32)
        call = _Call(like((block,)), like(()), like((tiles,)), by_query, by_query, truth, flat, flat)
        params = jax.tree.map(lambda x: like(x.shape, x.dtype), fitted.params)
        answers = like((_power_of_two(len(self._keys[side])),))
        return _count.jitted.lower(
            fitted.scorer, fitted.directed(side, 0)[0], params, answers, call
        ).compile()

    def _tasks(self, side: Side, counts: np.ndarray) -> list[_Task]:
        tiles, queries = self.shape[:2]
        relations, slots = tiling.places(counts, queries)
        order = np.argsort(self._triples[:, RELATION], kind="stable")
        relations = tiling.pad(relations, tiles, 0).reshape(-1, tiles)
        calls, slots = np.divmod(slots, tiles * queries)
        return [_Task(side, relations[call], order[own], slots[own]) for call, own in tiling.groups(calls)]

    def _answers(self, side: Side, params: Params) -> Array:
        """The known answers of all queries, which go to each device once."""
        [device] = jax.tree.leaves(params)[0].devices()
        if (side, device.id) not in self._sent:
            answers = (self._keys[side] % self._entities).astype(np.int32)
            padded = np.pad(answers, (0, _power_of_two(len(answers)) - len(answers)))
            self._sent[side, device.id] = jax.device_put(padded, device)
        return self._sent[side, device.id]

    def _call(
        self, params: Params, task: _Task, block: np.ndarray, truth: Any, filtered: bool = True
    ) -> _Call:
        """Known answers are `filtered` in a block whose ids follow each other."""
        (tiles, queries, size, _), side, fitted = self.shape, task.side, self._fitted
        triples = self._triples[task.rows]

        def tiled(values: np.ndarray, padding: Any) -> np.ndarray:
            found = np.full(tiles * queries, padding, np.int32)
            found[task.slots] = values
            return found.reshape(tiles, queries)

        anchors = tiled(triples[:, side.anchor], triples[0, side.anchor])
        columns, is_own = find_distinct(block, triples[:, side.answer])
        bases = self._known[side].bases(triples[:, RELATION], triples[:, side.anchor])
        first, past = (np.searchsorted(self._keys[side], bases + end) for end in (block[0], block[-1] + 1))
        counts = tiled((past - first) * filtered, 0).ravel()
        ends = np.cumsum(counts, dtype=np.int32)
        call = _Call(
            tiling.pad(block, size, block[0]),
            np.int32(len(block)),
            np.int32(fitted.directed(side, task.relations)[1]),
            anchors,
            tiled(np.where(is_own, columns, -1), -1),
            truth,
            tiled(first, 0).ravel() - (ends - counts),
            ends,
        )
        # Tiles of padding come last, and may repeat any real one.
        real = task.slots[-1] // queries + 1
        relations, tile_of = task.relations[:real].tolist(), np.minimum(np.arange(tiles), real - 1)
        if self._candidates and filtered:
            allowed = {x: np.isin(call.block, self._candidates(x, side)) for x in set(relations)}
            call = call._replace(allowed=np.stack([allowed[x] for x in relations])[tile_of])
        if fitted.evidence and {weights.LINKS, weights.PATH_STEPS} & params["relation"].keys():
            each = zip(relations, anchors, strict=False)
            evidence = [fitted.evidence.block(params, x, side, own, block, size) for x, own in each]
            call = call._replace(evidence=jnp.stack([evidence[tile] for tile in tile_of]))
        return call


def _asked_keys(known: Answers, triples: np.ndarray) -> np.ndarray:
    """The keys of the known answers to these triples' queries."""
    bases = np.unique(known.bases(triples[:, RELATION], triples[:, known.side.anchor]))
    return known.keys.take(spread(*known.ranges(bases))[1])


def _power_of_two(count: int) -> int:
    """Sizes come in few steps, since each compiles."""
    return 1 << max(int(count) - 1, 0).bit_length()


@functools.partial(compiling.jit, static_argnums=(0, 1))
@compiling.highest_precision
def _count(scorer: Scorer, side: Side, params: Params, answers: Array, call: _Call) -> tuple[Array, ...]:
    """By query: the true score; [2, 3] counts as in `Wide.count`; and zero, unless a score is not finite."""
    # The barrier keeps XLA from working the true score out again, with other rounding.
    scores = jax.lax.optimization_barrier(_scores(scorer, side, params, call))
    columns, everyone = call.columns[..., None], jnp.arange(len(call.block))[None, None]
    own = jnp.take_along_axis(scores, jnp.maximum(columns, 0), axis=2, mode="clip")
    truth = jnp.where(columns >= 0, own, call.truth[..., None])
    is_rival = (everyone < call.real) & (everyone != columns)
    is_rival &= True if call.allowed is None else call.allowed[:, None]
    is_known = _known(answers, call).reshape(scores.shape)
    kinds = scores > truth, scores == truth, True
    counts = [[jnp.sum(among & kind, axis=2) for kind in kinds] for among in (is_rival, is_rival & is_known)]
    return truth[..., 0], jnp.array(counts), jnp.sum(0 * scores, axis=2)


def _scores(scorer: Scorer, side: Side, params: Params, call: _Call) -> Array:
    """[G, T, C]. `vmap` encodes the candidates only once if that does not depend on the relation."""
    kernel = platforms.ranking_kernel(scorer.compare, on_cpu=False)
    (anchor_map, answer_map), entities = maps_of(scorer, side), tables.take(params["entity"], call.block)

    def tile(relation: Array, anchors: Array) -> Array:
        row = tables.take_relation(params, relation)
        ask = jax.vmap(lambda anchor: encode_query(scorer, kernel, side, anchor_map(anchor, row), row))
        offer = jax.vmap(lambda entity: encode_candidate(scorer, kernel, side, answer_map(entity, row), row))
        scores = score_block(kernel, side, ask(tables.take(params["entity"], anchors)), offer(entities), row)
        if call.evidence is None and weights.has_evidence(scorer):
            return scores + weights.learnt(row, side, anchors, call.block[None], None)
        return scores

    scores = jax.vmap(tile)(call.relations, call.anchors)
    return scores if call.evidence is None else scores + call.evidence


def _known(answers: Array, call: _Call) -> Array:
    """[G·T, C]: whether each candidate is a known answer to each query."""
    shape = len(call.ends), len(call.block)
    at_once = min(_KNOWN_AT_ONCE, shape[0] * LANES)

    def mark(turn: Array, is_known: Array) -> Array:
        numbers = turn * at_once + jnp.arange(at_once)
        queries = jnp.searchsorted(call.ends, numbers, "right", method="scan_unrolled")
        columns = tables.take(answers, numbers + tables.take(call.firsts, queries)) - call.block[0]
        return is_known.at[queries, columns].set(True, mode="drop", wrap_negative_indices=False)

    return jax.lax.fori_loop(0, -(-call.ends[-1] // at_once), mark, jnp.zeros(shape, bool))
