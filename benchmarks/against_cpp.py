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

import machine
import numpy as np
import own
from absl import app, flags

import stranse_jax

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


def main(_: list[str]) -> None:
    recipe = f"stranse_{DATA.value}"
    with tempfile.TemporaryDirectory() as scratch:
        folder = WORKDIR.value or f"{scratch}/start"
        start = stranse_jax.train(DATA.value, recipe, folder, model="transe", epochs=0)
        peer_epochs, peer_ranking = peer_seconds(start, Path(scratch, "peer"))
        print(machine.describe())
        own_epochs = own.apart(own.epochs, f"{folder}/split", recipe, {"epochs": EPOCHS.value}, folder)
        train, test = (len(start.graph.splits[split]) for split in ("train", "test"))
        own.show(f"{DATA.value} training", train, train / peer_epochs[1:].mean(), own_epochs)
        if RANK.value:  # the very model that the peer has just ranked
            settings = {"start_from": f"{scratch}/peer", "epochs": 0, "warm_start": {"epochs": 0}}
            stranse_jax.train(DATA.value, recipe, f"{scratch}/theirs", **settings)
            rankings = own.apart(own.rankings, f"{scratch}/theirs", 5)
            own.show(f"{DATA.value} ranking", test, test / peer_ranking, rankings)


if __name__ == "__main__":
    app.run(main)
