import json
import os
import subprocess
import sys

import pytest

import stranse_jax
from stranse_jax.cli import process as options
from stranse_jax.cli.main import COMMANDS
from stranse_jax.config import recipes


def process(*arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(
        command, capture_output=True, text=True, timeout=200, env={**os.environ, **environment}
    )


def test_help_lists_the_recipes_and_needs_no_jax():
    done = process("-X", "importtime", "-m", "stranse_jax", "--help")
    assert all(word in done.stdout for word in [*COMMANDS, "stranse_wn18", "stranse_fb15k"])
    assert " jax\n" not in done.stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help(stranse, command):
    assert stranse(command, "--help").out.startswith(f"stranse {command}: ")


def test_print_config_resolves_a_recipe_and_flags_in_any_order(stranse):
    done = stranse(
        "train",
        "--config.margin=0.5",
        "--config=stranse_fb15k",
        "--config.warm_start.epochs",
        7,
        "--print_config",
    )
    config = json.loads(done.out)
    assert [config[name] for name in ("dim", "norm", "rate", "margin", "epochs")] == [
        100,
        1,
        0.0001,
        0.5,
        2000,
    ]
    assert config["warm_start"]["epochs"] == 7


def test_a_config_file_needs_only_its_differences(stranse, tmp_path):
    (tmp_path / "mine.py").write_text("def get_config():\n    return {'dim': 3, 'margin': 2}\n")
    config = json.loads(stranse("train", f"--config={tmp_path}/mine.py", "--print_config").out)
    assert config == recipes.as_json(stranse_jax.get_config(settings={"dim": 3, "margin": 2.0}))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--config.margn=1", "Did you mean: config.margin"),
        ("--config.dim=big", "config.dim"),
        ("--config.dim=0", "config.dim must be above 0"),
        ("--config.rate=nan", "config.rate must be above 0"),
        ("--config.norm=3", "config.norm must be one of 1, 2"),
        ("--config.model=gpt", "config.model must be one of"),
        ("--config.loss=margin --config.margin=0", "needs a config.margin above 0"),
        ("--config.epochs=0", "nothing would be trained"),
        ("--config.batch.update_size=4", "only the margin loss has"),
        ("--config=stranse_wn19", "stranse_wn18"),
        ("--config=missing.py", "missing.py"),
        ("--platform=tpu", "no tpu device"),
        ("--devices=9", "9 devices"),
        ("--data=missing.csv", "missing.csv"),
        ("--data=", "--data is required"),
        ("stray", "unexpected argument 'stray'"),
    ],
)
def test_a_mistake_is_one_line_and_leaves_nothing(stranse, cities, tmp_path, arguments, cause):
    done = stranse("train", f"--data={cities}", f"--workdir={tmp_path}/run", *arguments.split())
    assert (done.status, done.out, len(done.err.splitlines())) == (1, "", 1)
    assert cause in done.err
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    "settings",
    [
        "model=transe norm=2 loss=logistic margin=1 optimizer=adam rate=0.01 negatives=4",
        "norm=2 loss=margin margin=0.5 optimizer=adadelta rate=5 negatives=2 sampling=bernoulli",
    ],
)
def test_settings_combine_and_learn(stranse, cities, tmp_path, settings):
    flags = [f"--config.{setting}" for setting in ["dim=16", "epochs=60", *settings.split()]]
    assert "The model beats" in stranse("train", f"--data={cities}", f"--workdir={tmp_path}", *flags).out


def test_a_whole_process_makes_its_devices_and_keeps_logs_off_standard_output(cities, tmp_path):
    flags = [
        f"--data={cities}",
        f"--workdir={tmp_path}",
        "--devices=2",
        "--config.epochs=2",
        "--config.dim=4",
    ]
    done = process("-m", "stranse_jax", "train", *flags)
    assert done.stdout.startswith("test: ")
    assert "on 2 cpu devices" in done.stderr
    assert "largest mapped norm" in done.stderr


def test_evaluate_prints_what_train_left_and_writes_ranks(stranse, workdir, tmp_path):
    metrics = json.loads((workdir / "metrics.json").read_text())
    done = stranse(
        "evaluate", f"--workdir={workdir}", "--split=valid", "--json", f"--ranks={tmp_path}/ranks.tsv"
    )
    assert json.loads(done.out) == {"valid": metrics["valid"]}
    header, *rows = (line.split("\t") for line in (tmp_path / "ranks.tsv").read_text().splitlines())
    ranks = [float(row[header.index(column)]) for row in rows for column in ("head_rank", "tail_rank")]
    assert sum(ranks) / len(ranks) == pytest.approx(metrics["valid"]["filtered"]["mr"])
    again = stranse("evaluate", f"--workdir={workdir}", f"--triples={workdir}/split/valid.tsv", "--json")
    assert json.loads(again.out) == {"triples": metrics["valid"]}


