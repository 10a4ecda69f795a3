"""How well a model follows a graph that changes, and answers questions of several steps.

python -m benchmarks.growing --data=fb15k-237 --parts=update,ten_updates,unseen
python -m benchmarks.growing --runs=runs/seed0,runs/seed1,runs/seed2 --parts=reviews,questions
"""

from absl import app, flags, logging

import stranse_jax
from benchmarks import machine
from benchmarks.growing import questions, reviews, updates
from stranse_jax.cli import process

DATA = flags.DEFINE_string("data", None, "The graph, for the parts that train.")
RUNS = flags.DEFINE_list("runs", [], "Finished runs, for reviews. The first also answers the questions.")
PARTS = {
    "update": lambda: updates.in_a_row(stranse_jax.load_graph(DATA.value), 1),
    "ten_updates": lambda: updates.in_a_row(stranse_jax.load_graph(DATA.value), 10),
    "unseen": lambda: updates.unseen(stranse_jax.load_graph(DATA.value)),
    "reviews": lambda: reviews.report([stranse_jax.load(run) for run in RUNS.value]),
    "questions": lambda: questions.report(stranse_jax.load(RUNS.value[0])),
}
CHOSEN = flags.DEFINE_list("parts", None, f"Some of {', '.join(PARTS)}.", required=True)


def main(_: list[str]) -> None:
    logging.set_verbosity(logging.ERROR)
    process.set_up_devices()
    print(machine.describe())
    for part in CHOSEN.value:
        PARTS[part]()


if __name__ == "__main__":
    app.run(main)
