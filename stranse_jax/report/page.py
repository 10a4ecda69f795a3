"""From a run folder to the page."""

import os
from pathlib import Path
from typing import Any

import jinja2

from stranse_jax.config.recipes import flatten
from stranse_jax.configs.default import HELP
from stranse_jax.description import in_words
from stranse_jax.evaluation.metrics import HITS
from stranse_jax.files import as_path, write_atomically
from stranse_jax.model.calibration import LEAST_EXAMPLES
from stranse_jax.model.model import Model, load
from stranse_jax.model.verdict import verdict
from stranse_jax.report import charts, entity_map, examples, quality
from stranse_jax.run import folder

PAGE = "report.html"


def write_report(
    workdir: str | os.PathLike[str], out: str | os.PathLike[str] | None = None, config: Any = None
) -> Path:
    """Writes one self-contained HTML page about a run or a saved model, and returns its path.

    By default, that is `report.html` in the folder. `config` is that of `load`.
    """
    return write_page(load(workdir, config), workdir, out)


def write_page(model: Model, workdir: str | os.PathLike[str], out: str | os.PathLike[str] | None) -> Path:
    """`write_report` for a folder whose model is already open."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(count="{:,}".format, share="{:.1%}".format, fraction="{:.3f}".format)
    environment.globals.update(HELP=HELP, HITS=HITS, LEAST_EXAMPLES=LEAST_EXAMPLES, MAP_SIZE=entity_map.SIZE)
    page = environment.get_template("page.html").render(_contents(model, as_path(workdir)))
    path = as_path(out or as_path(workdir) / PAGE)
    write_atomically(path, page.encode(errors="replace"))
    return path


def _contents(model: Model, workdir: Path) -> dict[str, Any]:
    history, by_split, config = (
        folder.read_json(workdir / name) if (workdir / name).is_file() else None
        for name in (folder.HISTORY, folder.METRICS, folder.CONFIG)
    )
    split = next((split for split in ("test", "valid") if len(model.graph.splits[split])), None)
    metrics = (by_split or {}).get(split)
    return {
        "title": workdir.resolve().name,
        "model": model,
        "name": in_words(model.description),
        "split": split,
        "metrics": metrics,
        "verdict": metrics and verdict(metrics).splitlines(),
        "history": history,
        "losses": charts.losses(history or []),
        "validation": charts.validation(history or []),
        "relations": metrics and quality.relations(model, metrics),
        "reliability": quality.reliability(model),
        "map": entity_map.draw(model) if model.scorer.has_vectors else None,
        "questions": split and examples.questions(model, split),
        "new_facts": examples.new_facts(model),
        "config": config and flatten(config),
    }
