"""Several processes on loopback, with the run folder in a stand-in for an object store."""

import json
import os
import pickle
import signal
import subprocess
import sys
import threading
from pathlib import Path

import jax
import numpy as np
import object_store
import processes
import pytest
from processes import GRAPH, PLAIN, REGIMES
from quick import quick_updates  # noqa: F401

import stranse_jax
from stranse_jax import UserError
from stranse_jax.files import as_path
from stranse_jax.parallel.placement import Placement
from stranse_jax.run import folder, locks

LAUNCH = Path(__file__).parent.parent / "launch"
WORKDIR = "gs://stand-in/run"


def assert_close(found, expected):
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-5, rtol=0), found, expected)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("hosts")
    (root / "store").mkdir()
    object_store.install(root / "store")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(locks, "_RENEWAL_SECONDS", 0.05)
        yield root


@pytest.fixture(scope="module")
def found(root):
    """What each of two processes of two devices finds. They take over a run that one device began."""
    stranse_jax.train(GRAPH, workdir=WORKDIR, epochs=1, **PLAIN)
    address, flags = processes.loopback_address(), processes.hasty_flags()
    pair = [
        processes.start(processes.one_of_two, root / "log", flags, address, i, root, WORKDIR)
        for i in range(2)
    ]
    assert processes.statuses(*pair) == [0, 0], (root / "log").read_text()
    return [pickle.loads((root / f"found{index}").read_bytes()) for index in range(2)]


@pytest.mark.parametrize("regime", REGIMES)
def test_two_processes_of_two_devices_step_and_rank_as_one_device_does(found, regime):
    stage = processes.stage_of(**REGIMES[regime][0])
    expected, _ = processes.ten_steps(stage, Placement((jax.devices()[0],)))
    for sharded in REGIMES[regime][1]:
        params, ranks = found[0][regime, sharded]
        assert_close(params, expected)
        np.testing.assert_equal(ranks, processes.ranks(stage, params))
        np.testing.assert_equal(found[1][regime, sharded], (params, ranks))


def test_a_fault_of_one_process_is_an_error_in_all(found):
    for each in found:
        assert each["other config"] == "process 1 differs from process 0 in its config"
        assert "own1 is not process 0's folder" in each["other folder"]
        assert each["full disk"].startswith("process 1: cannot write a checkpoint")


def test_a_run_in_an_object_store_moves_between_one_process_and_two(found, log, stranse, tmp_path):
    params, training = found[0]["run"]
    np.testing.assert_equal(found[1]["run"], found[0]["run"])
    assert_close(params, stranse_jax.train(GRAPH, epochs=2, **PLAIN).params)
    assert training["metrics"]["test"] == stranse_jax.load(WORKDIR).evaluate()
    assert (
        json.loads((as_path(WORKDIR) / "run.json").read_text())["devices"] == "4 cpu devices in 2 processes"
    )
    assert [key.split("/", 3)[3] for key in object_store.listing() if "/checkpoints/" in key] == [
        "1/process-0-of-1.npz",
        "3/process-0-of-2.npz",
        "3/process-1-of-2.npz",
    ]
    assert not [key for key in object_store.listing() if "/." in key]

    model = stranse_jax.train(GRAPH, workdir=WORKDIR, epochs=3, **PLAIN)
    assert "resuming after epoch 2" in log.text
    assert_close(model.params, stranse_jax.train(GRAPH, epochs=3, **PLAIN).params)
    answers = stranse("predict", f"--workdir={WORKDIR}", "--head=e0001", "--relation=r0000", "--json")
    assert json.loads(answers.out) == model.predict("e0001", "r0000")


def test_a_lease_keeps_others_out_until_it_lapses(root, monkeypatch):
    workdir, renewed = as_path("gs://stand-in/leased"), threading.Event()
    lock, read = workdir / locks.LOCK, locks._read

    def until_renewed(seconds):
        renewed.clear()
        assert renewed.wait(processes.SECONDS)

    def noting_renewals(path):
        if threading.current_thread() is not threading.main_thread():
            renewed.set()
        return read(path)

    lock.write_text("of a run that was killed")
    with folder.locked(workdir):
        locks.confirm(workdir)
        monkeypatch.setattr(locks, "_read", noting_renewals)
        monkeypatch.setattr(locks, "sleep", until_renewed)
        with pytest.raises(UserError, match="in use by another run"), folder.locked(workdir):
            pass
        monkeypatch.setattr(locks, "_read", lambda path: "of a run that took over")
        with pytest.raises(UserError, match="taken over"):
            locks.confirm(workdir)
    assert lock.exists()


def test_the_launcher_saves_on_sigterm_and_a_lost_host_ends_the_others(cities, tmp_path):
    arguments = [f"--data={cities}", f"--workdir={tmp_path / 'run'}", "--config=plain", "--config.dim=4"]
    arguments += ["--config.epochs=1000000", "--config.validate_every=1", "--config.batch.tiles=32"]
    arguments += [
        "--config.model=unstructured",
        "--config.norm=2",
        "--config.validate_on=1",
    ]  # quick to compile
    command, said = [LAUNCH / "local.sh", "2", *arguments, "--shard"], ""
    env = {**os.environ, "PYTHON": sys.executable, "XLA_FLAGS": processes.hasty_flags()}
    options = {"env": env, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, start_new_session=True, **options) as launcher:
        watchdog = threading.Timer(processes.SECONDS, os.killpg, (launcher.pid, signal.SIGKILL))
        watchdog.start()
        for line in launcher.stderr:
            said += line
            if line.startswith("epoch 1:"):
                launcher.terminate()
        watchdog.cancel()
    assert launcher.returncode == 143, said
    assert "in 2 shards" in said
    assert "stopped by SIGTERM, and saved" in said

    arguments += [f"--coordinator={processes.loopback_address()}", "--processes=2"]
    pair = [
        processes.start(
            processes.command,
            tmp_path / "log",
            env["XLA_FLAGS"],
            ["train", *arguments, f"--process={i}"],
            i == 1,
        )
        for i in range(2)
    ]
    assert processes.statuses(*pair) == [1, -signal.SIGKILL]
    said = (tmp_path / "log").read_text()
    assert "resuming" in said
    assert "stranse: error: another host is lost" in said
    assert "Traceback" not in said


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--processes=2"], "need --coordinator"),
        (["--coordinator=nowhere"], "HOST:PORT or auto"),
        (["--coordinator=127.0.0.1:1", "--processes=2", "--process=2"], "a --process that is less"),
        (["--workdir=ftp://nowhere/run"], "gs:// and s3://"),
    ],
)
def test_a_mistake_in_the_flags_is_one_line(stranse, cities, tmp_path, flags, cause):
    done = stranse("train", f"--data={cities}", f"--workdir={tmp_path}", *flags)
    assert done.status == 1
    assert cause in done.err.splitlines()[-1]


@pytest.mark.parametrize(("script", "own"), [("slurm.sh", []), ("tpu.sh", ["pod", "zone"])])
def test_a_cluster_script_passes_its_flags_on(tmp_path, script, own):
    """The cluster's programs are stand-ins that print their arguments."""
    for program in "srun", "gcloud", "python3":
        (tmp_path / program).write_text('#!/bin/sh\necho "$@"\n')
        (tmp_path / program).chmod(0o755)
    env = {"PATH": f"{tmp_path}:{os.defpath}"}
    said = subprocess.check_output(
        [LAUNCH / script, *own, "--data=a", "--shard"], env=env, text=True, timeout=60
    )
    assert "stranse train --coordinator=auto --data=a --shard" in said.splitlines()[-1]
