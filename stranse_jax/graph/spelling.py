"""When two spellings are one label: `é` as one character or as two, and a space that breaks or does not."""

import numpy as np
import pyarrow.compute as pc

from stranse_jax.graph.arrow import Column, positions


def is_ascii(texts: Column) -> bool:
    return pc.all(pc.string_is_ascii(texts)).as_py() is not False


def canonical(texts: Column) -> Column:
    """A form that all spellings of a label share. It is for comparing, and never shown."""
    if is_ascii(texts):
        return texts
    return pc.replace_substring_regex(pc.utf8_normalize(texts, "NFD"), "[\u00a0\u2007\u202f]", " ")


def lookalikes(labels: Column) -> np.ndarray:
    """For each label, the first that differs from it at most in case, width, or a final `.` or `.0`."""
    forms = pc.ascii_lower(labels) if is_ascii(labels) else pc.utf8_lower(pc.utf8_normalize(labels, "NFKD"))
    if any(pc.any(pc.ends_with(forms, ending)).as_py() for ending in (".", ".0")):
        forms = pc.replace_substring_regex(forms, r"\.0?$", "")
    return np.arange(len(labels)) if forms.equals(labels) else positions(forms, forms)
