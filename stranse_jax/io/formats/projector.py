"""A folder for TensorBoard's embedding projector."""

import json
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from stranse_jax.graph.vocabulary import Vocabulary
from stranse_jax.io.formats.escaping import escape
from stranse_jax.io.formats.exportable import Exportable
from stranse_jax.io.formats.naming import exported_names
from stranse_jax.io.formats.vector_text import lines, number_lines


def files(model: Exportable) -> dict[str, Iterable[bytes]]:
    """An embedding for each vector that the scorer learns, with the labels of its rows."""
    contents: dict[str, Iterable[bytes]] = {}
    for words in model.graph.entities, model.graph.relations:
        contents[f"{words.kind}_metadata.tsv"] = _metadata(words, model.is_trained[words.kind])
    embeddings = []
    for (kind, name), title in exported_names(model).items():
        rows = "relation" if kind == "inverse" else kind
        param = model.scorer.params[rows][name]
        if len(param.shape) == 1 and not (param.shared or param.frozen) and param.group.embedding:
            tensor, metadata = f"{kind}.{name}.tsv", f"{rows}_metadata.tsv"
            contents[tensor] = number_lines(np.asarray(model.params[kind][name]))
            embeddings.append(_embedding(tensor_name=title, tensor_path=tensor, metadata_path=metadata))
    return {**contents, "projector_config.pbtxt": embeddings}


def _metadata(words: Vocabulary, trained: np.ndarray) -> list[bytes]:
    """The projector takes the first line for a header only if it has two columns or more, as this has."""
    texts = {"label": words.labels, "name": words.names}
    columns = {title: escape(column, keep=" ") for title, column in texts.items() if column is not None}
    columns["trained"] = pa.array(trained)
    return ["\t".join(columns).encode() + b"\n", lines(list(columns.values()))]


def _embedding(**fields: str) -> bytes:
    """Paths count from the folder, which may therefore be moved."""
    body = "".join(f"  {name}: {json.dumps(value, ensure_ascii=False)}\n" for name, value in fields.items())
    return f"embeddings {{\n{body}}}\n".encode()
