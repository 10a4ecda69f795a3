"""The text format of word2vec: a line with the count and the size, then a word and its numbers on each line.

GloVe's files are the same without the first line.
"""

import re
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stranse_jax.errors import UserError
from stranse_jax.graph.arrow import to_numpy
from stranse_jax.io.formats.escaping import escape
from stranse_jax.io.formats.exportable import Exportable
from stranse_jax.io.formats.vector_text import NumberFile, first_lines, number_lines
from stranse_jax.io.table import stem_and_suffix

_COUNT_LINE = re.compile(r"([0-9]+) ([0-9]+) *")
_TEXT_ONLY = "word2vec's binary format is not read; convert it with gensim's save_word2vec_format"


def write(model: Exportable, file: BinaryIO) -> None:
    """The entities' vectors."""
    labels = model.graph.entities.labels
    vectors = model.entity_vectors()
    file.write(f"{len(vectors)} {vectors.shape[1]}\n".encode())
    file.writelines(number_lines(vectors, " ", escape(labels)))


def companion(path: Path) -> Path:
    """The file with the facts that exported vectors were trained on. Gzipping them keeps the link."""
    return path.with_name(f"{path.name.removesuffix('.gz')}.trained_on.tsv")


def open_vectors(path: Path) -> NumberFile:
    """A word2vec or GloVe file, of which only the start is read so far."""
    if stem_and_suffix(path)[1] == ".bin":
        raise UserError(f"{path}: {_TEXT_ONLY}")
    first, second = first_lines(path)
    counts = _COUNT_LINE.fullmatch(first)
    file = NumberFile(path, second if counts else first, labelled=True, skip=int(bool(counts)))
    is_row = file.size and re.search(r"[0-9]\s*$", file.first)
    if counts and not (is_row and file.size == int(counts[2])):
        raise UserError(f"{path}, line 2: expected a word and {counts[2]} numbers as text; {_TEXT_ONLY}")
    if not is_row:
        raise UserError(f"{path}, line 1: expected a word and its numbers, not {first[:60]!r}")
    return file


def read(file: NumberFile, wanted: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """Those of the wanted words that the file has, and their vectors. No other row stays in memory."""
    wanted = pc.unique(wanted).cast(pa.binary())
    words, vectors, count = [], [], 0
    for labels, numbers in file.batches():
        kept = pc.is_in(labels, wanted)
        words.append(labels.filter(kept).cast(pa.large_string()))
        vectors.append(numbers[to_numpy(kept)])
        count += len(labels)
    if file.skip and count != (stated := int(first_lines(file.path)[0].split()[0])):
        raise UserError(f"{file.path}, line 1: this announces {stated:,} vectors, and {count:,} follow")
    return pa.concat_arrays(words), np.concatenate(vectors)
