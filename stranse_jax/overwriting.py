"""The rule for what a command or a Python call may replace.

It replaces its own earlier output, if a checksum shows that to be unchanged. With `overwrite` it replaces any
other file too, but never one of its inputs, nor one of a run's own files.

Checksums are kept in the user's cache folder, under the output's full path. So nothing is left beside an
output, and a file that has been moved or copied, or whose checksum is lost, counts as the user's.
"""

import contextlib
import dataclasses
import hashlib
import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

from stranse_jax import files, run_files
from stranse_jax.errors import UserError


@dataclasses.dataclass(frozen=True)
class Output:
    """A file that is about to be written.

    Attributes:
        maker: The command that writes it, such as "predict". No command replaces the output of another.
        overwrite: Whether the user allows any file there to be replaced.
        inputs: The files and folders that the command reads. Values that are no paths are passed over.
        checksums: Further SHA-256 sums that are known to be those of the maker's own output.
    """

    path: Path
    maker: str
    overwrite: bool = False
    inputs: Collection[Any] = ()
    checksums: Collection[str] = ()

    def check(self) -> None:
        """Raises a `UserError` unless the file may be written. Call it before the work is done."""
        if files.is_stream(self.path):
            return
        if run := run_files.owner(_resolved(self.path)):
            raise UserError(
                f"{self.path} belongs to the run in {run}, and is never replaced; write elsewhere"
            )
        self.check_content()

    def check_content(self) -> None:
        """`check` for a run that writes one of its own files."""
        if self.path.is_dir():
            raise UserError(f"{self.path} is a folder; give the name of a file")
        refuse_input(self.path, self.inputs)
        _check_folder(self.path)
        if self.path.exists() and not (self.overwrite or self.is_own() or _is_empty(self.path)):
            raise UserError(
                f"{self.path} exists, and is not known as an unchanged output of {self.maker}; "
                "write elsewhere, or replace it with --overwrite (in Python, overwrite=True)"
            )

    def is_own(self) -> bool:
        """Whether the file is there just as the maker left it."""
        known = set(self.checksums)
        with contextlib.suppress(OSError):
            known.add(self._receipt().read_text("ascii", "replace"))
        return bool(known) and self.path.is_file() and checksum(self.path) in known

    def remember(self) -> None:
        """Notes the checksum of the file that has been written. Without a cache folder, it is not noted."""
        with contextlib.suppress(OSError):
            if not files.is_stream(self.path):
                files.write_atomically(self._receipt(), checksum(self.path).encode())

    def _receipt(self) -> Path:
        key = hashlib.sha256(os.fsencode(f"{self.maker}\0{_resolved(self.path)}")).hexdigest()
        return files.cache_folder() / "written" / key


@contextlib.contextmanager
def guarded(*outputs: Output) -> Iterator[None]:
    """Checks the outputs before a body that writes them, and notes their checksums after it."""
    for output in outputs:
        output.check()
    yield
    for output in outputs:
        output.remember()


def refuse_input(path: Path, inputs: Iterable[Any]) -> None:
    """Refuses a file that is one of the inputs under any name, or that stands in an input folder."""
    if files.is_remote(path) or files.is_stream(path) or not path.exists():
        return
    for given in inputs:
        if isinstance(given, str | os.PathLike) and given and any(map(path.samefile, _files_at(given))):
            raise UserError(f"{path} is an input of this command, and is never replaced; write elsewhere")


def _files_at(given: str | os.PathLike[str]) -> list[Path]:
    with contextlib.suppress(OSError, RuntimeError):  # Text that is no path.
        path = Path(given).expanduser()
        return [file for file in (path.iterdir() if path.is_dir() else [path]) if file.is_file()]
    return []


def checksum(path: Path) -> str:
    """A file's SHA-256."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _resolved(path: Path) -> Path:
    return path if files.is_remote(path) else Path(os.path.realpath(path))


def _is_empty(path: Path) -> bool:
    """An empty file, such as `mktemp` makes, has nothing to lose."""
    with path.open("rb") as file:
        return not file.read(1)


def _check_folder(path: Path) -> None:
    if not files.is_remote(path):
        folder = next(parent for parent in _resolved(path).parents if parent.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise UserError(f"cannot write {path}: {folder} is no folder that can be written to")
