"""From the description that a saved model holds to its scorer.

A description has the model's "name" and its "options". It has more only where the model departs from the
plain one: "constrained" (false), "reciprocal" (true), "evidence" (a list of kinds) and "custom" (true).
"""

import functools
import inspect
import traceback
from collections.abc import Callable, Mapping
from typing import Any

from stranse_jax.errors import UserError
from stranse_jax.evidence.weights import NAMES, with_evidence
from stranse_jax.graph.graph import Graph
from stranse_jax.scorers import constraints, contract
from stranse_jax.scorers.base import Scorer
from stranse_jax.scorers.models import MODELS, NamedModel

Description = Mapping[str, Any]
Builder = Callable[..., Scorer]
"""A model: a function from its options to a scorer."""

_Option = bool | int | float | str


def options_of(builder: Builder, common: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    """Every argument of a model: those of `common` that it takes, all of `own`, and its defaults.

    An argument whose default is no number, truth value or text is not an option, and keeps that default.

    >>> options_of(MODELS["ntn"].build, {"dim": 8, "norm": 1}, {})
    {'dim': 8, 'slices': 4}
    """
    takes = {
        name: argument
        for name, argument in inspect.signature(builder).parameters.items()
        if argument.kind not in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD)
        and (name in common or argument.default is argument.empty or isinstance(argument.default, _Option))
    }
    for name in own.keys() - (takes.keys() - common.keys()):
        known = ", ".join(each for each in takes if each not in common) or "none"
        raise UserError(f"config.options.{name} is no option of this model, which has {known}")
    options = {name: {**common, **own}.get(name, argument.default) for name, argument in takes.items()}
    for name, value in options.items():
        default = takes[name].default
        if not isinstance(value, _Option):
            raise UserError(f"this model needs config.options.{name}, as a number, a truth value or text")
        fits = type(value) is type(default) or (type(value), type(default)) == (int, float)
        if name in own and default is not inspect.Parameter.empty and not fits:
            raise UserError(f"config.options.{name} must be of type {type(default).__name__}, not {value!r}")
    return options


def in_words(description: Description) -> str:
    """A model's name, with whatever is added to it.

    >>> in_words({"name": "stranse", "reciprocal": True, "evidence": ["own", "links"]})
    'stranse with reciprocal relations and graph evidence (own, links)'
    """
    added = ["reciprocal relations"] if description.get("reciprocal") else []
    if kinds := description.get("evidence"):
        added.append(f"graph evidence ({', '.join(kinds)})")
    return description["name"] + (f" with {' and '.join(added)}" if added else "")


def scorer_of(description: Description, graph: Graph, custom: Builder | None = None) -> Scorer:
    """The same description gives the same object, and so reuses its compiled code.

    Args:
        custom: The model, if it is not built in. A description never names code to run.
    """
    name = description["name"]
    if description.get("custom"):
        if custom is None or custom.__name__ != name:
            found = f", not {custom.__name__!r}" if custom else ""
            raise UserError(f"its scorer {name!r} is not built in; give --config=FILE.py that sets it{found}")
    elif name not in MODELS:
        raise UserError(f"its model {name!r} is unknown to this version of stranse_jax")
    builder = custom if custom and description.get("custom") else MODELS[name].build
    scorer = build(builder, description.get("constrained", True), **description["options"])
    if kinds := tuple(description.get("evidence", ())):
        return _with_evidence(scorer, kinds, len(graph.entities), len(graph.relations))
    return scorer


@functools.cache
def build(builder: Builder, constrained: bool = True, /, **options: Any) -> Scorer:
    """A model's scorer. The same arguments give the same object. One that is not built in is checked."""
    is_built_in = builder.__module__ == NamedModel.__module__
    scorer = builder(**options) if is_built_in else _checked(builder, options)
    return scorer if constrained else constraints.unconstrained(scorer)


def _checked(builder: Builder, options: Mapping[str, Any]) -> Scorer:
    """A user's scorer. Whatever is wrong with it is a `UserError`, whose cause is the first exception."""
    try:
        scorer = builder(**options)
        if not isinstance(scorer, Scorer):
            raise UserError(f"config.scorer must return a Scorer, not {type(scorer).__name__}")
        contract.check(scorer)
    except UserError:
        raise
    except Exception as error:
        cause = f"{_place(builder, error)}: {contract.in_one_line(error)}"
        raise UserError(f"the scorer {builder.__name__!r} fails{cause}") from error
    for name in (name for declared in scorer.params.values() for name in declared):
        if name in NAMES:
            raise UserError(f"rename the parameter {name!r}: graph evidence has that name")
    return scorer


def _place(builder: Builder, error: Exception) -> str:
    """The last line that the error passed in the builder's own file."""
    file = getattr(getattr(builder, "__code__", None), "co_filename", None)
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    return f" at {file}, line {lines[-1]}" if lines else ""


_with_evidence = functools.cache(with_evidence)
