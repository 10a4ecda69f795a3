"""A run's history as TensorBoard events.

They are written with each checkpoint, by the thread that trains. tensorboardX's own writer has a thread that
dies on a full disk and then blocks the run, and it has its own client for object stores.
"""

import contextlib
import struct
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from stranse_jax import files


@contextlib.contextmanager
def _without_torch() -> Iterator[None]:
    """tensorboardX imports PyTorch if it can, only for a type annotation, and that takes seconds."""
    sys.modules.setdefault("torch", None)  # type: ignore[arg-type]
    try:
        yield
    finally:
        if sys.modules["torch"] is None:
            del sys.modules["torch"]


with _without_torch():
    from tensorboardX.proto.event_pb2 import Event, SessionLog
    from tensorboardX.proto.summary_pb2 import Summary
    from tensorboardX.record_writer import masked_crc32c


class Events:
    """One file for each start of a run. TensorBoard drops what earlier files have from `first_step` on."""

    def __init__(self, folder: Path, first_step: int) -> None:
        self._path = folder / f"events.out.tfevents.{time.time_ns()}"
        self._records = bytearray()
        self._add(file_version="brain.Event:2")
        self._add(step=first_step, session_log=SessionLog(status=SessionLog.START))
        self._header, self._written = len(self._records), 0

    def add(self, step: int, record: dict[str, Any]) -> None:
        values = [
            Summary.Value(tag=f"{record['stage']}/{name}", simple_value=value)
            for name, value in record.items()
            if isinstance(value, float)
        ]
        self._add(step=step, summary=Summary(value=values))

    def flush(self) -> None:
        if len(self._records) in (self._header, self._written):
            return
        if files.is_remote(self._path) or not self._written:  # An object cannot grow.
            files.write_atomically(self._path, bytes(self._records))
        else:
            with self._path.open("ab") as file:
                file.write(self._records[self._written :])
        self._written = len(self._records)

    def _add(self, **fields: Any) -> None:
        event = Event(wall_time=time.time(), **fields).SerializeToString()
        for part in struct.pack("<Q", len(event)), event:
            self._records += part + struct.pack("<I", masked_crc32c(part))