def test_the_commands_give_what_python_does(stranse, workdir, model, cities):
    def answers(*arguments):
        return json.loads(stranse(*arguments, f"--workdir={workdir}", "--top=3", "--json").out)

    query = ["predict", "--tail=euro", "--relation=pays with"]
    assert answers(*query) == model.predict(None, "pays with", "euro", top=3)
    assert all(answer["known"] for answer in answers(*query, "--include_known", "--head_candidates=seen"))
    assert answers("neighbours", "--entity=Lyon") == model.neighbours("Lyon", top=3)
    lines = stranse("score", f"--workdir={workdir}", f"--triples={cities}").out.splitlines()
    assert [line.split("\t")[:3] for line in lines] == [
        line.split(",") for line in cities.read_text().splitlines()
    ]
    assert json.loads(stranse("inspect", f"--data={cities}", "--json").out)["triples"] == len(lines) - 1


def test_compiled_functions_are_kept_and_damaged_ones_change_nothing(workdir, tmp_path):
    query = ["predict", f"--workdir={workdir}", "--head=Lyon", "--relation=speaks"]
    first = process("-m", "stranse_jax", *query, STRANSE_CACHE_DIR=str(tmp_path))
    kept = list((tmp_path / "compiled").iterdir())
    assert first.stdout
    assert len(kept) > 1
    kept[0].write_bytes(kept[0].read_bytes()[:100])
    again = process("-m", "stranse_jax", *query, STRANSE_CACHE_DIR=str(tmp_path))
    assert (again.stdout, again.stderr) == (first.stdout, first.stderr)
    assert sorted((tmp_path / "compiled").iterdir()) == sorted(kept)


@pytest.mark.parametrize(
    "given", [{"JAX_COMPILATION_CACHE_DIR": "mine"}, {"JAX_ENABLE_COMPILATION_CACHE": "0"}]
)
def test_the_users_own_cache_settings_stand(monkeypatch, tmp_path, given):
    given = given | {"STRANSE_CACHE_DIR": str(tmp_path)}
    monkeypatch.setattr(os, "environ", dict(given))
    options.keep_compiled([])
    assert os.environ == given


def test_several_hosts_keep_no_cache_of_their_own(monkeypatch, tmp_path):
    monkeypatch.setattr(os, "environ", {"STRANSE_CACHE_DIR": str(tmp_path)})
    options.keep_compiled(["train", "--coordinator=auto"])
    assert "JAX_COMPILATION_CACHE_DIR" not in os.environ


def test_a_cache_that_is_blocked_or_open_to_others_is_left_off_and_a_full_one_is_emptied(
    monkeypatch, tmp_path
):
    (tmp_path / "compiled").touch()
    monkeypatch.setattr(os, "environ", {"STRANSE_CACHE_DIR": str(tmp_path)})
    options.keep_compiled([])
    assert "JAX_COMPILATION_CACHE_DIR" not in os.environ
    (tmp_path / "compiled").unlink()
    (tmp_path / "compiled").mkdir()
    (tmp_path / "compiled").chmod(0o777)
    options.keep_compiled([])
    assert "JAX_COMPILATION_CACHE_DIR" not in os.environ
    (tmp_path / "compiled").chmod(0o700)
    (tmp_path / "compiled" / "jit_f-cache").touch()
    monkeypatch.setattr(options, "_MOST_COMPILED", 0)
    options.keep_compiled([])
    assert os.environ["JAX_COMPILATION_CACHE_DIR"] == str(tmp_path / "compiled")
    assert not list((tmp_path / "compiled").iterdir())


def test_importing_the_package_changes_nothing_in_the_process():
    state = "dict(os.environ), dict(jax.config.values), gc.get_threshold(), 'torch' in sys.modules"
    program = f"""import gc, os, sys, jax
before = {state}
from stranse_jax import load, train, write_report
assert before == ({state})
assert not jax._src.xla_bridge.backends_are_initialized()"""
    subprocess.run([sys.executable, "-c", program], check=True)
