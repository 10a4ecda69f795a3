"""Try settings on validation triples, and keep the best. The same command again resumes."""

from pathlib import Path

from absl import flags

from stranse_jax import run_files
from stranse_jax.cli import common, process, settings
from stranse_jax.config import recipes

define_given, epilogue = settings.define_given, settings.epilogue
_OPTIONS = (
    *("grid", "search", "select", "budget", "trials", "seeds", "prune"),
    *("platform", "devices", "names", "overwrite"),
)


def define(values: flags.FlagValues) -> None:
    for name, help in {
        "grid": "Try every combination: 'paper', or SETTING=A,B,C. Give it once for each setting.",
        "search": "Search SETTING=LOW..HIGH or SETTING=A,B,C. Give it once for each setting. With neither "
        "this nor a grid, the search is around the config, and leaves what flags set alone.",
    }.items():
        flags.DEFINE_multi_string(name, None, help, flag_values=values)
    common.text(
        values, "select", "mr, mrr, hits@1, hits@3 or hits@10. By default mrr; for the paper's grid, mr."
    )
    flags.DEFINE_float("budget", None, "Seconds for all trials, earlier ones included.", flag_values=values)
    limit = "The most trials. With neither limit, a search ends after 20 trials or 300 seconds."
    flags.DEFINE_integer("trials", None, limit, flag_values=values)
    flags.DEFINE_integer("seeds", 1, "Judge each trial by its mean over this many seeds.", flag_values=values)
    prune = "Give up trials that are worse than the median. By default, a search does and a grid does not."
    flags.DEFINE_bool("prune", None, prune, flag_values=values)
    settings.define(values)
    common.define_overwriting_workdir(values)


def main(values: flags.FlagValues) -> None:
    process.set_up_devices(values.devices)  # Before a user's config file can start JAX.
    process.start_only(values.platform)
    config = settings.config(values)
    data, workdir = common.required(values, "data"), common.required(values, "workdir")
    import optuna

    from stranse_jax.model.verdict import summary
    from stranse_jax.sweeps import sweep

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    options = {name: getattr(values, name) for name in _OPTIONS} | common.stated_settings(values, config)
    found = sweep.sweep(data, values.config, workdir, **common.reading(values), **options)

    winner, figure = next(row for row in found.trials if row["winner"]), f"valid_{found.select}"
    spread = f" (sd {winner['sd']:.2g} over {winner['seeds']} seeds)" if winner["seeds"] > 1 else ""
    print(
        f"Trial {winner['trial']} of {len(found.trials)} wins, "
        f"with a validation {found.select} of {winner[figure]:.4g}{spread}."
    )
    for name, value in recipes.flatten(found.config).items():
        if name in winner:
            print(f"  --config.{name}={value}")
    best, table = (Path(workdir, name) for name in (run_files.BEST_CONFIG, run_files.TRIALS))
    print(f"Its config is {best}, and all trials are in {table}.\n")
    print(summary(*list(found.model.training["metrics"].items())[-1]))
