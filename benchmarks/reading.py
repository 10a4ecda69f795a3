"""Time and peak memory of reading, indexing and splitting one generated file, each size in a new process.

python benchmarks/reading.py --rows=1000000,10000000
"""

import multiprocessing
import resource
import tempfile
import time
from pathlib import Path

import graphs
import machine
from absl import app, flags

from stranse_jax.graph.load import load_graph

ROWS = flags.DEFINE_list("rows", ["1000000", "10000000"], "The sizes to try.")


def measure(path: Path) -> tuple[float, float]:
    start = time.perf_counter()
    load_graph(path)
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def main(_: list[str]) -> None:
    print(machine.describe())
    with (
        tempfile.TemporaryDirectory() as folder,
        multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool,
    ):
        for rows in map(int, ROWS.value):
            path = Path(folder, "graph.tsv")
            pool.apply(graphs.write, (path, graphs.Shape(rows // 10, 200, rows)))
            seconds, memory = pool.apply(measure, (path,))
            print(f"{rows:,} rows: {seconds:.1f} s, {seconds / rows * 1e6:.2f} µs a row, {memory:.2f} GiB")


if __name__ == "__main__":
    app.run(main)
