"""The text of a file."""

import codecs
import io
import re
from pathlib import Path

import pyarrow as pa
import webencodings

from stranse_jax.errors import UserError
from stranse_jax.io.options import question

_BLOCK_BYTES = 1 << 20


def read_utf8(path: Path, encoding: str, *, most_bytes: int | None = None) -> bytes:
    """A file's text as UTF-8, unpacked if it is gzipped. A byte-order mark overrides `encoding`.

    Args:
        most_bytes: Reading stops once it has given this many bytes.
    """
    try:
        "".encode(encoding)
    except LookupError:
        raise UserError(f"--encoding={encoding} is no known text encoding") from None
    named, text = webencodings.Encoding(encoding, codecs.lookup(encoding)), io.BytesIO()
    try:
        with pa.input_stream(path) as stream:
            pieces, _ = webencodings.iter_decode(
                iter(lambda: stream.read(_BLOCK_BYTES), b""), named, "strict"
            )
            for piece in pieces:
                text.write(piece.encode())
                if most_bytes and text.tell() >= most_bytes:
                    break
    except UnicodeError as error:
        before = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
        line = 1 + text.getvalue().count(b"\n") + before.count(b"\n")
        choice = (
            "--encoding=cp1252",
            "if Windows saved it in a Western language, or name its encoding that way",
        )
        raise UserError(f"{path}, line {line}: {question(f'this is not {encoding} text', choice)}") from None
    data = text.getvalue()
    if re.match(rb"[^\0\n]*\0[^\0\n]*\0", data[:100]):
        choices = (
            ("--encoding=utf-16-le", "for UTF-16 from Windows"),
            ("--encoding=utf-16-be", "for other UTF-16"),
        )
        raise UserError(
            f"{path}, line 1: {question('zero bytes, so this is binary or misread text', *choices)}"
        )
    return data
