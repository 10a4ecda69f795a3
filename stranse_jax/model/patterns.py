"""The language of `query`: patterns of head, relation and tail, in which `?name` is a variable.

?drug treats ?d . ?d "linked to" BRCA1
"""

import collections
import re
from collections.abc import Iterator
from typing import NamedTuple

from stranse_jax.errors import UserError
from stranse_jax.graph.answers import Side

_TOKEN = re.compile(
    r"""(?P<dot>\.)(?!\S)
    | (?: \?(?P<variable>\w+) | "(?P<double>(?:[^"\\]|\\.)*)" | '(?P<single>(?:[^'\\]|\\.)*)' ) (?![^\s.])
    | (?P<bare>[^\s?"']\S*)
    | (?P<bad>\S+)""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"""\\(["'\\])""")
_SHOWN = 40


class Term(NamedTuple):
    """A variable's name or a label, with the whole query and its own place in that."""

    text: str
    is_variable: bool
    query: str
    start: int
    end: int

    def error(self, cause: str) -> UserError:
        """An error that shows the term in its context, and counts the characters up to it."""
        query, start, end = self.query, self.start, self.end
        before = ("…" if start > _SHOWN else "") + query[max(start - _SHOWN, 0) : start]
        after = query[end : end + _SHOWN] + ("…" if end + _SHOWN < len(query) else "")
        context = " ".join(f"{before}>>>{query[start:end]}<<<{after}".split())
        return UserError(f"at character {start + 1} of the query `{context}`: {cause}")


class Pattern(NamedTuple):
    """A triple of terms, whose columns are those of a triple of ids."""

    head: Term
    relation: Term
    tail: Term


def parse(query: str) -> list[Pattern]:
    """The patterns of a query, in which full stops divide them.

    >>> [[term.text for term in pattern] for pattern in parse('?a "is in" ?b. ?b speaks French')]
    [['a', 'is in', 'b'], ['b', 'speaks', 'French']]
    """
    if not isinstance(query, str) or not query.strip():
        raise UserError("""a query is text, such as '?drug treats ?d . ?d "linked to" BRCA1'""")
    patterns = []
    for terms, stop in _clauses(query):
        if len(terms) < len(Pattern._fields):
            raise stop.error(f"the {Pattern._fields[len(terms)]} of a pattern is missing")
        if len(terms) > len(Pattern._fields):
            raise terms[3].error(
                "a pattern has three parts; put ' . ' between patterns, and quotes around a label with spaces"
            )
        if (pattern := Pattern(*terms)).relation.is_variable:
            raise pattern.relation.error("a relation cannot be a variable")
        if not (pattern.head.is_variable or pattern.tail.is_variable):
            raise pattern.head.error("this pattern has no variable, such as ?x")
        patterns.append(pattern)
    return patterns


def variables(patterns: list[Pattern]) -> dict[str, Term]:
    """Each variable where it first stands, in that order."""
    found: dict[str, Term] = {}
    for term in (term for pattern in patterns for term in pattern if term.is_variable):
        found.setdefault(term.text, term)
    return found


def from_the_root(patterns: list[Pattern]) -> list[tuple[int, Side]]:
    """The patterns as a tree under the first variable: each one's number, and its end that is nearer to that.

    A pattern comes after the one that leads to it. A constant is a leaf wherever it stands.
    """
    places = collections.defaultdict(list)
    for number, pattern in enumerate(patterns):
        for side in Side:
            if pattern[side.answer].is_variable:
                places[pattern[side.answer].text].append((number, side))
    root, *_ = named = variables(patterns)
    reached, sides = [root], dict[int, Side]()
    for variable in reached:
        for number, side in places[variable]:
            if number not in sides:
                sides[number] = side
                if (far := patterns[number][side.anchor]).is_variable:
                    if far.text in reached:
                        raise far.error(f"?{far.text} closes a cycle, and the variables must form a tree")
                    reached.append(far.text)
    for name, term in named.items():
        if name not in reached:
            raise term.error(f"no chain of variables joins ?{name} to ?{root}; ask it as a query of its own")
    return list(sides.items())


def _clauses(query: str) -> Iterator[tuple[list[Term], Term]]:
    """The terms up to each full stop, and that stop. The last needs none."""
    terms: list[Term] = []
    for match in _TOKEN.finditer(query):
        kind = str(match.lastgroup)
        text = _ESCAPE.sub(r"\1", match[kind]) if kind in ("double", "single") else match[kind]
        term = Term(text, kind == "variable", query, *match.span())
        if kind == "bad" and text.startswith("?"):
            raise term.error("a variable is ? and then letters, digits or _")
        if kind == "bad":
            raise term.error("this quote must be closed, and then be followed by a space")
        if kind == "dot":
            yield terms, term
            terms = []
        else:
            terms.append(term)
    if terms:
        yield terms, Term("", False, query, len(query), len(query))
