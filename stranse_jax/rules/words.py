"""Rules and facts as sentences. A relation's name stands where a verb would."""

import itertools
import string
from collections.abc import Sequence

from stranse_jax.graph.vocabulary import Vocabulary
from stranse_jax.rules.walks import Path

Clause = tuple[str, str, str]


def name(words: Vocabulary, number: int) -> str:
    """The readable name, or else the label."""
    return (words.names is not None and words.names[number].as_py()) or words.labels[number].as_py()


def clause(relations: Vocabulary, source: str, link_type: int, target: str) -> Clause:
    """A link, as the fact that it stands for."""
    backwards, relation = divmod(link_type, len(relations))
    return (
        (target, name(relations, relation), source)
        if backwards
        else (source, name(relations, relation), target)
    )


def chain(relations: Vocabulary, path: Path, stops: Sequence[str] | None = None) -> list[Clause]:
    """The clauses of a path through these entities, or through the variables X, A, B, …, Y."""
    stops = stops or ["X", *string.ascii_uppercase[: len(path) - 1], "Y"]
    return [clause(relations, stops[step], link_type, stops[step + 1]) for step, link_type in enumerate(path)]


def rule(conclusion: Clause, body: Sequence[Clause]) -> str:
    """A rule as a sentence.

    >>> rule(("X", "treats", "Y"), [("X", "treats", "A"), ("A", "resembles", "Y")])
    'X treats Y if X treats A and A resembles Y'
    """
    return f"{' '.join(conclusion)} if {' and '.join(map(' '.join, body))}"


def story(facts: Sequence[Clause]) -> str:
    """The facts along a walk as a sentence.

    >>> story([("Valproate", "treats", "migraine"), ("migraine", "resembles", "epilepsy")])
    'Valproate treats migraine, which resembles epilepsy'
    """
    text = " ".join(facts[0])
    for before, (head, relation, tail) in itertools.pairwise(facts):
        text += f", which {relation} {tail}" if head == before[2] else f", and {head} {relation} {tail}"
    return text
