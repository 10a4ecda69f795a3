"""When two spellings are one label: `é` as one character or as two, and a space that breaks or does not."""

import pyarrow.compute as pc

from stranse_jax.graph.arrow import Column


def is_ascii(texts: Column) -> bool:
    return pc.all(pc.string_is_ascii(texts)).as_py() is not False


def canonical(texts: Column) -> Column:
    """A form that all spellings of a label share. It is for comparing, and never shown."""
    if is_ascii(texts):
        return texts
    return pc.replace_substring_regex(pc.utf8_normalize(texts, "NFD"), "[\u00a0\u2007\u202f]", " ")
