"""Paths, local or in an object store, and writing so that a reader sees the old content or the new."""

import contextlib
import json
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, cast

import platformdirs

from stranse_jax.errors import UserError

_STORES = {"gs": ("gcs", "gcsfs"), "s3": ("s3", "s3fs")}
"""By scheme, the name that fsspec knows a store by, and the package that reaches it."""
_OPEN_FILE = r"/(dev|proc/\w+)/fd/\d+"


def cache_folder() -> Path:
    """Where downloads and compiled functions are kept."""
    given = os.environ.get("STRANSE_CACHE_DIR")
    return Path(given).expanduser() if given else platformdirs.user_cache_path("stranse_jax")


def as_path(path: str | os.PathLike[str]) -> Path:
    """An address such as `gs://bucket/run` becomes an `etils.epath.Path`, with `Path`'s usual methods."""
    if not (scheme := re.match(r"(\w+)://", os.fspath(path))):
        return Path(path)
    if scheme[1] not in _STORES:
        raise UserError(f"{path}: the object stores that can be used are gs:// and s3://")
    # Where TensorFlow is installed, epath would go through its files, in which `zipfile` cannot seek.
    os.environ.setdefault("EPATH_USE_TF", "0")
    import fsspec
    from etils import epath

    protocol, package = _STORES[scheme[1]]
    try:
        fsspec.get_filesystem_class(protocol)
    except ImportError:
        raise UserError(f"{path}: this takes the package {package}") from None
    # A cached listing would hide what other processes write.
    fsspec.config.conf.setdefault(protocol, {}).setdefault("use_listings_cache", False)
    return cast(Path, epath.Path(path))


def is_remote(path: Path) -> bool:
    return "://" in os.fspath(path)


def is_stream(path: Path) -> bool:
    """Whether the path is a pipe, a device or an open file such as /dev/stdout. Those are only added to."""
    if is_remote(path) or not path.exists() or path.is_dir():
        return False
    return not path.is_file() or bool(re.fullmatch(_OPEN_FILE, _last_link(path)))


def _last_link(path: Path) -> str:
    """Where a chain of links ends, or first reaches an open file."""
    path = path.absolute()
    while path.is_symlink() and not re.fullmatch(_OPEN_FILE, os.path.normpath(path)):
        path = path.parent / path.readlink()
    return os.path.normpath(path)


def remove_folder(path: Path) -> None:
    if is_remote(path):
        cast(Any, path).rmtree(missing_ok=True)
    elif path.exists():
        shutil.rmtree(path)


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is whole."""
    path = as_path(path)
    if is_stream(path):
        with path.open("ab") as file:
            yield file
        return
    if not is_remote(path):
        path = path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            if not is_remote(path):
                file.flush()
                os.fsync(file.fileno())
        if not is_remote(path) and path.exists():
            shutil.copymode(path, partial)
        partial.replace(path)
    except BaseException:
        partial.unlink(missing_ok=True)
        raise


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def write_json(path: Path, value: Any) -> None:
    write_atomically(path, json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False).encode() + b"\n")
