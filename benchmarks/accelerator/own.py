"""This package's training and ranking on the device. Each function is for `timing.apart`."""

import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import stranse_jax
from benchmarks.speed import timing
from stranse_jax.config import choices, stages
from stranse_jax.parallel import devices
from stranse_jax.run import folder, memory, run
from stranse_jax.run.without_test import WithoutTest


class Run(NamedTuple):
    """A recipe from its start to its saved model, and the ranking of its test set.

    Attributes:
        training: Seconds until the last epoch has ended, with compiling, validation and checkpoints.
        ranking: Seconds for both sides of every test triple, the first time and then again.
        peak: The most bytes that were in use on the device, if it tells. `estimate` is what a run expects.
    """

    device: str
    batch: int
    training: float
    ranking: tuple[float, float]
    figures: dict[str, float]
    peak: int | None
    estimate: int


def _begun(data: str, recipe: str, settings: Mapping[str, Any], platform: str | None):
    seen, chosen = WithoutTest.of(stranse_jax.load_graph(data)), devices.choose(platform)
    config = choices.on_platform(stranse_jax.get_config(recipe, settings), chosen[0].platform)
    return seen, choices.resolve(config, seen.graph, len(chosen)), chosen


def whole_run(data: str, recipe: str, settings: Mapping[str, Any], platform: str | None) -> Run:
    seen, config, chosen = _begun(data, recipe, settings, platform)
    ends = [time.perf_counter()]
    with tempfile.TemporaryDirectory() as name, folder.locked(Path(name)):
        model = run.fit(Path(name), config, seen, chosen, lambda _: ends.append(time.perf_counter())).model
    test, known = model.graph.splits["test"], model.known
    first, again = (timing.seconds(model.predictor.rank, test, known) for _ in range(2))
    figures, stats = model.evaluate()["filtered"], chosen[0].memory_stats() or {}
    need = memory.need(stages.plan(config, seen.graph), seen.graph, model.placement, stats.get("bytes_limit"))
    return Run(
        devices.describe(chosen),
        config.batch.tiles * config.batch.tile_size,
        ends[-1] - ends[0],
        (first, again),
        figures,
        stats.get("peak_bytes_in_use"),
        need.device,
    )


def rate(data: str, recipe: str, settings: Mapping[str, Any], platform: str | None) -> tuple[float, int]:
    """Triples a second over all epochs of the last stage but the first, with sampling; and the batch size."""
    seen, config, chosen = _begun(data, recipe, settings, platform)
    graph = seen.graph
    stage = stages.plan(config, graph)[-1]
    ends = [time.perf_counter() for _ in stage.run(graph, stage.init(graph), chosen)]
    return len(graph.train) / np.diff(ends).mean(), config.batch.tiles * config.batch.tile_size
