"""A scorer from the user's config file, through every command."""

import functools
import json
import runpy
import shutil
import subprocess
import sys

import formulas
import numpy as np
import pytest
import reference
from quick import quick_updates  # noqa: F401

import stranse_jax
from stranse_jax.cli.main import main
from stranse_jax.description import build, options_of
from stranse_jax.scorers import Param, Scorer, comparisons, maps, params
from stranse_jax.scorers.models import MODELS

GRAPH = reference.random_graph(entities=7, triples=70)
COMPOSED, FLAX = (reference.EXAMPLES / f"{name}_scorer.py" for name in ("composed", "flax"))
FLAGS = {
    COMPOSED: ["--config.dim=3", "--config.norm=2", "--config.options.start=2"],
    FLAX: ["--config.dim=3", "--config.options.hidden=5"],
}


@pytest.fixture(scope="module", autouse=True)
def files_run_once():
    """A file that is run again gives a new function, for which everything would compile again."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(runpy, "run_path", functools.cache(runpy.run_path))
        yield


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    for split, triples in GRAPH.splits.items():
        (folder / f"{split}.txt").write_text("".join(f"e{h}\tr{r}\te{t}\n" for h, r, t in triples))
    return folder


@pytest.fixture(scope="module")
def training(data):
    def arguments(file, workdir, epochs=2, config=None):
        places = [f"--config={config or file}", f"--data={data}", f"--workdir={workdir}"]
        return [
            "train",
            *places,
            *FLAGS[file],
            f"--config.epochs={epochs}",
            "--config.keep=last",
            "--devices=2",
        ]

    return arguments


@pytest.fixture(scope="module")
def runs(training, tmp_path_factory):
    folders = {file: tmp_path_factory.mktemp("own") for file in FLAGS}
    for file, folder in folders.items():
        assert main(training(file, folder)) == 0
    return folders


def changed(folder, old, new):
    assert old in COMPOSED.read_text()
    (folder / "changed.py").write_text(COMPOSED.read_text().replace(old, new))
    return folder / "changed.py"


def one_line(done):
    assert (done.status, done.out, len(done.err.splitlines())) == (1, "", 1), done.err
    return done.err


@pytest.mark.parametrize("file", FLAGS, ids=lambda file: file.stem)
def test_an_example_resumes_on_two_devices(stranse, training, runs, tmp_path, file, log):
    run = shutil.copytree(runs[file], tmp_path / "run")
    assert stranse(*training(file, run, epochs=12)).status == 0
    assert "on 2 cpu devices" in log.text
    assert "resuming after epoch 2" in log.text
    losses = [record["loss"] for record in json.loads((run / "history.json").read_text())]
    assert len(losses) == 12
    assert losses[-1] < losses[0]


@pytest.mark.parametrize("file", FLAGS, ids=lambda file: file.stem)
def test_every_command_works_with_the_config(stranse, runs, data, tmp_path, file):
    def out(*arguments):
        done = stranse(*arguments, f"--workdir={runs[file]}", f"--config={file}")
        assert done.status == 0, done.err
        return done.out

    model = stranse_jax.load(runs[file], file)
    scores, metrics = (
        formulas.cube(model.description, model.params, GRAPH),
        (runs[file] / "metrics.json").read_text(),
    )
    assert json.loads(out("evaluate", "--json"))["test"] == json.loads(metrics)["test"]
    best = json.loads(out("predict", "--head=e1", "--relation=r2", "--include_known", "--json"))[0]
    assert best["score"] == pytest.approx(scores[1, 2, int(best["tail"][1:])], abs=1e-4)
    lines = out("score", f"--triples={data / 'test.txt'}").splitlines()[1:]
    np.testing.assert_allclose(
        [float(x.split("\t")[3]) for x in lines], scores[*GRAPH.splits["test"].T], atol=1e-5
    )
    assert len(json.loads(out("neighbours", "--entity=e1", "--json"))) == 6
    out("export", f"--out={tmp_path / 'out.npz'}")
    arrays = np.load(tmp_path / "out.npz")
    assert all(
        np.array_equal(arrays[name], x) for group in model.params.values() for name, x in group.items()
    )
    assert arrays.get("hidden", arrays.get("start")) == (5 if file == FLAX else 2)
    out("report", f"--out={tmp_path / 'page.html'}")
    assert f"<b>{model.description['name']}</b>" in (tmp_path / "page.html").read_text()


def test_a_file_that_starts_jax_still_gets_its_devices(training, tmp_path):
    """In a process of its own, which ends where the first update would compile."""
    start = "import sys, jax\nimport stranse_jax.run.run as run\njax.numpy.ones(1).block_until_ready()\n"
    stop = "run.train = lambda *_, **__: sys.exit(f'{jax.device_count()} devices')\n"
    file = changed(tmp_path, "import stranse_jax\n", f"import stranse_jax\n{start}{stop}")
    command = [
        sys.executable,
        "-m",
        "stranse_jax",
        *training(COMPOSED, tmp_path / "run", config=file),
        "--devices=9",
    ]
    assert subprocess.run(command, capture_output=True, text=True, timeout=100).stderr.endswith("9 devices\n")


@pytest.mark.parametrize(
    "command", ["evaluate", "predict", "report", "export --out=x", "neighbours --entity=e1"]
)
def test_without_the_config_it_is_one_line(stranse, runs, command):
    error = one_line(stranse(*command.split(), f"--workdir={runs[FLAX]}"))
    assert "'mlp' is not built in; give --config=FILE.py" in error


@pytest.mark.parametrize("custom", [True, False])
@pytest.mark.parametrize("name", ["planted", "planted.mlp", "planted:mlp", "planted.py"])
def test_no_code_that_the_saved_files_name_is_run(stranse, runs, tmp_path, monkeypatch, name, custom):
    run = shutil.copytree(runs[FLAX] / "model", tmp_path / "run")
    (run / "planted.py").write_text("open('ran', 'w').close()\n")
    monkeypatch.chdir(run)
    monkeypatch.syspath_prepend(run)
    index = json.loads((run / "model.json").read_text())
    index["scorer"].update(name=name, custom=custom)
    (run / "model.json").write_text(json.dumps(index))
    for flags in [], [f"--config={FLAX}"]:
        assert repr(name) in one_line(stranse("evaluate", f"--workdir={run}", *flags))
    assert not (run / "ran").exists()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("relation[name] * entity", "relation[name] + entity", "has changed since the model was trained"),
        ("head_scale", "left_scale", "differ in the relation parameter 'head_scale'"),
        ("Param((dim,)", "Param((1,)", "'head_scale' has shape (3, 3), not (3, 1)"),
        ("diagonal_stranse", "renamed", "not 'renamed'"),
    ],
)
def test_a_changed_scorer_is_noticed(stranse, training, runs, tmp_path, old, new, cause):
    run, file = shutil.copytree(runs[COMPOSED], tmp_path / "run"), changed(tmp_path, old, new)
    assert cause in one_line(stranse("evaluate", f"--workdir={run}", f"--config={file}"))
    error = one_line(stranse(*training(COMPOSED, run, epochs=3, config=file)))
    assert cause in error or "config.model=diagonal_stranse, not renamed" in error
    assert (run / "history.json").read_text() == (runs[COMPOSED] / "history.json").read_text()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (
            "Param((dim,)",
            "Param((dim + 1,)",
            "[Chex] the head's map fails on the parameters 'head_scale' (4,)",
        ),
        ("maps.translation(dim)", "maps.translation(2)", "'translation' (2,)"),
        ("params.filled(start)", "lambda key, shape: key", "init of the parameter 'head_scale'"),
        ("params.filled(start))", "params.filled(start), sum)", "project of the parameter 'head_scale'"),
        ("Param((dim,)", "Param(dim", "'head_scale' needs a tuple"),
        ("relation[name]", "relation['typo']", "reads 'typo', which is not declared"),
        ("relation[name] *", "1 / 0 *", "ZeroDivisionError"),
        ("relation[name] *", "float(relation[name][0]) *", "ConcretizationTypeError"),
        (
            "params.vector(dim)",
            "params.vector(len(name) + (name < 't'))",
            "two shapes for the parameter 'entity'",
        ),
        ("params.vector(dim)", "params.zeros(dim, shared=True)", "'entity' is shared"),
        ("params.vector(dim)", "missing", "changed.py, line 14: NameError"),
        (
            "comparisons.distance(norm)",
            "comparisons.Comparison(lambda a, b, r: a - b)",
            "must give one number",
        ),
        ("comparisons.distance(norm)", "lambda a, b, r: 0", "AttributeError"),
        ("head_scale", "evidence_own", "rename the parameter 'evidence_own'"),
        ("maps.translation(dim)", "maps.translation(dim), 'typo'", "bounded='typo' is no vector"),
        ('relation[name] * entity["entity"]', "entity", "a map must give an array"),
        ("head_scale", "head/scale", "'head/scale'"),
        (
            "comparisons.distance(norm)",
            "comparisons.bilinear(lambda a, b, r: abs(a) @ b)",
            "bilinear is not affine",
        ),
        (
            "comparisons.distance(norm)",
            "comparisons.Comparison(lambda a, b, r: a @ b, lambda a, b, r: a[1:] @ b[1:])",
            "bulk differs from its apply",
        ),
        ("return Scorer(", "return (", "must return a Scorer, not tuple"),
        ("start: float", "begin: float", "config.options.start is no option of this model, which has begin"),
        ("diagonal_stranse", "transe", "name of the built-in transe"),
    ],
)
def test_a_faulty_scorer_is_one_line_and_leaves_nothing(stranse, training, tmp_path, old, new, cause):
    assert cause in one_line(
        stranse(*training(COMPOSED, tmp_path / "run", config=changed(tmp_path, old, new)))
    )
    assert not (tmp_path / "run").exists()


def test_in_python_a_wrong_shape_is_chexs_error():
    def wrong(dim):
        scorer = Scorer(maps.identity(dim), maps.identity(dim), comparisons.distance(1))
        return scorer.declaring(relation={"spare": Param((dim,), lambda key, shape: params.eye(key, (2, 2)))})

    with pytest.raises(AssertionError, match=r"\[Chex\].*\(2, 2\).*'spare'"):
        build(wrong, dim=3)


def test_the_manuals_scorer_gives_its_formula(tmp_path):
    manual = (reference.EXAMPLES.parent / "docs" / "models.md").read_text(encoding="utf-8")
    (tmp_path / "mine.py").write_text(manual.split("```python\n")[1].split("```")[0])
    config = stranse_jax.get_config(tmp_path / "mine.py")
    scorer = build(
        config.scorer, **options_of(config.scorer, {"dim": 1, "norm": 1}, config.options.to_dict())
    )
    head, tail = {"entity": np.array([3.0])}, {"entity": np.array([1.0])}
    assert scorer.score(head, {"scale": np.array([2.0]), "translation": np.array([0.5])}, tail) == -4.5
    assert all(f"`{name}`" in manual for name in MODELS)


def test_options_are_the_arguments_that_can_be_saved():
    def builder(dim, depth, rate=0.5, activation=np.tanh, **more): ...

    assert options_of(builder, {"dim": 3, "norm": 1}, {"depth": 2}) == {"dim": 3, "depth": 2, "rate": 0.5}
    for own, cause in (
        ({}, "needs config.options.depth"),
        ({"depth": 2, "rate": "x"}, "must be of type float"),
    ):
        with pytest.raises(stranse_jax.UserError, match=cause):
            options_of(builder, {"dim": 3}, own)
