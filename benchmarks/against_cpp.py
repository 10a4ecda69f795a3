"""STransE's training and ranking, beside the authors' C++ program (github.com/datquocnguyen/STransE).

    python benchmarks/against_cpp.py --peer=PATH/STransE --data=wn18 --rank

Both sides start from the TransE vectors of the paper's recipe and run the same epochs, one after the other.
A rate is taken over all epochs but the first, in which this package compiles; that time is shown apart.
"""

import os
import subprocess
import tempfile
import time
from pathlib import Path

import jax
import machine
import numpy as np
from absl import app, flags

import stranse_jax
from stranse_jax.cli.process import set_up_jax
from stranse_jax.evaluation.ranks import rank
from stranse_jax.experiment import stages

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
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        lines = [(line.strip(), time.perf_counter()) for line in process.stdout or ()]
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    epochs, ranking = (
        np.diff([moment for line, moment in lines if line.startswith(marks)])
        for marks in (("Optimize", "epoch"), ("Evaluating on test", "Raw scores"))
    )
    return epochs, ranking.sum()


def own_seconds(start: stranse_jax.Model) -> tuple[np.ndarray, np.ndarray]:
    """The time of each epoch, sampling included, and of ranking the test set several times."""
    config = stranse_jax.get_config(f"stranse_{DATA.value}", {"epochs": EPOCHS.value})
    graph, devices = start.graph, jax.devices()[:1]
    stage = stages.plan(stages.with_layout(config, graph, devices[0].platform))[-1]
    state, moments = stage.init(graph, start.params), [time.perf_counter()]
    for _, state, _ in stage.run(graph, state, devices):  # noqa: B007, B020
        moments.append(time.perf_counter())
    known, ranked = start.known, [time.perf_counter()]
    for _ in range(6 * RANK.value):
        rank(stage.learner.scorer, state.params, graph.splits["test"], known)
        ranked.append(time.perf_counter())
    return np.diff(moments), np.diff(ranked)


def show(task: str, triples: int, peer: float, own: np.ndarray) -> None:
    steady = own[1:].mean()
    print(
        f"{DATA.value} {task}: {triples / steady:,.0f} triples/s against {triples / peer:,.1f}: "
        f"{peer / steady:,.1f}x (from {peer / own[1:].max():,.1f}x to {peer / own[1:].min():,.1f}x), "
        f"after {own[0] - steady:.1f} s of compiling"
    )


def main(_: list[str]) -> None:
    set_up_jax()  # as the command line does
    start = stranse_jax.train(DATA.value, f"stranse_{DATA.value}", WORKDIR.value, model="transe", epochs=0)
    with tempfile.TemporaryDirectory() as folder:
        peer_epochs, peer_ranking = peer_seconds(start, Path(folder))
    own_epochs, own_ranking = own_seconds(start)
    print(machine.describe())
    show("training", len(start.graph.train), peer_epochs[1:].mean(), own_epochs)
    if RANK.value:
        show("ranking", len(start.graph.splits["test"]), peer_ranking, own_ranking)


if __name__ == "__main__":
    app.run(main)
