"""Labels in formats that split on white space. The escapes are those of URLs, so `unquote` undoes them."""

import re
import urllib.parse

import pyarrow as pa

from stranse_jax.graph.arrow import Column, positions, text_array

# A zero ends a string in C, and readers drop a byte-order mark.
_UNSAFE = re.compile(r"[%\s\0\ufeff]")


def escape(labels: Column, *, keep: str = "") -> pa.Array:
    r"""Percent-encodes white space and the percent sign, but for the characters of `keep`. A null is empty.

    >>> escape(text_array(["São Paulo", "100%", "a\tb", "a/b"])).to_pylist()
    ['São%20Paulo', '100%25', 'a%09b', 'a/b']
    """

    def encode(found: re.Match[str]) -> str:
        return urllib.parse.quote(found[0], safe=keep)

    return text_array([_UNSAFE.sub(encode, label or "") for label in labels.to_pylist()])


def as_spelt_in(written: Column, labels: pa.Array) -> pa.Array:
    """The labels escaped, or as they are if more are then among `written`: other programs escape nothing."""
    return max(escape(labels), labels, key=lambda spelt: int((positions(spelt, written) >= 0).sum()))
