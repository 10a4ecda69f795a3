"""The options that hold for the whole process. Only the command line sets them, and never over the user's."""

import contextlib
import os

_MOST_RANKING_DEVICES = 8
_MOST_DEVICES = 256


def set_up_jax(devices: int | None = None) -> None:
    """Makes a CPU device for each core, which ranking uses, or as many as training is to use."""
    import jax

    chosen = "xla_force_host_platform_device_count" in os.environ.get("XLA_FLAGS", "")
    if not chosen and jax.config.values["jax_num_cpu_devices"] < 0:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        count = max(min(cores, _MOST_RANKING_DEVICES), min(devices or 1, _MOST_DEVICES))
        with contextlib.suppress(RuntimeError):  # JAX is already running, in a program that calls `main`.
            jax.config.update("jax_num_cpu_devices", count)
