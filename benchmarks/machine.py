"""What every benchmark says about where it ran."""

import os
import platform
import re
from importlib.metadata import version
from pathlib import Path


def describe() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    processor = named[1] if named else platform.processor()
    return f"{processor}, {os.cpu_count()} cores, Python {platform.python_version()}, JAX {version('jax')}"
