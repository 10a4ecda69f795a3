"""What a sweep may try: the paper's grid, a user's values and ranges, or the surroundings of a config."""

import itertools
import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import jax
from ml_collections import ConfigDict

from stranse_jax.config import checks, choices, stages
from stranse_jax.config.recipes import FREE, flatten, get_config
from stranse_jax.config.settings import SETTINGS
from stranse_jax.errors import UserError
from stranse_jax.graph.graph import Graph


class Range(NamedTuple):
    """From `low` to `high`, both included. One that starts above 0 is sampled evenly in its logarithm."""

    low: Any
    high: Any


type Point = dict[str, Any]
type Space = dict[str, Range | list[Any]]
type Given = str | Mapping[str, Any] | Iterable[str | Mapping[str, Any]]

PAPER: Space = {
    "norm": [1, 2],
    "dim": [50, 100],
    "margin": [1.0, 3.0, 5.0],
    "rate": [0.0001, 0.0005, 0.001, 0.005, 0.01],
}
_NEVER_SWEPT = ("seed", "split_seed", "valid_share", "test_share", "undirected", "train_on_all", "start_from")
_WHEN_OFF = {"l2": [0.0, 0.001, 0.01, 0.05], "dropout": [0.0, 0.1, 0.2, 0.3]}
_REACH = 3


def read(given: Given, config: ConfigDict, fixed: Collection[str], is_grid: bool) -> Space:
    """A checked space from "paper", texts and mappings. A later part overrides an earlier one.

    Args:
        fixed: The settings that the user has set.
        is_grid: There are no ranges, so a pair is two values.

    >>> read(["rate=0.01..1", {"dim": (8, 32), "shared.mask": "true,false"}], get_config(), (), False)
    {'rate': Range(low=0.01, high=1.0), 'dim': Range(low=8, high=32), 'shared.mask': [True, False]}
    """
    space: Space = {}
    for part in [given] if isinstance(given, str | Mapping) else given:
        if part == "paper":
            space |= {name: values for name, values in PAPER.items() if name not in fixed}
            continue
        if isinstance(part, str) and "=" in part:
            part = {part.partition("=")[0].strip().removeprefix("config."): part.partition("=")[2]}
        if not isinstance(part, Mapping):
            raise UserError(f"cannot sweep {part!r}; write paper, SETTING=A,B,C or SETTING=LOW..HIGH")
        for name, values in flatten(part).items():
            if name in fixed:
                raise UserError(f"config.{name} is both set and swept; leave one out")
            if name in _NEVER_SWEPT:
                why = (
                    "; --seeds repeats each trial"
                    if name == "seed"
                    else ", since it decides what is held out"
                )
                raise UserError(f"config.{name} cannot be swept{why}")
            if name == "scorer" or (name == "model" and config.scorer):
                raise UserError(f"config.{name} cannot be swept with a scorer that is a function")
            space[name] = _checked(name, _values(name, values, is_grid), config, is_grid)
    return space


def around(config: ConfigDict, graph: Graph, fixed: Collection[str]) -> Space:
    """The settings that act in a resolved config and leave its shapes alone, each near its value there."""
    flat, scorer = flatten(config), stages.last_scorer(config, graph)
    acting = [name for name, setting in SETTINGS.items() if setting.swept(flat) and flat[name]]
    acting += [f"extra.{name}" for name, value in config.extra.items() if value > 0]
    space: Space = {name: Range(flat[name] / _REACH, flat[name] * _REACH) for name in acting}
    if config.dropout:
        space["dropout"] = Range(config.dropout / _REACH, min(2 * config.dropout, (1 + config.dropout) / 2))
    if not checks.is_sparse(config, scorer):  # A penalty would cost a sparse loss its speed.
        space |= {name: values for name, values in _WHEN_OFF.items() if not flat[name]}
    if config.shared.uniform or config.shared.frequent or config.shared.tile:
        space["shared.mask"] = [False, True]
    declared = scorer.params.values()
    if not any(len(param.shape) > 1 for kind in declared for param in kind.values()):
        space.pop("matrix_rate", None)
        space.pop("pull", None)
    elif not config.matrix_rate:
        space["matrix_rate"] = [0.0, *(float(f"{config.rate / by:.2g}") for by in (30, 10, 3))]
    return {name: values for name, values in space.items() if name not in fixed}


def points(space: Space) -> Iterator[Point]:
    """Every combination, in a space without ranges of real numbers."""
    axes = (range(x.low, x.high + 1) if isinstance(x, Range) else x for x in space.values())
    return (dict(zip(space, values, strict=True)) for values in itertools.product(*axes))


def is_finite(space: Space) -> bool:
    return not any(isinstance(x, Range) and isinstance(x.low, float) for x in space.values())


def contains(space: Space, point: Point) -> bool:
    return all(
        point[name] is not None and x.low <= point[name] <= x.high
        if isinstance(x, Range)
        else point[name] in x
        for name, x in space.items()
    )


def by_shape(space: Space, config: ConfigDict, graph: Graph) -> list[Point]:
    """The points of a grid, with those that share their compiled steps next to each other."""
    groups: dict[Any, list[Point]] = {}
    for point in points(space):
        try:
            plan = stages.plan(choices.resolve(get_config(config, point), graph), graph)
        except UserError:  # Its trial will say why.
            plan = []
        shapes = tuple((stage.learner, stage.layout, jax.tree.structure(stage.hyper)) for stage in plan)
        groups.setdefault(shapes, []).append(point)
    return [point for group in groups.values() for point in group]


def in_words(values: Range | list[Any], exact: bool = False) -> str:
    """As a flag gives them.

    >>> in_words(Range(0.1, 0.5)), in_words([1, 2])
    ('0.1..0.5', '1,2')
    """
    texts = (f"{x:.4g}" if isinstance(x, float) and not exact else str(x) for x in values)
    return (".." if isinstance(values, Range) else ",").join(texts)


def _values(name: str, values: Any, is_grid: bool) -> Range | list[Any]:
    if isinstance(values, str):
        low, dots, high = values.partition("..")
        if dots:
            return Range(_literal(name, low), _literal(name, high))
        return [_literal(name, text) for text in values.split(",")]
    if isinstance(values, tuple) and not is_grid:
        if len(values) != 2:
            raise UserError(f"config.{name}: a range is (low, high), and values go in a list; not {values}")
        return Range(*values)
    return list(values) if isinstance(values, Iterable) else [values]


def _literal(name: str, text: str) -> Any:
    if name not in SETTINGS or SETTINGS[name].kind is not str:
        for parse in lambda text: json.loads(text.lower()), float:
            try:
                return parse(text)
            except ValueError:
                continue
    return text.strip()


def _checked(name: str, values: Range | list[Any], config: ConfigDict, is_grid: bool) -> Range | list[Any]:
    """The values in the setting's own type."""
    typed = []
    for value in values:
        changed = get_config(config, {name: value})
        checks.check_values(changed)
        typed.append(flatten(changed)[name])
    if not typed or not all(isinstance(x, bool | int | float | str) for x in typed):
        raise UserError(f"config.{name} needs numbers, truth values or text to try, not {values!r}")
    if not isinstance(values, Range):
        return list(dict.fromkeys(typed))
    if is_grid:
        raise UserError(f"a grid needs values for config.{name}, as in A,B,C; a range goes with --search")
    if not {int, float}.issuperset(map(type, typed)) or not typed[0] < typed[1]:
        raise UserError(f"the range of config.{name} must go from a number up to a larger one")
    if name.startswith(FREE) and float in map(type, typed):
        return Range(*map(float, typed))
    return Range(*typed)
