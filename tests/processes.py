"""Runs in processes of their own, which tests can join up or kill. They start from one server that has done
the imports, and share what they compile."""

import errno
import logging
import multiprocessing
import os
import pickle
import signal
import socket
import sys
import threading
from unittest import mock

import jax
import numpy as np
import object_store
import quick
import reference

import stranse_jax
import stranse_jax.run.run  # before a fixture changes the options that it compiles with
from stranse_jax import files
from stranse_jax.cli.main import run
from stranse_jax.config import choices, stages
from stranse_jax.evaluation.fitted import Fitted
from stranse_jax.evaluation.ranks import rank
from stranse_jax.graph.answers import Answers, Side
from stranse_jax.parallel import compiling, hosts
from stranse_jax.run import checkpoints, locks, shards
from stranse_jax.training import sampler

GRAPH = reference.random_graph(entities=25, triples=140)
"""An epoch of it is ten batches, so that a run and `ten_steps` compile once between them."""
_SMALL = {"dim": 4, "batch": {"tile_size": 4, "tiles": 3}, "validate_every": 2}
PLAIN = {"config": "plain", **_SMALL}
SHARED = {
    "config": "paper:stranse",
    **_SMALL,
    "reciprocal": True,
    "shared": {"uniform": 6},
    "evidence": {"own": True, "links": True},
}
REGIMES = {"plain": (PLAIN, [True]), "shared": (SHARED, [False, True])}
"""Settings, and whether two processes try them sharded."""
SECONDS = 240
"""After which a process counts as hung."""


def short_dispatches():
    """Epochs of several dispatches."""
    short = mock.Mock(dispatch_triples=lambda platform: 1)
    return mock.patch.multiple(sampler, platforms=short, _LEAST_DISPATCH_STEPS=4)


def always_due():
    return mock.patch.object(checkpoints.Checkpoints, "is_due", return_value=True)


def stage_of(config, **settings):
    return stages.plan(choices.resolve(stranse_jax.get_config(config, settings), GRAPH), GRAPH)[-1]


def ten_steps(stage, placement):
    """The parameters that come of them, and the state."""
    [batches] = stage.sampler(GRAPH).epoch([0])
    state = stage.init_on(placement, GRAPH, lambda: None)
    state, losses = stage.learner.compile(placement.devices)(state, batches, stage.hyper)
    assert len(losses) == 10
    return state.whole_params(placement), state


def ranks(stage, params, placement=None):
    known = [Answers(GRAPH.known(), side, len(GRAPH.entities)) for side in Side]
    found = rank(Fitted.of(stage.scorer, params, GRAPH, placement), GRAPH.splits["test"], known)
    return {protocol: np.array(list(vars(each).values())) for protocol, each in found.items()}


def loopback_address():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{free.getsockname()[1]}"


def start(target, log, *arguments):
    """A process whose standard error goes to the file `log`, beside which compiled programs are kept."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["stranse_jax.run.run", "scipy.optimize"])
    process = context.Process(target=_main, args=(target, log, *arguments), daemon=True)
    process.start()
    return process


def statuses(*started):
    """Waits for the processes. One that hangs is killed, and has the status None."""
    found = []
    for process in started:
        process.join(SECONDS)
        found.append(process.exitcode)
        process.kill()
    return found


def _main(target, log, *arguments):
    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)
    jax.config.update("jax_compilation_cache_dir", str(log.parent / "compiled"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("stranse_jax").setLevel(logging.INFO)
    target(*arguments)


def hasty_flags():
    """`XLA_FLAGS` for a process that compiles much and runs little."""
    return " ".join(f"--{name}={str(value).lower()}" for name, value in quick.options().items())


def _compile_with(flags):
    os.environ["XLA_FLAGS"], compiling._OPTIONS = flags, {}


def one_of_two(flags, address, index, folder, workdir):
    """With two devices. It leaves what it finds in the folder."""
    from stranse_jax.parallel import devices
    from stranse_jax.parallel.placement import Placement

    _compile_with(flags)
    jax.config.update("jax_num_cpu_devices", 2)
    jax.distributed.initialize(
        address, 2, index, cluster_detection_method="deactivate", coordinator_bind_address=address
    )
    found = {}
    for name, (settings, choices_of_sharding) in REGIMES.items():
        for sharded in choices_of_sharding:
            stage, placement = stage_of(**settings), Placement(tuple(devices.choose("cpu", 2)), sharded)
            params = jax.tree.map(np.array, ten_steps(stage, placement)[0])
            found[name, sharded] = params, ranks(stage, params, placement)

    def attempt(**changes):
        try:
            model = stranse_jax.train(
                GRAPH, **{**PLAIN, "workdir": workdir, "devices": 2, "shard": True, **changes}
            )
        except hosts.SharedError as error:
            return str(error)
        return jax.device_get(model.params), model.training

    object_store.install(folder / "store")
    locks._RENEWAL_SECONDS = 0.05
    found["other config"] = attempt(epochs=2 + index)
    found["other folder"] = attempt(epochs=2, workdir=folder / f"own{index}")
    with mock.patch.object(shards, "write", _full_disk if index else shards.write):
        found["full disk"] = attempt(epochs=2)
    found["run"] = attempt(epochs=2)
    (folder / f"found{index}").write_bytes(pickle.dumps(found))
    jax.distributed.shutdown()


def _full_disk(*_):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def command(flags, arguments, dies):
    """If it `dies`, that is without a word, at its first chance of a checkpoint."""
    _compile_with(flags)
    sys.argv[1:] = arguments
    if dies:
        checkpoints.Checkpoints.is_due = lambda self: signal.raise_signal(signal.SIGKILL)
    run()


def doomed(options, workdir, epochs, fate):
    """It is killed by "SIGTERM", within a "checkpoint", at about that epoch, or at a named file."""
    compiling._OPTIONS = options  # Those of the test's own process, so that they round alike.
    save, replacing, write_array = checkpoints.Checkpoints.save, files.replacing, np.lib.format.write_array

    def save_and_set_timer(self, position):
        save(self, position)
        if position.epoch >= int(fate):
            threading.Timer(fate % 1 / 30, os.kill, (os.getpid(), signal.SIGKILL)).start()

    def write_and_die(file, *arguments, **options):
        write_array(file, *arguments, **options)
        signal.raise_signal(signal.SIGKILL)

    def replace_or_die(path):
        return signal.raise_signal(signal.SIGKILL) if path.name == fate else replacing(path)

    if fate == "SIGTERM":
        checkpoints.Checkpoints.is_due = lambda self: bool(signal.raise_signal(signal.SIGTERM))
    else:
        always_due().start()
    if isinstance(fate, float):
        checkpoints.Checkpoints.save = save_and_set_timer
    elif fate == "checkpoint":
        np.lib.format.write_array = write_and_die
    files.replacing = replace_or_die
    with short_dispatches():
        stranse_jax.train(GRAPH, workdir=workdir, epochs=epochs, **PLAIN)
    signal.pause()  # for a timer that is late
