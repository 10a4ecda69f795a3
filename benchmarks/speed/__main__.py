"""Times this package and its peers side by side, and prints Markdown tables.

    python -m benchmarks.speed --stranse=PATH --transe=PATH --transr=PATH [--only=cpp,cores]

A C++ peer is left out without its path, and PyKEEN without the extra `peers`. Cells hold a median, and in
brackets the least and the greatest of the repeats.
"""

import logging
import tempfile
import time
from pathlib import Path

from absl import app, flags

from benchmarks import machine
from benchmarks.speed import against_cpp, against_pykeen, cores, features, floors, models
from benchmarks.speed.setting import Setting

SECTIONS = {
    "cpp": against_cpp.run,
    "pykeen": against_pykeen.run,
    "cores": cores.run,
    "floors": floors.run,
    "models": models.run,
    "features": features.run,
}
ONLY = flags.DEFINE_list("only", list(SECTIONS), "The sections to run.")
MATCHING = flags.DEFINE_string("matching", "", "Only the rows, or the graphs, that this expression finds.")
REPEATS = flags.DEFINE_integer("repeats", 3, "How often each timing is taken.", lower_bound=1)
WORKDIR = flags.DEFINE_string("workdir", None, "A folder that keeps graphs and TransE starts for next time.")
PEERS = [
    flags.DEFINE_string("stranse", None, "The compiled program of github.com/datquocnguyen/STransE."),
    flags.DEFINE_string("transe", None, "The compiled transE of github.com/thunlp/Fast-TransX."),
    flags.DEFINE_string("transr", None, "Its transR."),
]
flags.register_validator(ONLY, lambda names: set(names) <= set(SECTIONS), f"They are {', '.join(SECTIONS)}.")


def main(_: list[str]) -> None:
    logging.getLogger("stranse_jax").setLevel(logging.ERROR)
    print(machine.describe(), flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        binaries = {peer.name: peer.value for peer in PEERS if peer.value}
        folder = Path(WORKDIR.value or scratch)
        folder.mkdir(parents=True, exist_ok=True)
        setting = Setting(folder, REPEATS.value, MATCHING.value, binaries)
        for name in ONLY.value:
            start = time.monotonic()
            SECTIONS[name](setting)
            print(f"\nThe section {name} took {time.monotonic() - start:.0f} s.", flush=True)


if __name__ == "__main__":
    app.run(main)
