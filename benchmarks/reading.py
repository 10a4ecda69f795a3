"""Time and peak memory of reading, indexing and splitting one generated file, each size in a new process.

python benchmarks/reading.py --rows=1000000,10000000
"""

import multiprocessing
import resource
import tempfile
import time
from pathlib import Path

import machine
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from absl import app, flags

from stranse_jax.graph.load import load_graph

ROWS = flags.DEFINE_list("rows", ["1000000", "10000000"], "The sizes to try.")
FORMAT = flags.DEFINE_enum("format", "tsv", ["tsv", "csv"], "The kind of file.")


def generate(path: Path, rows: int) -> None:
    """An entity for every ten rows, with hubs, and 200 relations."""
    rng = np.random.default_rng(0)

    def labels(prefix: str, count: int) -> pa.Array:
        ids = (count * rng.random(rows) ** 2).astype(int)
        return pc.binary_join_element_wise(prefix, pa.array(ids).cast(pa.string()), "")

    columns = [labels("entity_", rows // 10), labels("relation_", 200), labels("entity_", rows // 10)]
    delimiter = {".tsv": "\t", ".csv": ","}[path.suffix]
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter=delimiter, quoting_style="none")
    pyarrow.csv.write_csv(pa.table(columns, ["head", "relation", "tail"]), path, options)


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
            path = Path(folder, f"graph.{FORMAT.value}")
            pool.apply(generate, (path, rows))
            seconds, memory = pool.apply(measure, (path,))
            print(f"{rows:,} rows: {seconds:.1f} s, {seconds / rows * 1e6:.2f} µs a row, {memory:.2f} GiB")


if __name__ == "__main__":
    app.run(main)
