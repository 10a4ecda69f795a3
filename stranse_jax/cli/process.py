"""The options that hold for the whole process. Only the command line sets them, and never over the user's."""

import contextlib
import gc
import os
import warnings
from collections.abc import Iterator, Sequence

from stranse_jax import files
from stranse_jax.parallel.cores import cores

_MOST_DEVICES = 256
_MOST_COMPILED = 5000
_NEW_OBJECTS = 50_000


def set_up_devices(devices: int | None = None, usual: int = 2) -> None:
    """Makes as many CPU devices as are asked for, and at least the `usual` ones if there are the cores."""
    import jax

    chosen = "xla_force_host_platform_device_count" in os.environ.get("XLA_FLAGS", "")
    if not chosen and jax.config.values["jax_num_cpu_devices"] < 0:
        count = max(min(cores(), usual), min(devices or 1, _MOST_DEVICES))
        with contextlib.suppress(RuntimeError):  # JAX is already running, in a program that calls `main`.
            jax.config.update("jax_num_cpu_devices", count)


def start_only(platform: str | None) -> None:
    """Keeps JAX off the accelerators, which another job may hold, if the CPU is all that is wanted."""
    import jax

    if platform == "cpu" and not jax.config.values["jax_platforms"]:
        jax.config.update("jax_platforms", "cpu")


@contextlib.contextmanager
def collecting_rarely() -> Iterator[None]:
    """Importing and tracing make many objects that last, which Python would search again and again."""
    gc.set_threshold(_NEW_OBJECTS)
    yield
    gc.freeze()  # And once more at exit.


def keep_compiled(arguments: Sequence[str]) -> None:
    """Turns on JAX's cache of compiled functions, if its folder can be made. JAX must not be imported yet."""
    if any(argument.lstrip("-").partition("=")[0] == "coordinator" for argument in arguments):
        return  # Only process 0 would fill its cache, and then leave the others to autotune by themselves.
    if {"JAX_COMPILATION_CACHE_DIR", "JAX_ENABLE_COMPILATION_CACHE"} & os.environ.keys():
        return
    with contextlib.suppress(OSError):
        folder = files.cache_folder() / "compiled"
        folder.mkdir(0o700, parents=True, exist_ok=True)
        status = folder.stat()
        if os.name == "posix" and (status.st_uid != os.getuid() or status.st_mode & 0o022):
            return  # JAX would run whatever someone else had put there.
        # JAX's own limit would read the whole folder at each write.
        if len(entries := list(folder.glob("*-cache"))) > _MOST_COMPILED:
            for entry in entries:
                entry.unlink(missing_ok=True)
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
        # What cannot be read or written is compiled, and the user has nothing to do about it.
        warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
