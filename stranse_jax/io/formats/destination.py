"""Writing an export where it takes the place of nothing but an earlier export."""

import contextlib
import hashlib
import zipfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from stranse_jax.errors import UserError
from stranse_jax.files import replacing

CHECKSUMS = ".stranse_export.sha256"
"""Lists the files of a folder that an export wrote, as `sha256sum` does."""


def check_file(path: Path, is_export: Callable[[Path], bool]) -> None:
    """Refuses a folder, and a file with content that `is_export` rejects or cannot read."""
    if path.is_dir():
        raise UserError(f"{path} is a folder, and this format is one file; give --out a file's name")
    if not path.is_file() or not path.stat().st_size:
        return
    with contextlib.suppress(UserError, ValueError, zipfile.BadZipFile):
        if is_export(path):
            return
    raise UserError(f"{path} exists and is no earlier export in this format; remove it, or use another --out")


def write_folder(folder: Path, contents: Mapping[str, Iterable[bytes]]) -> None:
    """Writes each file from its pieces. None is replaced until all are whole."""
    earlier = _unchanged(folder)
    if taken := [name for name in contents if name not in earlier and (folder / name).exists()]:
        raise UserError(f"{folder / taken[0]} is not as an export left it; remove it, or use another --out")
    with contextlib.ExitStack() as stack:
        checksums = stack.enter_context(replacing(folder / CHECKSUMS))
        for name, pieces in sorted(contents.items()):
            file, digest = stack.enter_context(replacing(folder / name)), hashlib.sha256()
            for piece in pieces:
                file.write(piece)
                digest.update(piece)
            file.flush()
            checksums.write(f"{digest.hexdigest()}  {name}\n".encode())
    for name in earlier - contents.keys():
        (folder / name).unlink()


def _unchanged(folder: Path) -> set[str]:
    """The files that an earlier export wrote and nobody has changed. Any other full folder is refused."""
    if not folder.exists():
        return set()
    if not folder.is_dir():
        raise UserError(f"{folder} is a file, and this format is a folder; use another --out")
    visible = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    if (folder / CHECKSUMS).is_file():
        listed = (folder / CHECKSUMS).read_text("utf-8", "replace")
        ours = (path for path in visible if f"  {path.name}\n" in listed and path.is_file())
        return {path.name for path in ours if f"{_checksum(path)}  {path.name}\n" in listed}
    if visible:
        raise UserError(f"{folder} holds {visible[0].name} and no earlier export; give --out a new folder")
    return set()


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
