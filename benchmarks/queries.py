"""How long a user waits for answers from a finished run: whole commands, and calls on a loaded model.

python benchmarks/queries.py --workdir=runs/wn18
"""

import functools
import statistics
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable

import machine
from absl import app, flags

import stranse_jax

WORKDIR = flags.DEFINE_string("workdir", None, "A run folder.", required=True)
REPEATS = flags.DEFINE_integer("repeats", 5, "Runs of each task after the first.")


def show(task: str, call: Callable[[], object]) -> None:
    first, *rest = timeit.repeat(call, number=1, repeat=1 + REPEATS.value)
    print(f"{task:<36}median {statistics.median(rest):8.4f} s, first {first:8.4f} s")


def main(_: list[str]) -> None:
    print(machine.describe())
    model, test = stranse_jax.load(WORKDIR.value), f"{WORKDIR.value}/split/test.tsv"
    head, relation, _ = model.graph.train[0].tolist()
    head, relation = model.graph.entities.labels[head].as_py(), model.graph.relations.labels[relation].as_py()
    with tempfile.TemporaryDirectory() as folder:
        commands = {
            "predict": [f"--head={head}", f"--relation={relation}"],
            "score": [f"--triples={test}"],
            "evaluate": [],
            "export": [f"--out={folder}/model.npz"],
            "report": [f"--out={folder}/report.html"],
        }
        for name, rest in commands.items():
            command = [sys.executable, "-m", "stranse_jax", name, f"--workdir={WORKDIR.value}", *rest]
            show(
                f"stranse {name}", functools.partial(subprocess.run, command, check=True, capture_output=True)
            )
    show("load", lambda: stranse_jax.load(WORKDIR.value))
    show("model.predict(head, relation)", lambda: model.predict(head, relation))
    show("model.predict(relation=relation)", lambda: model.predict(relation=relation))
    show("model.neighbours(head)", lambda: model.neighbours(head))
    show("model.score(test)", lambda: model.score(test))
    show("model.evaluate()", model.evaluate)


if __name__ == "__main__":
    app.run(main)
