"""The formats that hold every parameter in one binary file: npz and Parquet."""

import json
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stranse_jax.errors import UserError
from stranse_jax.io.formats.exportable import Exportable
from stranse_jax.io.formats.naming import exported_names, exported_options
from stranse_jax.io.formats.vector_text import lists

_MARK = b"stranse_jax"
_SMALL_TEXT = 1 << 26  # characters, of four bytes each
_MOST_PADDING = 20


def write_npz(model: Exportable, file: BinaryIO) -> None:
    """The scorer's description and options, each parameter, and the labels, as arrays that need no pickle."""
    arrays: dict[str, Any] = {**exported_options(model), "description": json.dumps(model.description)}
    arrays |= _tables(model, *model.params)
    for words in model.graph.entities, model.graph.relations:
        arrays[f"{words.kind}_trained"] = model.is_trained[words.kind]
        for part, texts in ("labels", words.labels), ("names", words.names):
            if texts is not None:
                arrays[f"{words.kind}_{part}"] = _fixed_width(texts.fill_null(""), f"{words.kind} {part}")
    np.savez(file, **arrays)


def write_parquet(model: Exportable, file: BinaryIO) -> None:
    """A row for each entity, for each relation, and for what is shared. Other kinds' parameters are null."""
    import pyarrow.parquet

    parts = []
    for words, kinds in (model.graph.entities, ["entity"]), (model.graph.relations, ["relation", "inverse"]):
        names = {} if words.names is None else {"name": words.names}
        tables = {name: lists(table) for name, table in _tables(model, *kinds).items()}
        kind, trained = pa.repeat(words.kind, len(words)), model.is_trained[words.kind]
        parts.append(pa.table({"kind": kind, "label": words.labels, **names, "trained": trained, **tables}))
    if shared := {name: lists(array[None]) for name, array in _tables(model, "shared").items()}:
        parts.append(pa.table({"kind": ["shared"], **shared}))
    table = pa.concat_tables(parts, promote_options="permissive")
    pyarrow.parquet.write_table(table.replace_schema_metadata({_MARK: json.dumps(model.description)}), file)


def _tables(model: Exportable, *kinds: str) -> dict[str, np.ndarray]:
    """The parameters of these kinds, under their exported names."""
    names = exported_names(model)
    return {new: np.asarray(model.params[kind][old]) for (kind, old), new in names.items() if kind in kinds}


def _fixed_width(texts: pa.Array, what: str) -> np.ndarray:
    """NumPy pads every text to the longest, with zeros that it strips on reading."""
    if pc.any(pc.ends_with(texts, "\0")).as_py():
        raise UserError(f"one of the {what} ends in a zero character, which npz drops; use --format=parquet")
    lengths = pc.utf8_length(texts).to_numpy()
    longest = int(lengths.max())
    if longest * len(texts) > max(_SMALL_TEXT, _MOST_PADDING * int(lengths.sum())):
        raise UserError(
            f"npz would pad all {len(texts):,} {what} to the longest, of {longest:,} characters; "
            "use --format=parquet"
        )
    return np.array(texts.to_pylist(), str)
