"""Joining the processes of a run on several hosts, and leaving them without a wait when one fails."""

import contextlib
import logging
import os
import sys
from collections.abc import Iterator

from absl import flags

from stranse_jax.cli import common
from stranse_jax.errors import UserError

_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")
_JOINING_TIMEOUTS = 10
_OF_A_LOST_HOST = ("gloo", "nccl", "connection", "coordination service", "heartbeat")


def define(values: flags.FlagValues) -> None:
    about = "For several hosts: HOST:PORT of process 0, or auto on a Cloud TPU or under Slurm."
    common.text(values, "coordinator", about)
    for name, default, least, about in (
        ("processes", None, 1, "How many processes run this command."),
        ("process", None, 0, "Which of them this is, from 0."),
        (
            "host_timeout",
            30,
            2,
            "Seconds after which a silent host counts as lost. Joining may take ten times that.",
        ),
    ):
        flags.DEFINE_integer(name, default, about, lower_bound=least, flag_values=values)


@contextlib.contextmanager
def joined(values: flags.FlagValues) -> Iterator[None]:
    """Does nothing without `--coordinator`."""
    if not values.coordinator:
        if values.processes is not None or values.process is not None:
            raise UserError("--processes and --process need --coordinator")
        yield
        return
    _join(values)
    from stranse_jax.parallel import hosts
    from stranse_jax.run.stopping import Stopped

    try:
        if hosts.index():
            logging.getLogger("stranse_jax").setLevel(logging.WARNING)
        hosts.texts("")  # Links are made now, while no process is far behind.
        yield
    except (hosts.SharedError, Stopped):
        raise
    except BaseException as error:
        _leave(error)


def _join(values: flags.FlagValues) -> None:
    options = {
        "heartbeat_timeout_seconds": values.host_timeout,
        "shutdown_timeout_seconds": values.host_timeout,
        "initialization_timeout": _JOINING_TIMEOUTS * values.host_timeout,
    }
    if values.coordinator != "auto":
        host, _, port = values.coordinator.rpartition(":")
        if not (host and port.isdecimal()):
            raise UserError(f"--coordinator must be HOST:PORT or auto, not {values.coordinator!r}")
        if values.processes is None or values.process is None or values.process >= values.processes:
            raise UserError("--coordinator=HOST:PORT needs --processes, and a --process that is less")
        options |= {
            "coordinator_address": values.coordinator,
            "coordinator_bind_address": values.coordinator if host in _LOOPBACK else None,
            "cluster_detection_method": "deactivate",
        }
    import jax

    jax.config.update("jax_enable_preemption_service", False)  # It would swallow SIGTERM.
    try:
        jax.distributed.initialize(num_processes=values.processes, process_id=values.process, **options)
    except (RuntimeError, ValueError) as error:
        raise UserError(f"cannot join the other processes at {values.coordinator} ({error})") from error


def _leave(error: BaseException) -> None:
    """An ordinary exit would wait for the others, which are waiting for this process in a collective."""
    cause = str(error).strip().partition("\n")[0]
    if isinstance(error, UserError | OSError | KeyboardInterrupt):
        print("stranse: error:", cause or "interrupted", file=sys.stderr)
    elif any(word in cause.lower() for word in _OF_A_LOST_HOST):
        advice = "the same command on all hosts goes on from the last checkpoint"
        print(f"stranse: error: another host is lost; {advice} ({cause})", file=sys.stderr)
    else:
        sys.excepthook(type(error), error, error.__traceback__)
    sys.stderr.flush()
    os._exit(1)
