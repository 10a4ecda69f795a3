"""Kills, full disks and damaged checkpoints cost only the work since the last good checkpoint."""

import errno
import os
import signal

import numpy as np
import processes
import pytest
from processes import GRAPH, PLAIN
from quick import quick_updates  # noqa: F401

import stranse_jax
from stranse_jax import UserError
from stranse_jax.parallel import compiling
from stranse_jax.parallel.placement import Placement
from stranse_jax.run import checkpoints, shards, validation
from stranse_jax.run.checkpoints import Checkpoints, Position
from stranse_jax.training.state import State


@pytest.fixture(autouse=True)
def short_dispatches():
    with processes.short_dispatches():
        yield


def outcome(workdir, epochs):
    """All that a run leaves, bit for bit."""
    stranse_jax.train(GRAPH, workdir=workdir, epochs=epochs, **PLAIN)
    return [(workdir / name).read_bytes() for name in ("model/model.json", "history.json", "metrics.json")]


def saved(workdir):
    """The whole checkpoints, in order."""
    folders = sorted((workdir / "checkpoints").glob("*"), key=lambda path: int(path.name))
    return [path for path in folders if shards.is_complete(path)]


def reached(workdir):
    notes = shards.read_notes(saved(workdir)[-1])
    return notes["epoch"], notes["dispatch"]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    with processes.short_dispatches():
        return outcome(tmp_path_factory.mktemp("unbroken"), 2)


def test_a_run_that_is_killed_again_and_again_ends_where_an_unbroken_one_does(tmp_path):
    workdir, epochs, before = tmp_path / "run", 30, (0, 0)
    moments = sorted(np.random.default_rng(0).uniform(0, epochs, 3).tolist())
    for fate in "SIGTERM", "checkpoint", *moments, "model.json":
        [status] = processes.statuses(
            processes.start(processes.doomed, tmp_path / "log", compiling._OPTIONS, workdir, epochs, fate)
        )
        assert status == (143 if fate == "SIGTERM" else -signal.SIGKILL), (tmp_path / "log").read_text()
        if fate == "checkpoint":
            assert list(workdir.glob("checkpoints/*/.*.partial"))
        assert reached(workdir) >= before
        assert reached(workdir) == {"SIGTERM": (0, 1), "checkpoint": before}.get(fate, reached(workdir))
        before = reached(workdir)
    assert before == (epochs, 0)
    assert (tmp_path / "log").read_text().count("resuming") == 5
    assert outcome(workdir, epochs) == outcome(tmp_path / "unbroken", epochs)
    assert not list(workdir.rglob("*.partial"))


@pytest.mark.parametrize("name", ["train.tsv", "events.*", "process-*", "arrays-*", "metrics.json"])
def test_a_full_disk_is_an_error_that_loses_nothing(tmp_path, monkeypatch, unbroken, name):
    def fsync(descriptor):
        if any(tmp_path.rglob(f".{name}.partial")) and (name != "process-*" or saved(tmp_path)):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, processes.always_due():
        patch.setattr(os, "fsync", fsync)
        with pytest.raises((OSError, UserError), match="No space left on device"):
            outcome(tmp_path, 2)
    assert not list(tmp_path.rglob("*.partial"))
    assert name == "train.tsv" or reached(tmp_path) > (0, 0)
    assert outcome(tmp_path, 2) == unbroken


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[: len(data) // 2],
        lambda data: data[:600] + bytes([data[600] ^ 1]) + data[601:],
        lambda data: b"",
    ],
    ids=["truncated", "one bit", "emptied"],
)
def test_a_damaged_checkpoint_is_passed_over(tmp_path, log, unbroken, damage):
    with processes.always_due():
        outcome(tmp_path, 2)
    assert len(saved(tmp_path)) == 2
    [path] = saved(tmp_path)[-1].iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert outcome(tmp_path, 2) == unbroken
    assert log.text.count("is damaged") == 1
    assert "resuming in epoch 2" in log.text


@pytest.mark.parametrize(
    "damage", [lambda path: path.write_bytes(b""), os.remove], ids=["emptied", "deleted"]
)
def test_a_run_without_a_readable_checkpoint_is_refused_untouched(tmp_path, damage):
    outcome(tmp_path, 2)
    for path in tmp_path.glob("checkpoints/*/*"):
        damage(path)
    before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
    with pytest.raises(UserError, match="cannot be resumed"):
        outcome(tmp_path, 3)
    assert {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")} == before
    assert stranse_jax.load(tmp_path).training["epoch"] == 2


def test_a_slow_validation_starts_from_a_checkpoint_and_does_not_hold_sigterm_back(
    tmp_path, monkeypatch, unbroken
):
    def figures(self, params):
        seen.append((signal.getsignal(signal.SIGTERM), reached(tmp_path)))
        return real(self, params)

    seen, real = [], validation.Validation.figures
    monkeypatch.setattr(validation, "_MANY_ENTITIES", 1)
    monkeypatch.setattr(validation.Validation, "figures", figures)
    assert outcome(tmp_path, 2) == unbroken
    assert seen == [(signal.SIG_DFL, (1, processes.stage_of(**PLAIN).sampler(GRAPH).dispatches))]
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


@pytest.mark.parametrize(("seconds", "wait"), [(0.1, 10), (3, 75)])
def test_checkpoints_come_every_ten_seconds_or_so_that_they_take_little_time(
    tmp_path, monkeypatch, seconds, wait
):
    now = [0]
    monkeypatch.setattr(checkpoints, "monotonic", lambda: now[0])
    monkeypatch.setattr(shards, "write", lambda *_: now.__setitem__(0, seconds))
    keeper = Checkpoints(tmp_path, Placement(()))
    keeper.save(Position(State({}, {})))
    for waited in wait - 0.01, wait + 0.01:
        now[0] = seconds + waited
        assert keeper.is_due() == (waited > wait)
    assert seconds / (seconds + wait) < 0.05
