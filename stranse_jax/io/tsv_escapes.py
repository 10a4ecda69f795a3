r"""How a TSV cell holds a tab or a line break: as a JSON string after a space, ` "a\tb"`.

No label starts with a space, so every other cell can stand as it is.
"""

import json

import pyarrow as pa
import pyarrow.compute as pc

from stranse_jax.graph.arrow import text_array, text_bytes

_JSON_CHARACTERS = r'(?:[^"\\\x00-\x1f]|\\["\\bfnrt]|\\u00[01][0-9a-f])*'
_ESCAPED = rf'^ "{_JSON_CHARACTERS}\\[tnr]{_JSON_CHARACTERS}"$'


def escape(texts: pa.Array) -> pa.Array:
    """Large strings as they are written."""
    if text_bytes(texts).min(initial=255) > ord("\r"):
        return texts
    broken = pc.match_substring_regex(texts, "[\t\n\r]")
    escaped = [f" {json.dumps(cell, ensure_ascii=False)}" for cell in texts.filter(broken).to_pylist()]
    return pc.replace_with_mask(texts, broken, text_array(escaped))


def unescape(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """The texts that untrimmed cells stand for."""
    return pa.chunked_array(map(_unescape, cells.chunks), cells.type)


def _unescape(cells: pa.Array) -> pa.Array:
    if not pc.any(pc.starts_with(cells, ' "')).as_py():
        return cells
    escaped = pc.match_substring_regex(cells, _ESCAPED)
    texts = text_array([json.loads(cell) for cell in cells.filter(escaped).to_pylist()])
    return pc.replace_with_mask(cells, escaped, texts.cast(cells.type))
