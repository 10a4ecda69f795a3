"""Keeping a second run out of a folder.

On a file system that is a lock, which ends with its process. An object store has none, so there a run holds a
lease: an object that it keeps rewriting. No clocks are compared: a lease has lapsed if it stays the same.
"""

import contextlib
import itertools
import threading
import uuid
from collections.abc import Iterator
from pathlib import Path
from time import sleep

import filelock

from stranse_jax import files
from stranse_jax.errors import UserError
from stranse_jax.progress import log
from stranse_jax.run_files import LOCK

_RENEWAL_SECONDS = 5.0
_RENEWALS_TO_LAPSE = 6
_leases: dict[str, str] = {}
"""The token of each lease that this process holds, by folder."""


def holding(folder: Path) -> contextlib.AbstractContextManager[object]:
    if files.is_remote(folder):
        return _lease(folder)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        return filelock.FileLock(folder / LOCK).acquire(timeout=0)
    except filelock.Timeout:
        raise _in_use(folder) from None


def confirm(folder: Path) -> None:
    """Before writing: a run that stood still for long, as a suspended one does, may have lost its lease."""
    if (token := _leases.get(str(folder))) and not _read(folder).startswith(token):
        raise UserError(f"{folder} has been taken over by another run")


@contextlib.contextmanager
def _lease(folder: Path) -> Iterator[None]:
    token, ended = uuid.uuid4().hex, threading.Event()
    _await_lapse(folder)
    (folder / LOCK).write_text(token)
    sleep(_RENEWAL_SECONDS)  # Of runs that start together, the last to write has it.
    if _read(folder) != token:
        raise _in_use(folder)
    renewing = threading.Thread(target=_renew, args=(folder, token, ended), daemon=True)
    _leases[str(folder)] = token
    renewing.start()
    try:
        yield
    finally:
        ended.set()
        renewing.join()
        del _leases[str(folder)]
        if _read(folder).startswith(token):
            (folder / LOCK).unlink()


def _await_lapse(folder: Path) -> None:
    if not (found := _read(folder)):
        return
    log.info(
        "%s has a lease; waiting up to %.0f s for it to lapse", folder, _RENEWALS_TO_LAPSE * _RENEWAL_SECONDS
    )
    for _ in range(_RENEWALS_TO_LAPSE):
        sleep(_RENEWAL_SECONDS)
        if _read(folder) not in (found, ""):
            raise _in_use(folder)


def _renew(folder: Path, token: str, ended: threading.Event) -> None:
    for renewal in itertools.count():
        try:
            if not _read(folder).startswith(token):
                return
            (folder / LOCK).write_text(f"{token} {renewal}")
        except Exception as error:  # Each store's client has errors of its own, and the next try may pass.
            log.warning("cannot renew the lease on %s (%s)", folder, error)
        if ended.wait(_RENEWAL_SECONDS):
            return


def _read(folder: Path) -> str:
    try:
        return (folder / LOCK).read_text()
    except FileNotFoundError:
        return ""


def _in_use(folder: Path) -> UserError:
    return UserError(f"{folder} is in use by another run")
