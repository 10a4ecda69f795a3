"""N-Triples, read by Oxigraph."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from stranse_jax.errors import UserError
from stranse_jax.io.cells import Cells, Origin


def read_ntriples(path: Path) -> Cells:
    """The statements of a file, in order. An IRI loses its angle brackets; other terms keep their syntax."""
    statements = _canonical_lines(path)
    terms = pc.split_pattern(pc.utf8_slice_codeunits(statements, 0, -len(" .")), " ", max_splits=2)
    columns = [_label(pc.list_flatten(pc.list_slice(terms, start, start + 1))) for start in range(3)]
    origin = Origin(str(path), "N-Triples", np.arange(len(statements)) + 1, "statement {}".format)
    return Cells(origin, columns, ("subject", "predicate", "object"))


def _canonical_lines(path: Path) -> pa.ChunkedArray:
    """Oxigraph checks the file and writes it again with single spaces, which keeps the rows out of Python."""
    import pyoxigraph

    form = pyoxigraph.RdfFormat.N_TRIPLES
    try:
        with pa.input_stream(path) as stream:
            text = pyoxigraph.serialize(pyoxigraph.parse(stream, form), format=form)
    except SyntaxError as error:
        raise UserError(f"{path}, line {error.lineno}: not N-Triples ({error.msg!r})") from None
    table = arrow_csv.read_csv(
        pa.BufferReader(text or b"\n"),
        arrow_csv.ReadOptions(column_names=["line"], block_size=1 << 24),
        arrow_csv.ParseOptions(delimiter="\x1f", quote_char=False),
        arrow_csv.ConvertOptions(column_types={"line": pa.string()}),
    )
    return table["line"]


def _label(terms: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.if_else(pc.starts_with(terms, "<"), pc.utf8_slice_codeunits(terms, 1, -1), terms)
