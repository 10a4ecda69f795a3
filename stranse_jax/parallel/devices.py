"""Choosing the devices that a run uses."""

import jax

from stranse_jax.errors import UserError
from stranse_jax.parallel import hosts

PLATFORMS = ("cpu", "gpu", "tpu")


def choose(platform: str | None = None, count: int | None = None, cpus: int = 1) -> list[jax.Device]:
    """By default, every accelerator that JAX finds, or else up to `cpus` CPU devices.

    With several processes, that many of each one's, in the order of the processes.
    """
    if platform not in (None, *PLATFORMS):
        raise UserError(f"the platform must be one of {', '.join(PLATFORMS)}, not {platform!r}")
    try:
        found = jax.local_devices(backend=platform)
    except RuntimeError as error:
        extra = {"gpu": "; it takes the cuda extra", "tpu": "; it takes the tpu extra"}.get(str(platform), "")
        raise UserError(f"JAX finds no {platform or 'usable'} device{extra} ({error})") from error
    if count is None:
        count = min(cpus, len(found)) if found[0].platform == "cpu" else len(found)
    if not 1 <= count <= len(found):
        raise UserError(
            f"{count} devices were asked for, and JAX has {len(found)} of platform {found[0].platform}"
        )
    return [
        device for process in range(hosts.count()) for device in jax.local_devices(process, platform)[:count]
    ]


def describe(devices: list[jax.Device]) -> str:
    kind = f" ({devices[0].device_kind})" if devices[0].device_kind != devices[0].platform else ""
    spread = f" in {hosts.count()} processes" if hosts.count() > 1 else ""
    return f"{len(devices)} {devices[0].platform} device{'s' * (len(devices) > 1)}{kind}{spread}"
