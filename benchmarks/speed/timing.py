"""Running things apart from each other, and printing what they took."""

import concurrent.futures
import multiprocessing
import os
import subprocess
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np


def apart(function: Callable[..., Any], *arguments: object, cores: int | None = None) -> Any:
    """Calls the function in a new process, which has nothing compiled, on that many cores."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:cores])
    try:
        with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return pool.submit(function, *arguments).result()
    finally:
        os.sched_setaffinity(0, allowed)


def seconds(call: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


def stamped(command: Sequence[object]) -> list[tuple[str, float]]:
    """A program's lines, each with the moment at which it was printed."""
    words = ["stdbuf", "-oL", *map(str, command)]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as program:
        lines = [(line.strip(), time.perf_counter()) for line in program.stdout or ()]
    if program.returncode:
        raise subprocess.CalledProcessError(program.returncode, words)
    return lines


def number(value: float) -> str:
    """Three significant digits."""
    return f"{float(f'{value:.3g}'):,.10g}"


def spread(values: Sequence[float], unit: str = "") -> str:
    ends = f" ({number(min(values))} to {number(max(values))})" if len(values) > 1 else ""
    return f"{number(float(np.median(values)))}{unit}{ends}"


def head(*names: str) -> None:
    print()
    row(*names)
    row(*["---"] * len(names))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def beside(own: Sequence[float], other: Sequence[float]) -> list[str]:
    """The cells for two rates that were measured in turn: both medians, and the ratios of the turns."""
    return [*(number(float(np.median(x))) for x in (own, other)), spread(np.divide(own, other).tolist(), "×")]
