"""The options that hold for the whole process. Only the command line sets them, and never over the user's."""

import contextlib
import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stranse_jax.training.batches import Layout

_MOST_RANKING_DEVICES = 8
_MOST_DEVICES = 256


def set_up_training(layout: "Layout", devices: int | None) -> None:
    """A screened run on one device is many tiny kernels, and loses a quarter by waking XLA's threads."""
    from stranse_jax.training.layout import cpu_devices, is_screened

    if is_screened(layout) and (devices or cpu_devices(layout)) == 1 and "NPROC" not in os.environ:
        os.environ.setdefault("PJRT_NPROC", "1")
        set_up_jax(1, most=1)
    else:
        set_up_jax(devices)


def set_up_jax(devices: int | None = None, most: int = _MOST_RANKING_DEVICES) -> None:
    """Makes a CPU device for each core, which ranking uses, or as many as training is to use."""
    import jax

    chosen = "xla_force_host_platform_device_count" in os.environ.get("XLA_FLAGS", "")
    if not chosen and jax.config.values["jax_num_cpu_devices"] < 0:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        count = max(min(cores, most), min(devices or 1, _MOST_DEVICES))
        with contextlib.suppress(RuntimeError):  # JAX is already running, in a program that calls `main`.
            jax.config.update("jax_num_cpu_devices", count)
