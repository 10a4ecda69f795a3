"""Vectors for entities from the vectors of words."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from stranse_jax.graph.arrow import positions, to_numpy
from stranse_jax.graph.vocabulary import Vocabulary
from stranse_jax.io.formats import word2vec
from stranse_jax.io.formats.escaping import as_spelt_in, escape
from stranse_jax.io.formats.vector_text import NumberFile
from stranse_jax.progress import log

_BETWEEN_WORDS = r"[^\pL\pN\pM]+"
_NAMESPACE = r"^(\w+:)?/.*[/#]"  # of an IRI or a path; its words would be the same for every entity


def entity_vectors(file: NumberFile, entities: Vocabulary) -> tuple[np.ndarray, np.ndarray]:
    """The ids that get a vector, and those vectors: the label's own, or else the mean of the name's words."""
    labels = entities.labels.cast(pa.large_string())
    owners, words = _words(entities)
    lower = pc.utf8_lower(words)
    known, vectors = word2vec.read(file, pa.concat_arrays([labels, escape(labels), words, lower]))
    own, exact = positions(as_spelt_in(known, labels), known), positions(words, known)
    rows = np.where(exact >= 0, exact, positions(lower, known))
    used = (rows >= 0) & (own[owners] < 0)
    by_label = np.flatnonzero(own >= 0)
    ids, means = _means(np.r_[by_label, owners[used]], np.r_[own[by_label], rows[used]], vectors)
    log.info(
        "%s: %d entities have a vector under their label, and %d take the mean of their words",
        *(file.path, len(by_label), len(ids) - len(by_label)),
    )
    return ids, means


def _words(entities: Vocabulary) -> tuple[np.ndarray, pa.Array]:
    """The words of every name, or of the label where there is no name, after the id that each belongs to."""
    texts = pc.replace_substring_regex(entities.labels, _NAMESPACE, "").cast(pa.large_string())
    if entities.names is not None:
        texts = pc.coalesce(entities.names.cast(texts.type), texts)
    split = pc.split_pattern_regex(texts, _BETWEEN_WORDS)
    return to_numpy(pc.list_parent_indices(split)), split.flatten()


def _means(owners: np.ndarray, rows: np.ndarray, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct owners, and for each the mean of its rows of `vectors`."""
    import scipy.sparse

    ids, places, counts = np.unique(owners, return_inverse=True, return_counts=True)
    shares = (1 / counts[places]).astype(np.float32)
    return ids, scipy.sparse.csr_array((shares, (places, rows)), (len(ids), len(vectors))) @ vectors
