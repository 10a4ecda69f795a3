"""STransE's training and ranking, beside the authors' C++ program (github.com/datquocnguyen/STransE).

    python benchmarks/against_cpp.py --peer=PATH/STransE --data=wn18 --rank

Both sides start from the TransE vectors of the paper's recipe and run the same epochs, one after the other.
A rate is taken over all epochs but the first, in which this package compiles; that time is shown apart.
"""

import multiprocessing
import os
import subprocess
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path

import machine
import numpy as np
from absl import app, flags

import stranse_jax
from stranse_jax.cli import process
from stranse_jax.evaluation.ranks import rank
from stranse_jax.experiment import devices, stages
from stranse_jax.training.layout import cpu_devices

PEER = flags.DEFINE_string("peer", None, "The authors' program, compiled.", required=True)
DATA = flags.DEFINE_enum("data", "wn18", ["wn18", "fb15k"], "The data set, and with it the recipe.")
EPOCHS = flags.DEFINE_integer("epochs", 11, "Epochs on each side.", lower_bound=2)
RANK = flags.DEFINE_bool("rank", False, "Rank the test set too. On FB15k that takes the peer hours.")
WORKDIR = flags.DEFINE_string("workdir", None, "A folder that keeps the TransE stage for the next time.")


def peer_seconds(start: stranse_jax.Model, folder: Path) -> tuple[np.ndarray, float]:
    """The time of each epoch and of ranking the test set, from when the program prints its lines."""
    config = stranse_jax.get_config(f"stranse_{DATA.value}")
    start.export(folder, "authors")
    # It always ranks valid before test, which is not measured.
    (folder / "valid.txt").write_text((folder / "valid.txt").read_text().partition("\n")[0] + "\n")
    options = {
        "model": 1,
        "data": f"{folder}/",
        "size": config.dim,
        "l1": 1,
        "margin": config.margin,
        "lrate": config.rate,
        "nepoch": EPOCHS.value,
        "evalStep": EPOCHS.value + (not RANK.value),
        "nthreads": os.cpu_count(),
    }
    command = [PEER.value, *(str(word) for name, value in options.items() for word in (f"-{name}", value))]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as peer:
        lines = [(line.strip(), time.perf_counter()) for line in peer.stdout or ()]
    if peer.returncode:
        raise subprocess.CalledProcessError(peer.returncode, command)
    epochs, ranking = (
        np.diff([moment for line, moment in lines if line.startswith(marks)])
        for marks in (("Optimize", "epoch"), ("Evaluating on test", "Raw scores"))
    )
    return epochs, ranking.sum()


def own_epochs(recipe: str, folder: str, epochs: int) -> np.ndarray:
    """The time of each epoch, sampling included, in a new process that is set up as `stranse train` is."""
    config, graph = (
        stranse_jax.get_config(recipe, {"epochs": epochs}),
        stranse_jax.load_graph(f"{folder}/split"),
    )
    stage = stages.plan(stages.with_layout(config, graph))[-1]
    process.set_up_training(stage.layout, None)
    state, chosen = (
        stage.init(graph, stranse_jax.load(folder).params),
        devices.choose(cpus=cpu_devices(stage.layout)),
    )
    return np.diff([time.perf_counter(), *(time.perf_counter() for _ in stage.run(graph, state, chosen))])


def own_rankings(folder: str) -> np.ndarray:
    """The time of ranking the test set, several times, in a process set up as `stranse evaluate` is."""
    process.set_up_jax()
    model = stranse_jax.load(folder)
    known, test = model.known, model.graph.splits["test"]
    return np.array(timeit.repeat(lambda: rank(model.fitted, test, known), number=1, repeat=6))


def apart(function: Callable[..., np.ndarray], *arguments: object) -> np.ndarray:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def show(task: str, triples: int, peer: float, own: np.ndarray) -> None:
    steady = own[1:].mean()
    print(
        f"{DATA.value} {task}: {triples / steady:,.0f} triples/s against {triples / peer:,.1f}: "
        f"{peer / steady:,.1f}x (from {peer / own[1:].max():,.1f}x to {peer / own[1:].min():,.1f}x), "
        f"after {own[0] - steady:.1f} s of compiling"
    )


def main(_: list[str]) -> None:
    recipe = f"stranse_{DATA.value}"
    with tempfile.TemporaryDirectory() as scratch:
        folder = WORKDIR.value or f"{scratch}/start"
        start = stranse_jax.train(DATA.value, recipe, folder, model="transe", epochs=0)
        peer_epochs, peer_ranking = peer_seconds(start, Path(scratch, "peer"))
        print(machine.describe())
        own = apart(own_epochs, recipe, folder, EPOCHS.value)
        show("training", len(start.graph.train), peer_epochs[1:].mean(), own)
        if RANK.value:  # the very model that the peer has just ranked
            settings = {"start_from": f"{scratch}/peer", "epochs": 0, "warm_start": {"epochs": 0}}
            stranse_jax.train(DATA.value, recipe, f"{scratch}/theirs", **settings)
            show(
                "ranking",
                len(start.graph.splits["test"]),
                peer_ranking,
                apart(own_rankings, f"{scratch}/theirs"),
            )


if __name__ == "__main__":
    app.run(main)
