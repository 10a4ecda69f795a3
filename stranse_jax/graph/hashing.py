"""Random numbers that depend on labels and a seed alone, and so are the same in every file and process."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stranse_jax.graph.arrow import text_bytes, to_numpy
from stranse_jax.graph.keys import spread

_LABELS_AT_ONCE = 1 << 14


def mix(values: np.ndarray) -> np.ndarray:
    """Scrambles unsigned 64-bit integers, as the generator SplitMix64 does (Steele et al., 2014)."""
    values = values + np.uint64(0x9E3779B97F4A7C15)
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))


def hash_labels(labels: pa.Array, seed: int) -> np.ndarray:
    """A uint64 for each label, mixed from the seed and from each byte with its place."""
    sums = np.repeat(mix(np.array([seed % 2**64], np.uint64)), len(labels))
    for start in range(0, len(labels), _LABELS_AT_ONCE):
        some = labels.slice(start, _LABELS_AT_ONCE).cast(pa.large_string())
        lengths = to_numpy(pc.binary_length(some))
        rows, places = spread(np.zeros_like(lengths), lengths)
        np.add.at(sums, start + rows, mix((256 * places + text_bytes(some)).astype(np.uint64)))
    return mix(sums)
