"""Estimating a run's memory before it starts, and so choosing whether to shard."""

import contextlib
import dataclasses
import functools
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from stranse_jax.evaluation import blocks, wide
from stranse_jax.evaluation.ranks import affordable, sample
from stranse_jax.evidence import weights
from stranse_jax.graph.answers import Side
from stranse_jax.graph.graph import Graph
from stranse_jax.graph.keys import RELATION
from stranse_jax.parallel import hosts, platforms
from stranse_jax.parallel.placement import Placement, capacity
from stranse_jax.progress import log
from stranse_jax.scorers.queries import is_relation_independent
from stranse_jax.training.stage import Stage

GIB = 1 << 30
_USABLE = 0.9
_RUNTIME_BYTES = GIB // 2
_HOST_BYTES_PER_TRIPLE = 52
"""The triples, two epochs' orders, the sampler's index of each side, and the pairs of the bound."""
_LINK_BYTES_PER_TRIPLE = 120
_BOUND_BYTES_PER_TRIPLE = 8
_COPIES_OF_ROWS = 8
"""A step holds its rows, mapped and not, with their gradients, merged and not, and the optimiser's state."""
_SCORES_PER_CANDIDATE = 192
"""The ranker has three tiles of queries under way."""
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@dataclasses.dataclass(frozen=True)
class Need:
    """In bytes, for the stage that needs most.

    Attributes:
        device: On each device: the state, an accelerator's copies of the parameters, and working space.
        host: In each process, with its devices if they are CPUs.
    """

    device: int
    host: int


def need(stages: Sequence[Stage], graph: Graph, placement: Placement, room: float | None = None) -> Need:
    """For devices that have `room` bytes each, by which an accelerator's ranker goes."""
    needs = [_of_stage(stage, graph, placement, room) for stage in stages]
    return Need(max(each.device for each in needs), max(each.host for each in needs))


def place(
    stages: Sequence[Stage],
    graph: Graph,
    devices: Sequence[jax.Device],
    shard: bool | None = None,
    memory: float | None = None,
) -> Placement:
    """Replicates the entities if that fits, and else shards them. All processes ask together.

    Args:
        shard: Leaves only that choice.
        memory: The GiB that each device has, in place of what it reports.
    """
    choices = [False, True] if shard is None else [shard]
    options = [Placement(tuple(devices), sharded and len(devices) > 1) for sharded in choices]
    reported = capacity(options[0].local[0])
    own = [memory * GIB if memory else reported * _USABLE if reported else math.inf, _host_memory()]
    device_room, host_room = hosts.gathered(np.array(own, np.float32)).min(axis=0)
    for placement in options:
        wanted = need(stages, graph, placement, reported)
        if wanted.device <= device_room and wanted.host <= host_room:
            if placement.sharded or wanted.host > GIB:
                how = f"in {len(devices)} shards" if placement.sharded else "whole on each device"
                sizes = _shown(wanted.device), _shown(wanted.host)
                log.info("the entities are %s; that takes about %s on a device and %s on a host", how, *sizes)
            return placement
    advice = "lower config.dim, or take an optimizer with less state, such as row_adagrad"
    if wanted.host > host_room:
        raise hosts.SharedError(
            f"this run needs about {_shown(wanted.host)} on a host, which has {_shown(host_room)}; {advice}"
        )
    how = f"even in {len(devices)} shards" if placement.sharded else "unsharded"
    more = "leave out --noshard" if shard is False and len(devices) > 1 else "add devices"
    raise hosts.SharedError(
        f"{how}, this run needs about {_shown(wanted.device)} on a device, which has "
        f"{_shown(device_room)}; {more}, {advice}"
    )


def _of_stage(stage: Stage, graph: Graph, placement: Placement, room: float | None) -> Need:
    state, entities, platform = (
        stage.abstract_state(graph),
        len(graph.entities),
        placement.devices[0].platform,
    )
    size = functools.partial(_bytes, platform)
    away = 1 - 1 / len(placement.devices) if placement.sharded else 0
    table, params = size(state.params["entity"]), size(state.params)
    held = size(state) + 4 * entities * (1 - away) - away * (table + size(state.optimizer["entity"]))
    step = _step(stage, table // entities, (params - table) // len(graph.relations), entities)
    links = _LINK_BYTES_PER_TRIPLE * bool({weights.LINKS, weights.PATH_STEPS} & set(state.params["relation"]))
    host = _RUNTIME_BYTES + len(graph.train) * (_HOST_BYTES_PER_TRIPLE + links) + graph.entities.labels.nbytes
    # The best parameters, those being finished, and a whole state on its way to the devices.
    host += params + max(params, size(state) * placement.sharded)
    if platform == "cpu":
        strips = min(entities, blocks.MOST_CANDIDATES) * (2 * table // entities + 4 * _SCORES_PER_CANDIDATE)
        device = held + max(step, strips)
        return Need(int(device), int(host + len(placement.local) * device))
    # Whole tables are validated where they are, and the best so far stay there too.
    copy, best = params - away * table, 0 if placement.sharded else params
    pairs = _BOUND_BYTES_PER_TRIPLE * len(graph.train) * (1 - away) * bool(stage.scorer.bounded)
    device = held + best + pairs + max(step, copy + _wide_ranker(stage, graph, room))
    return Need(int(device), int(host + params))


def _step(stage: Stage, entity_row: int, relation_row: int, entities: int) -> int:
    """What a step needs beside the tables. Every device sees the gradients of a whole batch."""
    corruption, layout = stage.learner.objective.corruption, stage.layout
    pool = entities if corruption.all_entities else min(corruption.uniform, entities) + corruption.frequent
    own = layout.tile_size * (2 + corruption.negatives + corruption.anchor_as_negative)
    scores = layout.tile_size * (pool + corruption.tile * layout.tile_size)
    pools = layout.tiles if corruption.per_tile or not is_relation_independent(stage.scorer, Side.TAIL) else 1
    return _COPIES_OF_ROWS * (
        layout.tiles * (own * entity_row + relation_row + 4 * scores) + pools * pool * entity_row
    )


def _wide_ranker(stage: Stage, graph: Graph, room: float | None) -> int:
    """What an accelerator needs to rank the larger of valid and test."""
    entities, most = len(graph.entities), platforms.ranker_bytes(room)
    counts = np.bincount(
        sample(max(graph.splits["valid"], graph.splits["test"], key=len), affordable(entities))[:, RELATION]
    )
    return wide.Shape.of(stage.scorer, entities, counts, most).bytes


def _bytes(platform: str, tree: Any) -> int:
    return sum(platforms.stored_values(platform, x.shape) * x.dtype.itemsize for x in jax.tree.leaves(tree))


def _host_memory() -> float:
    """The machine's memory, or its container's. Where neither is known, there is no limit."""
    limits = [math.inf]
    with contextlib.suppress(AttributeError, ValueError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for path in _CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(limits)


def _shown(size: float) -> str:
    return f"{size / GIB:,.1f} GiB" if size >= GIB else f"{size / (1 << 20):.4g} MiB"
