"""This package's side of a comparison. Each function is for `timing.apart`."""

import dataclasses
import os
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import stranse_jax
from benchmarks.speed import timing
from stranse_jax.cli import process
from stranse_jax.config import choices, stages
from stranse_jax.evaluation.ranks import rank, sample
from stranse_jax.parallel import devices
from stranse_jax.training.stage import Stage

MARGIN = {"loss": "margin", "margin": 1.0, "negatives": 1, "optimizer": "sgd", "sampling": "even"}
"""What turns the plain recipe into the peers' way of training."""


class Rate(NamedTuple):
    """Triples a second, and the seconds that the first round took beyond the others, for compiling."""

    triples: float
    compiling: float


@dataclasses.dataclass(frozen=True)
class Job:
    """A recipe's last stage on some data. `start` is a saved model whose parameters it begins with."""

    data: str
    recipe: str
    settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    start: str | None = None

    def begun(self) -> tuple[Stage, stranse_jax.Model]:
        """The stage, and the model before its first step. Ranking that takes as long as a trained one."""
        graph = stranse_jax.load_graph(self.data)
        config = choices.resolve(stranse_jax.get_config(self.recipe, self.settings), graph)
        stage = stages.plan(config, graph)[-1]
        state = stage.init(graph, stranse_jax.load(self.start).params if self.start else None)
        return stage, stranse_jax.Model(stages.describe(config), state.whole_params(), graph)


def training(job: Job, as_command: bool = True) -> Rate:
    """Over all epochs but the first, with their sampling. A Python program has JAX's one CPU device."""
    if as_command:
        process.set_up_devices()
    stage, model = job.begun()
    chosen = devices.choose(cpus=stage.cpu_devices(model.graph))
    running = stage.run(model.graph, stage.init(model.graph, model.params), chosen)
    return _rate(
        len(model.graph.train), np.diff([time.perf_counter(), *(time.perf_counter() for _ in running)])
    )


def ranking(job: Job, rounds: int = 3, most: int = 0) -> Rate:
    """Both sides of the test triples, or of `most` of them, raw and filtered."""
    model = job.begun()[1]
    known, test = model.known, sample(model.graph.splits["test"], most)
    return _rate(
        len(test), np.array([timing.seconds(rank, model.fitted, test, known) for _ in range(1 + rounds)])
    )


def save(job: Job, folder: Path) -> None:
    job.begun()[1].save(folder)


def command(cache: Path, *arguments: object) -> float:
    """The seconds of a whole `stranse` process, which keeps what it compiles in `cache`."""
    words, start = [sys.executable, "-m", "stranse_jax", *map(str, arguments)], time.perf_counter()
    done = subprocess.run(words, env=os.environ | {"STRANSE_CACHE_DIR": str(cache)}, capture_output=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(words)}: {done.stderr.decode()}")
    return time.perf_counter() - start


def _rate(triples: int, rounds: np.ndarray) -> Rate:
    return Rate(triples / rounds[1:].mean(), rounds[0] - rounds[1:].mean())
