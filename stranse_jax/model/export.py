"""A model's vectors in the formats that other programs read."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from stranse_jax.errors import UserError
from stranse_jax.files import is_stream, replacing
from stranse_jax.io.formats.exportable import Exportable
from stranse_jax.overwriting import Output, guarded
from stranse_jax.progress import log
from stranse_jax.scorers.reciprocal import split_inverses

if TYPE_CHECKING:
    from stranse_jax.model.model import Model

_WHOLE = ("npz", "parquet")


def export(
    model: Model, path: str | os.PathLike[str], format: str = "npz", *, overwrite: bool = False
) -> None:
    """Writes the model's labels and parameters.

    Args:
        path: A file for "npz", "parquet" and "word2vec"; a folder for "projector" and "authors".
        overwrite: Replace what is there even if it is no earlier export, or has changed since.
    """
    # Every query imports this module, and needs none of these.
    from stranse_jax.io.formats import arrays, authors, checksums, projector, trained_facts, word2vec

    params = split_inverses(model.params, bool(model.description.get("reciprocal")))
    exported = Exportable(
        model.description, model.scorer, params, model.graph, model.is_trained, model.entity_vectors
    )
    files = {"npz": arrays.write_npz, "parquet": arrays.write_parquet, "word2vec": word2vec.write}
    folders = {"projector": projector.files, "authors": authors.files}
    path = Path(path).expanduser()
    if format in ("word2vec", "projector") and not model.scorer.has_vectors:
        raise UserError(f"{model.description['name']} has no vectors for {format}; use --format=npz")
    if format in files:
        companions = [word2vec.companion(path)] if format == "word2vec" and not is_stream(path) else []
        outputs = [Output(each, f"export --format={format}", overwrite) for each in (path, *companions)]
        with guarded(*outputs), replacing(path) as file:
            files[format](exported, file)
            for companion in companions:
                with replacing(companion) as facts:
                    facts.writelines(trained_facts.pieces(model.graph, "train"))
    elif format in folders:
        checksums.write_folder(path, folders[format](exported), overwrite)
    else:
        raise UserError(f"the format must be one of {', '.join([*files, *folders])}, not {format!r}")
    if model.description.get("reciprocal") or model.description.get("evidence"):
        rest = (
            "the export holds its other parameters too" if format in _WHOLE else "--format=npz has the rest"
        )
        log.warning(
            "the model is %s, so the vectors alone do not give its scores; %s",
            model.in_words(),
            rest,
        )
    if untrained := int((~model.is_trained["entity"]).sum()):
        log.warning("%d of the entities are in no training triple, so their vectors mean nothing", untrained)
