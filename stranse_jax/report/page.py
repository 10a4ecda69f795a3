"""From a run folder to the page."""

import os
from pathlib import Path
from typing import Any

import jinja2

from stranse_jax import run_files
from stranse_jax.config.recipes import flatten
from stranse_jax.config.settings import SETTINGS
from stranse_jax.evaluation.metrics import HITS
from stranse_jax.files import as_path, write_atomically
from stranse_jax.model import storage
from stranse_jax.model.calibration import LEAST_EXAMPLES
from stranse_jax.model.model import Model, load
from stranse_jax.model.verdict import passes, verdict
from stranse_jax.overwriting import Output, guarded
from stranse_jax.report import charts, entity_map, examples, quality


def write_report(
    workdir: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    config: Any = None,
    *,
    overwrite: bool = False,
) -> Path:
    """Writes one self-contained HTML page about a run or a saved model, and returns its path.

    Args:
        out: By default, `report.html` in the folder.
        config: That of `load`.
        overwrite: Replace a file there even if it is no earlier report, or has changed since.
    """
    path = as_path(out or as_path(workdir) / run_files.REPORT)
    with guarded(Output(path, "report", overwrite, [config, *storage.files_of(workdir)])):
        write_atomically(path, _render(load(workdir, config), as_path(workdir)).encode(errors="replace"))
    return path


def _render(model: Model, workdir: Path) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(count="{:,}".format, share="{:.1%}".format, fraction="{:.3f}".format)
    environment.globals["HELP"] = {name: setting.help for name, setting in SETTINGS.items()}
    environment.globals.update(HITS=HITS, LEAST_EXAMPLES=LEAST_EXAMPLES, MAP_SIZE=entity_map.SIZE)
    return environment.get_template("page.html").render(_contents(model, workdir))


def _contents(model: Model, workdir: Path) -> dict[str, Any]:
    history, by_split, config = (
        run_files.read_json(workdir / name) if (workdir / name).is_file() else None
        for name in (run_files.HISTORY, run_files.METRICS, run_files.CONFIG)
    )
    split = next((split for split in ("test", "valid") if len(model.graph.splits[split])), None)
    metrics = (by_split or {}).get(split)
    judged = metrics or next(reversed(model.training.get("held_out_pass", {}).values()), None)
    return {
        "title": workdir.resolve().name,
        "model": model,
        "split": split,
        "metrics": metrics,
        "verdict": judged and verdict(judged).splitlines(),
        "passes": judged and passes(judged),
        "history": history,
        "losses": charts.losses(history or []),
        "validation": charts.validation(history or []),
        "relations": metrics and quality.relations(model, metrics),
        "suggestion_reliability": quality.suggestion_reliability(model),
        "rules": examples.best_rules(model),
        "reliability": quality.reliability(model),
        "map": entity_map.draw(model) if model.scorer.has_vectors else None,
        "questions": split and examples.questions(model, split),
        "new_facts": examples.new_facts(model),
        "config": config and flatten(config),
    }
