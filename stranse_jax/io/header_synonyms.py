"""The words by which a header names the parts of a triple."""

import re

from stranse_jax.io.cells import Row

ROLES = ("head", "relation", "tail")
TRUE = "true"

# For each role, tiers of words from the surest to the vaguest: beside a head, a "source" is a citation.
_TIERS = {
    "head": ("head subject subj h s lhs entity1 node1", "source src", "from start"),
    "relation": (
        "relation relationship predicate rel pred r p relationtype relationshiptype reltype",
        "edge edgetype property link linktype interaction verb",
        "type label",
    ),
    "tail": ("tail object obj t o rhs entity2 node2", "target destination dst dest tgt", "to end"),
    TRUE: ("true truth istrue", "label"),
}
_DECORATED = re.compile(r"(.+?)(?:entity|node)?(?:id|name|label|uri|iri)?")


def plain(cell: str) -> str:
    """A header's cell without case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", cell.casefold())


def vagueness(cell: str, role: str) -> float | None:
    """0 for a word that surely names `role`, more for a vaguer one, and None for any other word."""
    word = plain(cell)
    match = _DECORATED.fullmatch(word)
    bare = match[1] if match and len(match[1]) > 1 else word
    for tier, words in enumerate(_TIERS[role]):
        if word in words.split():
            return tier
        if bare in words.split():
            return tier + 0.5
    return None


def role_of(cell: str) -> str | None:
    return next((role for role in _TIERS if vagueness(cell, role) is not None), None)


def candidates(header: Row) -> dict[str, dict[int, float]]:
    """For each of `ROLES` that a header names, the columns that may hold it and how vague their names are."""
    found: dict[str, dict[int, float]] = {}
    for role in ROLES:
        for position, cell in enumerate(header):
            if (vague := vagueness(cell, role)) is not None:
                found.setdefault(role, {})[position] = vague
    return found
