"""A model's vectors in the formats that other programs read."""

import os
from pathlib import Path

from stranse_jax.description import in_words
from stranse_jax.errors import UserError
from stranse_jax.files import replacing
from stranse_jax.model.trained import Trained
from stranse_jax.progress import log

_WHOLE = ("npz", "parquet")


def export(model: Trained, path: str | os.PathLike[str], format: str = "npz") -> None:
    """Writes the model's labels and parameters. Only an earlier export is ever replaced.

    Args:
        path: A file for "npz", "parquet" and "word2vec"; a folder for "projector" and "authors".
    """
    # Every query imports this module, and needs none of these.
    from stranse_jax.io.formats import arrays, authors, destination, projector, word2vec

    files = {
        "npz": (arrays.write_npz, arrays.is_npz_export),
        "parquet": (arrays.write_parquet, arrays.is_parquet_export),
        "word2vec": (word2vec.write, word2vec.is_export),
    }
    folders = {"projector": projector.files, "authors": authors.files}
    path = Path(path).expanduser()
    if format in ("word2vec", "projector") and not model.scorer.has_vectors:
        raise UserError(f"{model.description['name']} has no vectors for {format}; use --format=npz")
    if format in files:
        write, is_export = files[format]
        destination.check_file(path, is_export)
        with replacing(path) as file:
            write(model, file)
    elif format in folders:
        destination.write_folder(path, folders[format](model))
    else:
        raise UserError(f"the format must be one of {', '.join([*files, *folders])}, not {format!r}")
    if model.description.get("reciprocal") or model.description.get("evidence"):
        rest = (
            "the export holds its other parameters too" if format in _WHOLE else "--format=npz has the rest"
        )
        log.warning(
            "the model is %s, so the vectors alone do not give its scores; %s",
            in_words(model.description),
            rest,
        )
    if untrained := int((~model.is_trained["entity"]).sum()):
        log.warning("%d of the entities are in no training triple, so their vectors mean nothing", untrained)
