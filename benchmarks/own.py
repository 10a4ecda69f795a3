"""This package's side of a comparison. Each timing runs in a new process, set up as the command line does."""

import multiprocessing
import time
import timeit
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

import stranse_jax
from stranse_jax.cli import process
from stranse_jax.evaluation.ranks import rank
from stranse_jax.experiment import choices, devices, stages
from stranse_jax.training.layout import cpu_devices


def apart(function: Callable[..., Any], *arguments: object) -> Any:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def epochs(data: str, recipe: str, settings: Mapping[str, Any], start: str | None = None) -> np.ndarray:
    """The time of each epoch of the last stage, sampling included. The first one also compiles."""
    graph = stranse_jax.load_graph(data)
    stage = stages.plan(choices.resolve(stranse_jax.get_config(recipe, settings), graph), graph)[-1]
    process.set_up_training(stage.layout, None)
    state = stage.init(graph, stranse_jax.load(start).params if start else None)
    running = stage.run(graph, state, devices.choose(cpus=cpu_devices(stage.layout)))
    return np.diff([time.perf_counter(), *(time.perf_counter() for _ in running)])


def rankings(folder: str, repeats: int) -> np.ndarray:
    """The time of ranking a saved model's test set, once while compiling and then `repeats` times."""
    process.set_up_jax()
    model = stranse_jax.load(folder)
    known, test = model.known, model.graph.splits["test"]
    return np.array(timeit.repeat(lambda: rank(model.fitted, test, known), number=1, repeat=1 + repeats))


def save_untrained(data: str, recipe: str, settings: Mapping[str, Any], folder: str) -> None:
    """Ranking takes as long for starting values as for trained ones."""
    graph = stranse_jax.load_graph(data)
    config = choices.resolve(stranse_jax.get_config(recipe, settings), graph)
    stranse_jax.Model(stages.describe(config), stages.plan(config, graph)[-1].fresh(graph), graph).save(
        folder
    )


def show(task: str, triples: int, peer: float, own: np.ndarray) -> None:
    """One line: our rate after the first time, beside the peer's, which is in triples a second."""
    rates, steady = triples / own[1:], triples / own[1:].mean()
    print(
        f"{task}: {steady:,.0f} triples/s against {peer:,.1f}: {steady / peer:,.1f}x "
        f"(from {rates.min() / peer:,.1f}x to {rates.max() / peer:,.1f}x), "
        f"after {own[0] - own[1:].mean():.1f} s of compiling",
        flush=True,
    )
