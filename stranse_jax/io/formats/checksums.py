"""Writing an export that is a folder. It lists its files' checksums, so that a later one can replace them."""

import contextlib
import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path

from stranse_jax.errors import UserError
from stranse_jax.files import replacing
from stranse_jax.overwriting import Output

CHECKSUMS = ".stranse_export.sha256"
"""Lists the files of a folder that an export wrote, as `sha256sum` does."""


def recorded(folder: Path) -> dict[str, str]:
    """The SHA-256 of each file as the last export wrote it, by name."""
    text = (folder / CHECKSUMS).read_text("utf-8", "replace") if (folder / CHECKSUMS).is_file() else ""
    return {name: digest for digest, _, name in (line.partition("  ") for line in text.splitlines())}


def write_folder(folder: Path, contents: Mapping[str, Iterable[bytes]], overwrite: bool) -> None:
    """Writes each file from its pieces. No file of an earlier export goes until all the new are whole."""
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file, and this format is a folder; use another --out")
    earlier, present = recorded(folder), sorted(path.name for path in folder.glob("[!.]*"))
    if present and not (earlier or overwrite):
        raise UserError(
            f"{folder} holds {present[0]} and no earlier export; give --out a new folder, or add --overwrite"
        )
    outputs = {
        name: Output(folder / name, "export", overwrite, checksums=[earlier[name]] if name in earlier else [])
        for name in [*contents, *present]
    }
    for name in contents:
        outputs[name].check()
    stale = [name for name in present if name in earlier and name not in contents and outputs[name].is_own()]
    with contextlib.ExitStack() as stack:
        checksums = stack.enter_context(replacing(folder / CHECKSUMS))
        for name, pieces in sorted(contents.items()):
            file, digest = stack.enter_context(replacing(folder / name)), hashlib.sha256()
            for piece in pieces:
                file.write(piece)
                digest.update(piece)
            file.flush()
            checksums.write(f"{digest.hexdigest()}  {name}\n".encode())
    for name in stale:
        (folder / name).unlink()
