"""N-Triples and Turtle, read by Oxigraph."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from stranse_jax.errors import UserError
from stranse_jax.graph.arrow import positions, take, text_array, to_numpy
from stranse_jax.io.cells import Cells, Origin
from stranse_jax.io.text import read_utf8

FORMATS = {".nt": "N-Triples", ".ttl": "Turtle"}
_BASE = "relative:/"
"""Oxigraph needs a base for relative IRIs. It is taken off again."""


def read_rdf(path: Path, suffix: str, encoding: str) -> Cells:
    """The statements of a file, in order. An IRI loses its angle brackets; other terms keep their syntax."""
    statements = _canonical_lines(path, suffix, encoding)
    terms = pc.split_pattern(pc.utf8_slice_codeunits(statements, 0, -len(" .")), " ", max_splits=2)
    columns = [_label(pc.list_flatten(pc.list_slice(terms, start, start + 1))) for start in range(3)]
    if suffix == ".ttl":
        columns = [pc.replace_substring_regex(column, f"^{_BASE}(.)", r"\1") for column in columns]
        columns[::2] = _number_anonymous_nodes(columns[::2], path.name.split(".")[0])
    origin = Origin(str(path), FORMATS[suffix], np.arange(len(statements)) + 1, "statement {}".format)
    return Cells(origin, columns, ("subject", "predicate", "object"))


def _canonical_lines(path: Path, suffix: str, encoding: str) -> pa.ChunkedArray:
    """Oxigraph checks the file and writes it again with single spaces, which keeps the rows out of Python."""
    import pyoxigraph

    form = pyoxigraph.RdfFormat.from_extension(suffix[1:])
    try:
        statements = pyoxigraph.parse(read_utf8(path, encoding), form, base_iri=_BASE)
        text = pyoxigraph.serialize(statements, format=pyoxigraph.RdfFormat.N_TRIPLES)
    except SyntaxError as error:
        raise UserError(f"{path}, line {error.lineno}: not {FORMATS[suffix]} ({error.msg!r})") from None
    table = arrow_csv.read_csv(
        pa.BufferReader(text or b"\n"),
        arrow_csv.ReadOptions(column_names=["line"], block_size=1 << 24),
        arrow_csv.ParseOptions(delimiter="\x1f", quote_char=False),
        arrow_csv.ConvertOptions(column_types={"line": pa.string()}),
    )
    return table["line"]


def _label(terms: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.if_else(pc.starts_with(terms, "<"), pc.utf8_slice_codeunits(terms, 1, -1), terms)


def _number_anonymous_nodes(ends: list[pa.ChunkedArray], stem: str) -> list[pa.ChunkedArray]:
    """Oxigraph labels each `[]` at random. Numbers in their place make every reading give the same graph."""
    terms = pa.chunked_array([chunk for column in ends for chunk in column.chunks], pa.string())
    anonymous = pc.match_substring_regex(terms, "^_:[0-9a-f]{24,32}$")
    if not to_numpy(anonymous).any():
        return ends
    nodes = pc.unique(terms.filter(anonymous))
    labels = text_array([f"_:{stem}-{number + 1}" for number in range(len(nodes))]).cast(pa.string())
    terms = pc.if_else(anonymous, take(labels, positions(terms, nodes).clip(0)), terms)
    return [terms[: len(ends[0])], terms[len(ends[0]) :]]
